"""How far each approximation's σ lies from a sampled posterior's, and how well each detects."""

from dataclasses import replace
from statistics import fmean

from matplotlib.axes import Axes
from scipy.stats import spearmanr
from torch import Tensor

from pipeline.core.types import Dataset, Metric, Picture, StageResult, Table
from pipeline.models.model import Model
from pipeline.plots.grid import PALETTE, dots, mark_unconverged, marker, panel_grid, set_titles, shared_legend, wrapped
from pipeline.plots.map_panels import draw_panel, map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    CONVERGENCE,
    Predictions,
    convergence_rows,
    detection_rows,
    is_converged,
    labelled,
    quality_rows,
    relative_distance,
    rows,
)
from pipeline.support.progress import progress

_DISTANCE, _CORRELATION = "distance_from_reference", "correlation_with_reference"
_GAIN = "gain_over_reference"


def _aurocs(found: Predictions) -> list[Metric]:
    outside = {name: fit.score for name, fit in found.outside.items()}
    each = [row for row in detection_rows(found.test.score, outside) if row.metric == "auroc"]
    mean = Metric("auroc", fmean(row.value for row in each), ood_set="mean", error=fmean(row.error for row in each))
    return [mean, *labelled(each, is_detail=True)]


def _compared(context: Context, name: str, model: Model, dataset: Dataset, grid: int) -> StageResult:
    """The run's own method comes first, and is the reference."""
    result, points = StageResult(), map_grid(dataset, grid)
    figure, axes = panel_grid(wrapped(len(context.inferences), 3), (3.7, 3.2))
    reference: Tensor | None = None
    means: list[float] = []
    for ax, inference in zip(axes, progress(context.inferences, f"{name}, {dataset.name}"), strict=True):
        posterior = context.fit(model, dataset, inference)
        std = draw_panel(ax, dataset, points, drawn := context.sketch(posterior, points), "std")
        reference, found = drawn.std if reference is None else reference, Predictions.of(context, posterior, dataset)
        own = rows({_DISTANCE: relative_distance(std, reference)}) + _aurocs(found)
        means.append(own[1].value)
        details = rows(
            {_CORRELATION: spearmanr(std, reference).statistic, _GAIN: means[-1] - means[0]}
        ) + convergence_rows(posterior)
        own += labelled(details + quality_rows(dataset, found.train, found.test), is_detail=True)
        labels = {"model": name, "inference": inference, "setting": dataset.name}
        result.metrics += labelled(own, converged=is_converged(posterior), **labels)
        if not is_converged(posterior):
            mark_unconverged(ax)
    set_titles(axes, [context.method(inference).label for inference in context.inferences])
    shared_legend(figure)
    caption = f"σ of {model.label}, {model.size_label}, on {dataset.name}. Each panel has its own colour scale."
    result.figures[f"{dataset.name}_{name}"] = Picture(figure, caption)
    return result


def _draw_trade(ax: Axes, context: Context, metrics: list[Metric]) -> None:
    values = {(row.inference, row.metric, row.ood_set): row for row in metrics}
    ax.axhline(values[context.inference, "auroc", "mean"].value, color="0.6", linestyle=":")
    for index, inference in enumerate(context.inferences):
        point = values[inference, _DISTANCE, ""].value, values[inference, "auroc", "mean"].value
        style = {"color": PALETTE[index % len(PALETTE)], "marker": marker(index), "s": dots(50), "zorder": 3}
        ax.scatter(*point, label=context.method(inference).label, **style)
    ax.set(xlabel=f"relative distance from {context.method().label}'s σ map", ylabel="mean AUROC")
    ax.margins(0.1, 0.15)
    ax.grid(alpha=0.25)


def approximations(context: Context, grid: int, more_datasets: dict[str, Dataset]) -> StageResult:
    """Each model under each inference method, on each data set. The distance is ‖σ − σ_ref‖ / ‖σ_ref‖ over the map."""
    for model in context.models.values():
        for inference in context.inferences:
            context.check(model, inference)
    datasets, result = [context.dataset(), *more_datasets.values()], StageResult()
    cases = [(dataset, name) for dataset in datasets for name in context.models]
    figure, axes = panel_grid([len(context.models)] * len(datasets), (4.4, 2.9))
    result.figures["distance_against_auroc"] = Picture(
        figure,
        "Each method's distance from the sampled posterior against its AUROC, as a mean over the OOD regions. "
        "Above the dotted line, an approximation detects better than the posterior does.",
        {ax: {"setting": dataset.name, "model": name} for ax, (dataset, name) in zip(axes, cases, strict=True)},
    )
    for ax, (dataset, name) in zip(axes, cases, strict=True):
        result.add(found := _compared(context, name, context.model(name), dataset, grid))
        _draw_trade(ax, context, found.metrics)
    set_titles(axes, [f"{context.model(name).label}, {dataset.name}" for dataset, name in cases])
    shared_legend(figure)
    result.labels["ood_set"] = {"mean": "mean of regions"}
    keys = ("setting", "model", "inference")
    caption = "Each method's σ map against the reference's, beside its AUROC in each OOD region and its fit."
    result.tables = {
        "approximations": Table(caption, [_DISTANCE, _CORRELATION, _GAIN, "auroc", "test_accuracy", "test_mse"], keys),
        "convergence": replace(CONVERGENCE, rows=keys),
    }
    return result
