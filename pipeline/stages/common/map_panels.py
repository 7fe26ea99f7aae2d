"""The grid of a data set's map, and a posterior drawn over it."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from matplotlib.axes import Axes
from torch import Tensor

from pipeline.core.types import Dataset, Predictive
from pipeline.plots.fields import (
    diverging,
    draw_bands,
    draw_field,
    draw_regression_data,
    draw_training_points,
    grid_points,
)
from pipeline.support.errors import MismatchError, require_count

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
    values = predictive.std if quantity.endswith("std") else predictive.mean
    if dataset.dimension == 1:
        draw_bands(ax, points, predictive)
        draw_regression_data(ax, points, dataset)
        return values
    style: dict[str, Any] = {"vmin": 0}
    if quantity.endswith("mean"):
        style = diverging(values) if quantity == "mean" else diverging(torch.tensor([0, 1]), 0.5)
    draw_field(ax, values, map_bounds(dataset) * 2, QUANTITIES[quantity], **style)
    draw_training_points(ax, dataset)
    return values
