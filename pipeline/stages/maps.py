"""Maps of a posterior over a one- or two-dimensional input space, and how well each detects OOD inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from matplotlib.axes import Axes
from scipy.stats import spearmanr
from torch import Tensor

from pipeline.errors import InputError, require_choice, require_count
from pipeline.plots.fields import (
    diverging,
    draw_bands,
    draw_field,
    draw_regression_data,
    draw_training_points,
    grid_points,
)
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend, wrapped
from pipeline.progress import progress
from pipeline.stages.context import Context, describe_fit
from pipeline.stages.evaluation import (
    CONVERGENCE,
    OOD_METRICS,
    evaluate,
    is_converged,
    labelled,
    quality_metrics,
    relative_distance,
    rows,
)
from pipeline.types import Dataset, Picture, Predictive, StageResult, Table

_QUANTITIES = {
    "std": r"$\sigma(f_*)$",
    "mean": r"mean of $f_*$",
    "probability_std": r"$\sigma(s(f_*))$",
    "probability_mean": r"mean of $s(f_*)$",
}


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
    require_choice("quantity", panel.quantity, _QUANTITIES)
    context.check(context.model(model), panel.inference)
    return panel


def map_bounds(dataset: Dataset) -> tuple[float, float]:
    if dataset.dimension > 2 or dataset.bounds is None:
        raise InputError(f"a map needs a dataset of one or two dimensions with bounds, and {dataset.name} is not one")
    return dataset.bounds


def map_grid(dataset: Dataset, size: int) -> Tensor:
    require_count("grid", size, 2)
    return grid_points(map_bounds(dataset), dataset.dimension, size * (4 if dataset.dimension == 1 else 1))


def draw_panel(ax: Axes, dataset: Dataset, points: Tensor, predictive: Predictive, quantity: str) -> Tensor:
    values = predictive.std if quantity.endswith("std") else predictive.mean
    if dataset.dimension == 1:
        draw_bands(ax, points, predictive)
        draw_regression_data(ax, points, dataset)
        return values
    style: dict[str, Any] = {"vmin": 0}
    if quantity.endswith("mean"):
        style = diverging(values) if quantity == "mean" else diverging(torch.tensor([0, 1]), 0.5)
    draw_field(ax, values, map_bounds(dataset) * 2, _QUANTITIES[quantity], **style)
    draw_training_points(ax, dataset)
    return values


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
    for model, inference in progress(sorted(fits, key=lambda fit: fit[1] != "exact"), name):
        posterior = context.fit(context.model(model), dataset, inference)
        metrics = evaluate(context, posterior, dataset)
        result.metrics += labelled(metrics, model=model, inference=inference)
        titles[model, inference] = describe_fit(context.model(model), posterior, inference)
        if points is None:
            continue
        for ax, panel in zip(axes, panels, strict=True):
            if (panel.model, panel.inference) == (model, inference):
                predictive = context.predict(
                    posterior, points, torch.sigmoid if "probability" in panel.quantity else None
                )
                result.arrays[f"{model}_{inference}_{panel.quantity}"] = draw_panel(
                    ax, dataset, points, predictive, panel.quantity
                )
                if not is_converged(posterior):
                    mark_unconverged(ax)
        std = context.predict(posterior, points).std
        if inference == "exact":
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
