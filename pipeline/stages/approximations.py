"""How far each approximation's σ lies from a sampled posterior's, and how well each detects."""

from dataclasses import dataclass, replace
from statistics import fmean

from matplotlib.axes import Axes
from scipy.stats import spearmanr
from torch import Tensor

from pipeline.analysis.quantities import AUROC, TEST_ACCURACY, TEST_MSE
from pipeline.core.tensors import normal, random_rows, seeded
from pipeline.core.types import Dataset, Metric, Picture, Quantity, StageResult, Table
from pipeline.inference.posterior import Posterior
from pipeline.plots.grid import PALETTE, dots, mark_unconverged, marker, panel_grid, set_titles, shared_legend, wrapped
from pipeline.plots.map_panels import draw_panel, map_grid, share_colour_scale
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    CONVERGENCE,
    Predictions,
    auroc_rows,
    convergence_rows,
    is_converged,
    labelled,
    quality_rows,
    relative_distance,
    rows,
)
from pipeline.stages.common.labels import HELD_OUT, set_label
from pipeline.stages.common.tuning import Candidates, Tuner
from pipeline.support.progress import progress

_DISTANCE = Quantity("distance_from_reference", "distance from HMC's σ")
_FLOOR = Quantity("distance_floor", "its floor")
_EXCESS = Quantity("distance_beyond_floor", "distance less its floor")
_CORRELATION = Quantity("correlation_with_reference", "rank correlation with it")
_GAIN = Quantity("gain_over_reference", "mean AUROC less HMC's")
# The whole map counts as the region without a name.
_MAP = ""
_POINTS_FOR_FLOOR = 300
_SUBSETS = 20
_NORMAL_DRAWS = 1000


def _stds_and_aurocs(map_std: Tensor, predictions: Predictions) -> tuple[dict[str, Tensor], list[Metric]]:
    """Each by region."""
    regions = {HELD_OUT: predictions.test} | predictions.outside
    stds = {_MAP: map_std} | {name: predicted.overall_std for name, predicted in regions.items()}
    scores = {name: predicted.score for name, predicted in predictions.outside.items()}
    return stds, auroc_rows(predictions.test.score, scores)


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
        for name, chosen in places.items():
            if posterior.draw_count:
                draws[name] = posterior.function_draws(inputs[name][chosen]).view(posterior.draw_count, len(chosen), -1)
            else:
                draws[name] = (stds[name][chosen] * normal(seeded(0), _NORMAL_DRAWS, len(chosen)))[..., None]
        return cls(stds, aurocs, places, draws)

    def floor(self, region: str, posterior: Posterior | None) -> float | None:
        """The mean distance of the σ of as many true draws as it has. None if it does not tell their number."""
        if posterior is None or posterior.has_exact_moments:
            return 0.0
        count = posterior.draw_count
        if count is None:
            return None
        draws = self.draws[region]
        truth = self.stds[region][self.places[region]]
        subsets = (draws[random_rows(len(draws), count, seed)] for seed in range(_SUBSETS))
        return fmean(relative_distance(subset.var(0).mean(-1).sqrt(), truth) for subset in subsets)

    def compared(self, stds: dict[str, Tensor], aurocs: list[Metric], posterior: Posterior | None) -> list[Metric]:
        """Of a posterior, or else of the reference. All but its AUROCs and its distance on the map are details."""
        metrics = [_CORRELATION.of(spearmanr(stds[_MAP], self.stds[_MAP]).statistic, is_detail=True)]
        for region, std in stds.items():
            distance = relative_distance(std, self.stds[region])
            floor = self.floor(region, posterior)
            metrics.append(_DISTANCE.of(distance, ood_set=region, is_detail=region != _MAP))
            if floor is not None:
                metrics += rows({_FLOOR: floor, _EXCESS: distance - floor}, ood_set=region, is_detail=True)
        gains = [
            _GAIN.of(row.value - true.value, ood_set=row.ood_set, is_detail=True)
            for row, true in zip(aurocs, self.aurocs, strict=True)
        ]
        mean_auroc = AUROC.of(fmean(row.value for row in aurocs), ood_set="mean")
        mean_gain = _GAIN.of(fmean(row.value for row in gains), is_detail=True)
        return [*metrics, *aurocs, mean_auroc, *gains, mean_gain]


