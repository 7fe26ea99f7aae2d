"""Maps of a posterior over a one- or two-dimensional input space, and how well each detects OOD inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from scipy.stats import spearmanr

from pipeline.errors import require_choice
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend, wrapped
from pipeline.progress import progress
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    CONVERGENCE,
    OOD_METRICS,
    evaluate,
    is_converged,
    labelled,
    quality_metrics,
    relative_distance,
    rows,
)
from pipeline.stages.common.map_panels import QUANTITIES, draw_panel, map_grid
from pipeline.types import Picture, StageResult, Table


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


def maps(
    context: Context, grid: int, name: str, caption: str, layout: Sequence[Sequence[str]] | None = None
) -> StageResult:
    """`layout` lists rows of cells. Without it, each model gets a panel. Data with no map get the tables alone."""
    cells = [cell for row in layout for cell in row] if layout else list(context.models)
    panels = [_parse(cell, context) for cell in cells]
    dataset = context.dataset()
    points = map_grid(dataset, grid) if dataset.dimension <= 2 and dataset.bounds else None
    result = StageResult(
        tables={
            "detection": Table(
                "OOD detection by the posterior variance.", OOD_METRICS, ("model", "inference", "ood_set")
            ),
            "quality": Table("Fit to the data.", quality_metrics(dataset)),
            "limit": Table(
                "The finite network's σ map against its kernel's.", ["distance_from_limit", "correlation_with_limit"]
            ),
            "convergence": CONVERGENCE,
        }
    )
    size = (3.7, 3.2) if dataset.dimension == 2 else (5.0, 3.5)
    figure, axes = panel_grid([len(row) for row in layout] if layout else wrapped(len(cells), 3), size)
    fits = dict.fromkeys((panel.model, panel.inference) for panel in panels)
    titles, limits = {}, {}
    for model, inference in progress(sorted(fits, key=lambda fit: not context.method(fit[1]).is_exact), name):
        posterior = context.fit(context.model(model), dataset, inference)
        metrics = evaluate(context, posterior, dataset)
        result.metrics += labelled(metrics, model=model, inference=inference)
        titles[model, inference] = context.title(context.model(model), inference)
        if points is None:
            continue
        for ax, panel in zip(axes, panels, strict=True):
            if (panel.model, panel.inference) == (model, inference):
                predictive = context.sketch(
                    posterior, points, torch.sigmoid if "probability" in panel.quantity else None
                )
                result.arrays[f"{model}_{inference}_{panel.quantity}"] = draw_panel(
                    ax, dataset, points, predictive, panel.quantity
                )
                if not is_converged(posterior):
                    mark_unconverged(ax)
        std = context.sketch(posterior, points).std
        if context.method(inference).is_exact:
            limits[model] = std
        elif model in limits:
            correlation = float(spearmanr(std, limits[model]).statistic)
            found = {
                "distance_from_limit": relative_distance(std, limits[model]),
                "correlation_with_limit": correlation,
            }
            result.metrics += rows(found, model=model, inference=inference, converged=is_converged(posterior))
    if points is not None:
        set_titles(axes, [titles[panel.model, panel.inference] for panel in panels])
        shared_legend(figure)
        result.figures[name] = Picture(figure, caption)
        result.arrays |= {"grid": points, "x_train": dataset.x_train, "y_train": dataset.y_train}
    return result
