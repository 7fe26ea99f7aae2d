"""A picture of each posterior, how well it detects OOD inputs, and its PAC-Bayes bound."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from matplotlib.axes import Axes
from scipy.stats import spearmanr
from torch import Tensor

from pipeline.core.types import Dataset, Metric, Picture, Predictive, Quantity, StageResult, Table
from pipeline.inference.posterior import Posterior
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend, wrapped
from pipeline.plots.map_panels import QUANTITIES, draw_panel, map_grid, share_colour_scale
from pipeline.stages.common.bounds import BOUND_METRICS, Bounds
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    AT_OOD_TARGETS,
    CONVERGENCE,
    OOD_METRICS,
    QUALITY,
    Predictions,
    auroc_rows,
    evaluate,
    is_converged,
    labelled,
    mean_row,
    relative_distance,
)
from pipeline.stages.common.score_panels import score_figures
from pipeline.support.errors import MismatchError, require_choice
from pipeline.support.progress import progress

_EDGE_RATIO = Quantity("edge_std_ratio", "σ at the map's edge over its peak")
_DISTANCE_FROM_LIMIT = Quantity("distance_from_limit")
_CORRELATION_WITH_LIMIT = Quantity("correlation_with_limit")
_NEGATIVE_SHARE = Quantity("negative_variance_share", "share with a negative variance")
_AUROC_WHERE_VALID = Quantity("auroc_where_valid", "AUROC where the variance is valid")

_AUROC_OF_PROBABILITY = Quantity("auroc_of_probability", "AUROC by the probability's σ")


@dataclass(frozen=True)
class _Panel:
    model: str
    inference: str
    quantity: str


def _parse(cell: str, context: Context) -> _Panel:
    """A cell reads `model[/inference][:quantity]`."""
    fit, _, quantity = cell.partition(":")
    model, _, inference = fit.partition("/")
    panel = _Panel(model, inference or context.inference, quantity or "std")
    require_choice("quantity", panel.quantity, QUANTITIES)
    context.check(context.model(model), panel.inference)
    return panel


def _tables() -> dict[str, Table]:
    limit = [_DISTANCE_FROM_LIMIT, _CORRELATION_WITH_LIMIT]
    return {
        "detection": Table("OOD detection by the posterior variance.", OOD_METRICS, ("model", "inference", "ood_set")),
        "probability": Table("OOD detection by the variance of the probability.", [_AUROC_OF_PROBABILITY], ("model",)),
        "quality": Table("Fit to the data.", QUALITY),
        "ood_targets": AT_OOD_TARGETS,
        "limit": Table("The finite network's σ map against its kernel's.", limit),
        "edge": Table("Mean σ on the map's edge, over the largest σ on the map.", [_EDGE_RATIO]),
        "negative_variance": Table(
            "Where the variance is negative, the kernel is invalid. The second AUROC leaves those inputs out.",
            [_NEGATIVE_SHARE, _AUROC_WHERE_VALID],
            ("model", "ood_set"),
        ),
        "convergence": CONVERGENCE,
    }


def _map_rows(std: Tensor, points: Tensor, limit: Tensor | None) -> list[Metric]:
    """`limit` is the kernel's map, for a finite network."""
    on_edge = ((points == points.min()) | (points == points.max())).any(1)
    metrics = [_EDGE_RATIO.of(float(std[on_edge].mean() / std.max()), is_detail=True)]
    if limit is not None:
        metrics.append(_DISTANCE_FROM_LIMIT.of(relative_distance(std, limit)))
        metrics.append(_CORRELATION_WITH_LIMIT.of(spearmanr(std, limit).statistic))
    return metrics


def _invalid_rows(predictions: Predictions) -> list[Metric]:
    """For a kernel that gives some OOD inputs a negative variance."""
    _, test, outside = predictions
    if not any(predicted.was_negative.any() for predicted in outside.values()):
        return []
    metrics = []
    valid = {}
    for name, predicted in outside.items():
        metrics.append(mean_row(_NEGATIVE_SHARE, predicted.was_negative, ood_set=name))
        if not predicted.was_negative.all():
            valid[name] = predicted.score[~predicted.was_negative]
    metrics += [row.as_quantity(_AUROC_WHERE_VALID) for row in auroc_rows(test.score[~test.was_negative], valid)]
    return labelled(metrics, is_detail=True)


def _probability_rows(posterior: Posterior, dataset: Dataset) -> list[Metric]:
    """Detection by the variance of the sigmoid's output, in place of the logit's."""
    outside = {name: posterior.moments_of(torch.sigmoid, x).variance for name, x in dataset.ood.items()}
    metrics = auroc_rows(posterior.moments_of(torch.sigmoid, dataset.x_test).variance, outside)
    return [row.as_quantity(_AUROC_OF_PROBABILITY, converged=is_converged(posterior)) for row in metrics]