def _compared(
    context: Context, tuner: Tuner, name: str, dataset: Dataset, grid: int, shared_scale: bool
) -> StageResult:
    """The run's own method comes first, and is the reference."""
    model = context.model(name)
    points = map_grid(dataset, grid)
    dataset, validation = tuner.split(dataset)
    inputs = {_MAP: points, HELD_OUT: dataset.x_test} | dataset.ood
    figure, axes = panel_grid(wrapped(len(context.inferences), 3), (3.7, 3.2))
    result = StageResult()
    reference: _Reference | None = None
    for ax, inference in zip(axes, progress(context.inferences, f"{name}, {dataset.name}"), strict=True):
        posterior, metrics = tuner.fit(context, model, dataset, validation, inference)
        std = draw_panel(ax, dataset, points, context.sketch(posterior, points), "std")
        predictions = Predictions.of(context, posterior, dataset)
        stds, aurocs = _stds_and_aurocs(std, predictions)
        if reference is None:
            reference = _Reference.of(posterior, inputs, stds, aurocs)
            metrics += reference.compared(stds, aurocs, None)
        else:
            metrics += reference.compared(stds, aurocs, posterior)
        details = convergence_rows(posterior) + quality_rows(dataset, predictions.train, predictions.test)
        metrics += labelled(details, is_detail=True)
        converged = is_converged(posterior)
        result.metrics += labelled(metrics, model=name, inference=inference, setting=dataset.name, converged=converged)
        if not converged:
            mark_unconverged(ax)
    set_titles(axes, [context.method(inference).label for inference in context.inferences])
    shared_legend(figure)
    caption = f"σ of {', '.join(filter(None, [model.label, model.size_label]))}, on {dataset.name}."
    if shared_scale:
        share_colour_scale(axes)
    else:
        caption += " Each panel has its own colour scale."
    result.figures[f"{dataset.name}_{name}"] = Picture(figure, caption)
    return result


def _draw_trade(ax: Axes, context: Context, metrics: list[Metric]) -> None:
    values = {(row.inference, row.quantity): row.value for row in metrics}
    ax.axhline(values[context.inference, AUROC], color="0.6", linestyle=":")
    for index, inference in enumerate(context.inferences):
        style = {"color": PALETTE[index % len(PALETTE)], "marker": marker(index), "s": dots(50), "zorder": 3}
        label = context.method(inference).label
        ax.scatter(values[inference, _DISTANCE], values[inference, AUROC], label=label, **style)
    ax.set(xlabel=f"distance from {context.method().label}'s σ", ylabel="AUROC", ylim=(-0.06, 1.06))
    ax.grid(alpha=0.25)


def _trade_figure(context: Context, metrics: list[Metric]) -> Picture:
    regions = [row for row in metrics if row.measures(AUROC) and row.ood_set != "mean"]
    cases = list(dict.fromkeys((row.setting, row.model, row.ood_set) for row in regions))
    figure, axes = panel_grid(wrapped(len(cases), 3), (3.7, 2.6))
    for ax, case in zip(axes, cases, strict=True):
        _draw_trade(ax, context, [row for row in metrics if (row.setting, row.model, row.ood_set) == case])
    set_titles(axes, [f"{context.model(name).label}\n{data}, {set_label(region)}" for data, name, region in cases])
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
    shared_scale: bool = False,
) -> StageResult:
    """Each model under each inference method, on each data set. The distance is ‖σ − σ_ref‖ / ‖σ_ref‖."""
    for model in context.models.values():
        for inference in context.inferences:
            context.check(model, inference)
    datasets = [context.dataset(), *more_datasets.values()]
    result = StageResult()
    tuner = Tuner(tuning or {}, validation_size)
    for dataset in datasets:
        for name in context.models:
            result.add(_compared(context, tuner, name, dataset, grid, shared_scale))
    result.figures = {"distance_against_auroc": _trade_figure(context, result.metrics)} | result.figures
    result.labels["ood_set"] = {"mean": "mean of regions"}
    keys = ("setting", "model", "inference")
    floor = "The floor is the distance of as many true posterior draws as the method has, if it tells their number."
    overall = [_DISTANCE, _FLOOR, _CORRELATION, _GAIN, AUROC, TEST_ACCURACY, TEST_MSE]
    result.tables = {
        "approximations": Table(
            f"Each method's σ map against the reference's, beside its AUROC in each OOD region and its fit. {floor}",
            overall,
            keys,
            [],
            {AUROC.name: ["mean", *(region for dataset in datasets for region in dataset.ood)]},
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
