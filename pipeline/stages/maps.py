"""A picture of each posterior, how well it detects OOD inputs, and its PAC-Bayes bound."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from scipy.stats import spearmanr
from torch import Tensor

from pipeline.core.types import Dataset, Metric, Picture, StageResult, Table
from pipeline.inference.posterior import Posterior
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend, wrapped
from pipeline.plots.map_panels import QUANTITIES, draw_panel, map_grid
from pipeline.stages.common.bounds import BOUND_METRICS, Bounds
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    AT_OOD_TARGETS,
    CONVERGENCE,
    OOD_METRICS,
    QUALITY,
    Predictions,
    detection_rows,
    evaluate,
    is_converged,
    labelled,
    mean_row,
    relative_distance,
    rows,
)
from pipeline.stages.common.score_panels import score_figures
from pipeline.support.errors import MismatchError, require_choice
from pipeline.support.progress import progress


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
    limit = ["distance_from_limit", "correlation_with_limit"]
    return {
        "detection": Table("OOD detection by the posterior variance.", OOD_METRICS, ("model", "inference", "ood_set")),
        "quality": Table("Fit to the data.", QUALITY),
        "ood_targets": AT_OOD_TARGETS,
        "limit": Table("The finite network's σ map against its kernel's.", limit),
        "edge": Table("Mean σ on the map's edge, over the largest σ on the map.", ["edge_std_ratio"]),
        "negative_variance": Table(
            "Where the variance is negative, the kernel is invalid. The second AUROC leaves those inputs out.",
            ["negative_variance_share", "auroc_where_valid"],
            ("model", "ood_set"),
        ),
        "convergence": CONVERGENCE,
    }


def _map_rows(std: Tensor, points: Tensor, limit: Tensor | None) -> list[Metric]:
    """`limit` is the kernel's map, for a finite network."""
    on_edge = ((points == points.min()) | (points == points.max())).any(1)
    found = [Metric("edge_std_ratio", float(std[on_edge].mean() / std.max()), is_detail=True)]
    if limit is not None:
        correlation = float(spearmanr(std, limit).statistic)
        found += rows({"distance_from_limit": relative_distance(std, limit), "correlation_with_limit": correlation})
    return found


def _invalid_rows(found: Predictions) -> list[Metric]:
    """For a kernel that gives some OOD inputs a negative variance."""
    if not any(own.was_negative.any() for own in found.outside.values()):
        return []
    valid = {name: own.score[~own.was_negative] for name, own in found.outside.items()}
    detection = detection_rows(found.test.score[~found.test.was_negative], {k: v for k, v in valid.items() if len(v)})
    metrics = [
        mean_row("negative_variance_share", own.was_negative, ood_set=name) for name, own in found.outside.items()
    ]
    metrics += [replace(row, metric="auroc_where_valid") for row in detection if row.metric == "auroc"]
    return labelled(metrics, is_detail=True)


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
) -> StageResult:
    """`layout` lists rows of cells. Without it, each model gets a panel. Data with no map get histograms.

    `measure` adds the tables, and `bound` that of the PAC-Bayes bound.
    """
    cells = [cell for row in layout for cell in row] if layout else list(context.models)
    panels, dataset = [_parse(cell, context) for cell in cells], context.dataset()
    points = map_grid(dataset, grid) if dataset.dimension <= 2 and dataset.bounds else None
    result, bounds = StageResult(tables=_tables() if measure else {}), Bounds(delta, beta, temperatures)
    size = (3.7, 3.2) if dataset.dimension == 2 else (5.0, 3.5)
    figure, axes = panel_grid([len(row) for row in layout] if layout else wrapped(len(cells), 3), size)
    fits = dict.fromkeys((panel.model, panel.inference) for panel in panels)
    limits: dict[str, Tensor] = {}
    for model, inference in progress(sorted(fits, key=lambda fit: not context.is_exact(fit[1])), name):
        posterior = context.fit(context.model(model), dataset, inference)
        found, converged = [], is_converged(posterior)
        if measure or points is None:
            predictions = Predictions.of(context, posterior, dataset)
            found = evaluate(predictions, posterior, dataset) + _invalid_rows(predictions)
        if points is None:
            title = context.title(context.model(model), inference).replace("\n", ", ")
            suffix = f"_{model}_{inference}" if len(fits) > 1 else ""
            result.figures |= {
                key + suffix: own for key, own in score_figures(dataset, predictions, title, converged).items()
            }
        else:
            drawn = context.sketch(posterior, points)
            for ax, panel in zip(axes, panels, strict=True):
                if (panel.model, panel.inference) == (model, inference):
                    own = context.sketch(posterior, points, torch.sigmoid) if "probability" in panel.quantity else drawn
                    values = draw_panel(ax, dataset, points, own, panel.quantity)
                    result.arrays[f"{model}_{inference}_{panel.quantity}"] = values
                    if not converged:
                        mark_unconverged(ax)
            found += labelled(_map_rows(drawn.overall_std, points, limits.get(model)), converged=converged)
            if context.is_exact(inference):
                limits[model] = drawn.overall_std
        if measure:
            found += _bound_rows(context, bounds, posterior, dataset) if bound else []
            result.metrics += labelled(found, model=model, inference=inference)
    if measure and bound:
        table = Table(bounds.caption(), BOUND_METRICS, shows_errors=True)
        result.tables = {"detection": result.tables["detection"], "pac_bayes": table} | result.tables
    if points is not None:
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
