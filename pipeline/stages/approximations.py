"""How far each approximation's σ lies from a sampled posterior's, and how well each detects."""

from dataclasses import dataclass, replace
from statistics import fmean

from matplotlib.axes import Axes
from scipy.stats import spearmanr
from torch import Tensor

from pipeline.core.tensors import normal, random_rows, seeded
from pipeline.core.types import Dataset, Metric, Picture, StageResult, Table
from pipeline.inference.posterior import Posterior
from pipeline.plots.grid import PALETTE, dots, mark_unconverged, marker, panel_grid, set_titles, shared_legend, wrapped
from pipeline.plots.map_panels import draw_panel, map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    CONVERGENCE,
    HELD_OUT,
    Predictions,
    convergence_rows,
    detection_rows,
    is_converged,
    labelled,
    quality_rows,
    relative_distance,
    rows,
)
from pipeline.stages.common.tuning import Candidates, Tuner
from pipeline.support.display import set_name
from pipeline.support.progress import progress

_DISTANCE, _FLOOR, _EXCESS = "distance_from_reference", "distance_floor", "distance_beyond_floor"
_CORRELATION, _GAIN = "correlation_with_reference", "gain_over_reference"
# The whole map counts as the region without a name.
_MAP = ""
_POINTS_FOR_FLOOR, _SUBSETS, _NORMAL_DRAWS = 300, 20, 1000


def _stds_and_aurocs(map_std: Tensor, found: Predictions) -> tuple[dict[str, Tensor], list[Metric]]:
    """Each by region."""
    regions = {HELD_OUT: found.test} | found.outside
    detection = detection_rows(found.test.score, {name: own.score for name, own in found.outside.items()})
    stds = {_MAP: map_std} | {name: own.overall_std for name, own in regions.items()}
    return stds, [row for row in detection if row.metric == "auroc"]


@dataclass(frozen=True)
class _Reference:
    """By region: the true σ, and `draws` of f at some of its `places`, of shape (draws, places, outputs)."""

    stds: dict[str, Tensor]
    aurocs: list[Metric]
    places: dict[str, Tensor]
    draws: dict[str, Tensor]

    @classmethod
    def of(
        cls, posterior: Posterior, inputs: dict[str, Tensor], stds: dict[str, Tensor], aurocs: list[Metric]
    ) -> "_Reference":
        places = {name: random_rows(len(x), _POINTS_FOR_FLOOR, 0) for name, x in inputs.items()}
        draws = {}
        for name, own in places.items():
            if posterior.draw_count:
                draws[name] = posterior.function_draws(inputs[name][own]).view(posterior.draw_count, len(own), -1)
            else:
                draws[name] = (stds[name][own] * normal(seeded(0), _NORMAL_DRAWS, len(own)))[..., None]
        return cls(stds, aurocs, places, draws)

    def floor(self, region: str, count: int | None) -> float:
        """The mean distance of the σ of this many true draws. A closed form has no such error."""
        if count is None:
            return 0.0
        draws, truth = self.draws[region], self.stds[region][self.places[region]]
        subsets = (draws[random_rows(len(draws), count, seed)] for seed in range(_SUBSETS))
        return fmean(relative_distance(own.var(0).mean(-1).sqrt(), truth) for own in subsets)

    def compared(self, stds: dict[str, Tensor], aurocs: list[Metric], count: int | None) -> list[Metric]:
        found = rows({_CORRELATION: spearmanr(stds[_MAP], self.stds[_MAP]).statistic})
        for region, std in stds.items():
            distance, floor = relative_distance(std, self.stds[region]), self.floor(region, count)
            found += rows({_DISTANCE: distance, _FLOOR: floor, _EXCESS: distance - floor}, ood_set=region)
        pairs = zip(aurocs, self.aurocs, strict=True)
        gains = [Metric(_GAIN, own.value - true.value, ood_set=own.ood_set) for own, true in pairs]
        mean = Metric("auroc", fmean(row.value for row in aurocs), ood_set="mean")
        found += [*aurocs, mean, *gains, Metric(_GAIN, fmean(row.value for row in gains))]
        return [
            replace(row, is_detail=row.metric != "auroc" and (row.metric, row.ood_set) != (_DISTANCE, _MAP))
            for row in found
        ]


