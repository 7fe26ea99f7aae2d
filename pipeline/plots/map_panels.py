"""The grid of a data set's map, and a posterior drawn over it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from pipeline.core.types import Dataset, Predictive
from pipeline.plots.fields import (
    diverging,
    draw_bands,
    draw_field,
    draw_regression_data,
    draw_training_points,
    grid_points,
    mark_negative,
)
from pipeline.plots.grid import ShownFigure, mark_unconverged, panel_grid, shared_legend
from pipeline.plots.style import Style
from pipeline.support.errors import InputError, MismatchError, require_choice, require_count, require_positive

QUANTITIES = {
    "std": r"$\sigma(f_*)$",
    "mean": r"mean of $f_*$",
    "probability_std": r"$\sigma(s(f_*))$",
    "probability_mean": r"mean of $s(f_*)$",
}


def map_bounds(dataset: Dataset) -> tuple[float, float]:
    if dataset.dimension > 2 or dataset.bounds is None:
        raise MismatchError(
            f"a map needs a dataset of one or two dimensions with bounds, and {dataset.name} is not one; "
            "use dataset=gmm, or stage=maps"
        )
    return dataset.bounds


def map_grid(dataset: Dataset, size: int) -> Tensor:
    require_count("grid", size, 2)
    return grid_points(map_bounds(dataset), dataset.dimension, size * (4 if dataset.dimension == 1 else 1))


def model_panels(axes: Sequence[Axes], models: Iterable[str]) -> dict[Axes, dict[str, str]]:
    """For a figure with one panel for each model."""
    return {ax: {"model": model} for ax, model in zip(axes, models, strict=True)}


def draw_panel(ax: Axes, dataset: Dataset, points: Tensor, predictive: Predictive, quantity: str) -> Tensor:
    if predictive.mean.ndim > 1 and (quantity, dataset.dimension) != ("std", 2):
        raise MismatchError("a map of several outputs shows their overall σ alone, over inputs of two dimensions")
    values = predictive.overall_std if quantity.endswith("std") else predictive.mean
    if dataset.dimension == 1:
        draw_bands(ax, points, predictive)
        draw_regression_data(ax, points, dataset)
        return values
    style: dict[str, Any] = {"vmin": 0}
    if quantity.endswith("mean"):
        style = diverging(values) if quantity == "mean" else diverging(torch.tensor([0, 1]), 0.5)
    draw_field(ax, values, map_bounds(dataset) * 2, QUANTITIES[quantity], **style)
    if quantity == "std" and predictive.was_negative.any():
        mark_negative(ax, predictive.was_negative, map_bounds(dataset))
    draw_training_points(ax, dataset)
    return values


def share_colour_scale(axes: Sequence[Axes]) -> None:
    """Give the maps on these axes the range that covers them all."""
    images = [image for ax in axes for image in ax.get_images()]
    limits = [limit for image in images for limit in image.get_clim()]
    for image in images:
        image.set_clim(min(limits), max(limits))


def _draw_map(
    ax: Axes, posterior: Any, data: Dataset, points: Tensor, predictive: Predictive, quantity: str, vmax: float | None
) -> None:
    draw_panel(ax, data, points, predictive, quantity)
    if vmax is not None:
        ax.get_images()[-1].set_clim(0, vmax)
    # A user's object may have `predict` alone.
    diagnostics = getattr(posterior, "diagnostics", None)
    if not getattr(diagnostics, "converged", True):
        mark_unconverged(ax)


def plot_map(
    posterior: Any,
    data: Dataset,
    quantity: str = "std",
    *,
    grid: int = 101,
    ax: Axes | None = None,
    vmax: float | None = None,
) -> Figure:
    """Draw a posterior over a data set of one or two dimensions, with the training points on top.

    Parameters
    ----------
    posterior : Posterior
        As `exact_gp` or `hmc` returns it. Of several outputs, a map shows the root of their mean variance.
    data : Dataset
        Its `bounds` give the range. Without them, the map reaches well beyond the training points.
    quantity : {"std", "mean", "probability_std", "probability_mean"}
        What the colour shows: a moment of f or, for a sampled posterior, of the class probability. In one dimension
        the map has the mean with three bands of σ.
    grid : int
        The points along each axis, or four times as many in one dimension.
    ax : matplotlib.axes.Axes, optional
        Draw here, in place of a new figure.
    vmax : float, optional
        The top of the colour scale of σ, so that several maps can share one.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = bo.two_rings(seed=0)
    >>> posterior = bo.exact_gp(bo.MLP("relu"), data.x_train, data.y_train, bo.Gaussian(0.02))
    >>> bo.plot_map(posterior, data).savefig("rings.png")
    """
    require_choice("quantity", quantity, QUANTITIES)
    if not isinstance(data, Dataset) or data.dimension > 2:
        raise InputError("a map needs a Dataset whose inputs have one or two dimensions")
    if vmax is not None:
        require_positive("vmax", vmax)
        if data.dimension != 2 or not quantity.endswith("std"):
            raise InputError("vmax is for a map of σ over two dimensions")
    if data.bounds is None:
        low, high = float(data.x_train.min()), float(data.x_train.max())
        margin = (high - low) / 2 or 1
        data = replace(data, bounds=(low - margin, high + margin))
    points = map_grid(data, grid)
    transform = torch.sigmoid if "probability" in quantity else None
    predictive = posterior.sketch(points, transform) if hasattr(posterior, "sketch") else posterior.predict(points)
    if ax is not None:
        _draw_map(ax, posterior, data, points, predictive, quantity, vmax)
        return cast(Figure, ax.figure)
    with Style(font_size=10).applied():
        size = (5.0, 4.1) if data.dimension == 2 else (6.0, 3.8)
        figure, (ax,) = panel_grid([1], size, ShownFigure)
        _draw_map(ax, posterior, data, points, predictive, quantity, vmax)
        shared_legend(figure)
    return figure