def _draw(
    context: Context, axes: list[tuple[Axes, str]], posterior: Posterior, dataset: Dataset, points: Tensor
) -> tuple[Predictive, dict[str, Tensor]]:
    """Draws one fit's panels, each with its quantity. Returns the fit's map, and the values of each quantity."""
    latent = context.sketch(posterior, points)
    values = {}
    for ax, quantity in axes:
        drawn = context.sketch(posterior, points, torch.sigmoid) if "probability" in quantity else latent
        values[quantity] = draw_panel(ax, dataset, points, drawn, quantity)
        if not is_converged(posterior):
            mark_unconverged(ax)
    return latent, values


def _bound_rows(context: Context, bounds: Bounds, posterior: Posterior, dataset: Dataset) -> list[Metric]:
    try:
        return bounds.rows(context, posterior, dataset)
    except MismatchError as error:
        context.note(f"There is no PAC table, as {error}.")
        return []


def maps(
    context: Context,
    grid: int,
    name: str,
    caption: str,
    layout: Sequence[Sequence[str]] | None = None,
    measure: bool = True,
    bound: bool = False,
    delta: float = 0.05,
    beta: float = 2.0,
    temperatures: int = 400,
    shared_scale: bool = False,
) -> StageResult:
    """`layout` lists rows of cells. Without it, each model gets a panel. Data with no map get histograms.

    `measure` adds the tables, and `bound` that of the PAC-Bayes bound. With `shared_scale`, the panels of one
    quantity have one colour scale.
    """
    cells = [cell for row in layout for cell in row] if layout else list(context.models)
    panels = [_parse(cell, context) for cell in cells]
    dataset = context.dataset()
    points = map_grid(dataset, grid) if dataset.dimension <= 2 and dataset.bounds else None
    result = StageResult(tables=_tables() if measure else {})
    bounds = Bounds(delta, beta, temperatures)
    size = (3.7, 3.2) if dataset.dimension == 2 else (5.0, 3.5)
    figure, axes = panel_grid([len(row) for row in layout] if layout else wrapped(len(cells), 3), size)
    fits = defaultdict(list)
    for ax, panel in zip(axes, panels, strict=True):
        fits[panel.model, panel.inference].append((ax, panel.quantity))
    # The exact fits come first, as a finite network's map is measured against its kernel's.
    limits: dict[str, Tensor] = {}
    for model, inference in progress(sorted(fits, key=lambda fit: not context.is_exact(fit[1])), name):
        posterior = context.fit(context.model(model), dataset, inference)
        converged = is_converged(posterior)
        metrics = []
        if measure or points is None:
            predictions = Predictions.of(context, posterior, dataset)
            metrics = evaluate(predictions, posterior, dataset) + _invalid_rows(predictions)
        if points is None:
            title = context.title(context.model(model), inference).replace("\n", ", ")
            suffix = f"_{model}_{inference}" if len(fits) > 1 else ""
            for key, picture in score_figures(dataset, predictions, title, converged).items():
                result.figures[key + suffix] = picture
        else:
            latent, drawn = _draw(context, fits[model, inference], posterior, dataset, points)
            result.arrays |= {f"{model}_{inference}_{quantity}": values for quantity, values in drawn.items()}
            metrics += labelled(_map_rows(latent.overall_std, points, limits.get(model)), converged=converged)
            if measure and "probability_std" in drawn:
                metrics += _probability_rows(posterior, dataset)
            if context.is_exact(inference):
                limits[model] = latent.overall_std
        if measure:
            if bound:
                metrics += _bound_rows(context, bounds, posterior, dataset)
            result.metrics += labelled(metrics, model=model, inference=inference)
    if measure and bound:
        table = Table(bounds.caption(), BOUND_METRICS, shows_errors=True)
        result.tables = {"detection": result.tables["detection"], "pac_bayes": table} | result.tables
    if points is None or dataset.dimension != 2:
        context.without_effect("stage.shared_scale", "only maps over two dimensions have a colour scale")
    if points is not None:
        for quantity in QUANTITIES if shared_scale else ():
            share_colour_scale([ax for ax, panel in zip(axes, panels, strict=True) if panel.quantity == quantity])
        set_titles(axes, [context.title(context.model(panel.model), panel.inference) for panel in panels])
        shared_legend(figure)
        shown = {
            ax: {"model": panel.model, "inference": panel.inference}
            for ax, panel in zip(axes, panels, strict=True)
            if panel.quantity == "std"
        }
        result.figures[name] = Picture(figure, caption, shown)
        result.arrays |= {"grid": points, "x_train": dataset.x_train, "y_train": dataset.y_train}
    return result