def _compared(context: Context, tuner: Tuner, name: str, dataset: Dataset, grid: int) -> StageResult:
    """The run's own method comes first, and is the reference."""
    result, points, model = StageResult(), map_grid(dataset, grid), context.model(name)
    dataset, validation = tuner.split(dataset)
    figure, axes = panel_grid(wrapped(len(context.inferences), 3), (3.7, 3.2))
    reference: _Reference | None = None
    for ax, inference in zip(axes, progress(context.inferences, f"{name}, {dataset.name}"), strict=True):
        posterior, own = tuner.fit(context, model, dataset, validation, inference)
        std = draw_panel(ax, dataset, points, context.sketch(posterior, points), "std")
        stds, aurocs = _stds_and_aurocs(std, found := Predictions.of(context, posterior, dataset))
        count = posterior.draw_count if reference else None
        inputs = {_MAP: points, HELD_OUT: dataset.x_test} | dataset.ood
        reference = reference or _Reference.of(posterior, inputs, stds, aurocs)
        own += reference.compared(stds, aurocs, count)
        own += labelled(convergence_rows(posterior) + quality_rows(dataset, found.train, found.test), is_detail=True)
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
    values = {(row.inference, row.metric): row.value for row in metrics}
    ax.axhline(values[context.inference, "auroc"], color="0.6", linestyle=":")
    for index, inference in enumerate(context.inferences):
        style = {"color": PALETTE[index % len(PALETTE)], "marker": marker(index), "s": dots(50), "zorder": 3}
        label = context.method(inference).label
        ax.scatter(values[inference, _DISTANCE], values[inference, "auroc"], label=label, **style)
    ax.set(xlabel=f"distance from {context.method().label}'s σ", ylabel="AUROC", ylim=(-0.06, 1.06))
    ax.grid(alpha=0.25)


def _trade_figure(context: Context, metrics: list[Metric]) -> Picture:
    regions = [row for row in metrics if row.metric == "auroc" and row.ood_set != "mean"]
    cases = list(dict.fromkeys((row.setting, row.model, row.ood_set) for row in regions))
    figure, axes = panel_grid(wrapped(len(cases), 3), (3.7, 2.6))
    for ax, case in zip(axes, cases, strict=True):
        _draw_trade(ax, context, [row for row in metrics if (row.setting, row.model, row.ood_set) == case])
    set_titles(axes, [f"{context.model(name).label}\n{data}, {set_name(region)}" for data, name, region in cases])
    shared_legend(figure, 4)
    return Picture(
        figure,
        "In each OOD region, each method's distance from the sampled posterior against its AUROC. "
        "Above the dotted line, an approximation detects better than the posterior does.",
        {
            ax: dict(zip(("setting", "model", "ood_set"), case, strict=True))
            for ax, case in zip(axes, cases, strict=True)
        },
    )


def approximations(
    context: Context,
    grid: int,
    more_datasets: dict[str, Dataset],
    tuning: Candidates | None = None,
    validation_size: int = 100,
) -> StageResult:
    """Each model under each inference method, on each data set. The distance is ‖σ − σ_ref‖ / ‖σ_ref‖."""
    for model in context.models.values():
        for inference in context.inferences:
            context.check(model, inference)
    datasets, result = [context.dataset(), *more_datasets.values()], StageResult()
    tuner = Tuner(tuning or {}, validation_size)
    for dataset in datasets:
        for name in context.models:
            result.add(_compared(context, tuner, name, dataset, grid))
    result.figures = {"distance_against_auroc": _trade_figure(context, result.metrics)} | result.figures
    result.labels["ood_set"] = {"mean": "mean of regions"}
    keys = ("setting", "model", "inference")
    floor = "The floor is the distance of as many true posterior draws as the method has."
    overall = [_DISTANCE, _FLOOR, _CORRELATION, _GAIN, "auroc", "test_accuracy", "test_mse"]
    result.tables = {
        "approximations": Table(
            f"Each method's σ map against the reference's, beside its AUROC in each OOD region and its fit. {floor}",
            overall,
            keys,
            [],
            {"auroc": ["mean", *(region for dataset in datasets for region in dataset.ood)]},
        )
    }
    for dataset in datasets:
        result.tables[f"regions_{dataset.name}"] = Table(
            f"On {dataset.name}, the distance in each region. {floor}",
            [_DISTANCE, _FLOOR],
            keys[1:],
            setting=dataset.name,
        )
    result.tables |= {"chosen": tuner.table(keys), "convergence": replace(CONVERGENCE, rows=keys)}
    return result
