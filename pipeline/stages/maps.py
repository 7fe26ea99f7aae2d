"""Maps of a posterior over a one- or two-dimensional input space, and how well each detects OOD inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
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
from pipeline.stages.evaluation import OOD_METRICS, evaluate, labelled, quality_metrics
from pipeline.storage import Tensors
from pipeline.types import Dataset, Picture, Posterior, Predictive, StageResult, Table

_QUANTITIES = {"std": r"$\sigma(f_*)$", "mean": r"mean of $f_*$"}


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


def _fields(posterior: Posterior, points: Tensor) -> Tensors:
    predictive = posterior.predict(points)
    return {"mean": predictive.mean, "std": predictive.std}


def _draw(ax: Axes, dataset: Dataset, points: Tensor, fields: Tensors, quantity: str) -> None:
    if dataset.dimension == 1:
        draw_bands(ax, points, Predictive(fields["mean"], fields["std"] ** 2, fields["std"]))
        draw_regression_data(ax, points, dataset)
        return
    values = fields[quantity]
    style: dict[str, Any] = diverging(values) if quantity == "mean" else {"vmin": 0}
    draw_field(ax, values, map_bounds(dataset) * 2, _QUANTITIES[quantity], **style)
    draw_training_points(ax, dataset)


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
        }
    )
    size = (3.7, 3.2) if dataset.dimension == 2 else (5.0, 3.5)
    figure, axes = panel_grid([len(row) for row in layout] if layout else wrapped(len(cells), 3), size)
    titles = {}
    for model, inference in progress(dict.fromkeys((panel.model, panel.inference) for panel in panels), name):
        posterior = context.fit(context.model(model), dataset, inference)
        metrics = evaluate(posterior, dataset)
        result.metrics += labelled(metrics, model=model, inference=inference)
        titles[model, inference] = describe_fit(context.model(model), posterior, inference)
        if points is None:
            continue
        fields = _fields(posterior, points)
        result.arrays |= {f"{model}_{inference}_{quantity}": values for quantity, values in fields.items()}
        for ax, panel in zip(axes, panels, strict=True):
            if (panel.model, panel.inference) == (model, inference):
                _draw(ax, dataset, points, fields, panel.quantity)
                if not all(metric.converged for metric in metrics):
                    mark_unconverged(ax)
    if points is not None:
        set_titles(axes, [titles[panel.model, panel.inference] for panel in panels])
        shared_legend(figure)
        result.figures[name] = Picture(figure, caption)
        result.arrays |= {"grid": points, "x_train": dataset.x_train, "y_train": dataset.y_train}
    return result
