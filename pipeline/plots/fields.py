"""A function of one or two inputs, with the data drawn over it."""

from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from pipeline.core.types import Dataset, Predictive
from pipeline.plots.grid import BLUE, MARKERS, dots, scaled

# Grey is in no colour map of σ.
_INVALID = "0.75"


def grid_points(bounds: tuple[float, float], dimension: int, size: int) -> Tensor:
    """A regular grid, its first coordinate running fastest, as `draw_field` expects."""
    axis = torch.linspace(*bounds, size, dtype=torch.float64)
    return axis[:, None] if dimension == 1 else torch.cartesian_prod(axis, axis).flip(-1)


def draw_field(ax: Axes, values: Tensor, extent: tuple[float, ...], label: str, **style: Any) -> None:
    """A heat map of values on a square grid, whose outermost points lie on the edges of `extent`."""
    size = round(len(values) ** 0.5)
    left, right, bottom, top = extent
    half_x = (right - left) / (size - 1) / 2
    half_y = (top - bottom) / (size - 1) / 2
    edges = (left - half_x, right + half_x, bottom - half_y, top + half_y)
    image = ax.imshow(
        values.reshape(size, size).numpy(), origin="lower", extent=edges, interpolation="bilinear", **style
    )
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.05, 1)), label=label)
    bar.ax.ticklabel_format(useOffset=False)
    for axis in (ax.xaxis, ax.yaxis, bar.ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.set(xlim=(left, right), ylim=(bottom, top), xlabel="$x_1$", ylabel="$x_2$")


def diverging(values: Tensor, centre: float = 0.0) -> dict[str, Any]:
    reach = float((values - centre).abs().max()) or 1.0
    return {"cmap": "RdBu_r", "vmin": centre - reach, "vmax": centre + reach}


def draw_training_points(ax: Axes, dataset: Dataset) -> None:
    x, y = dataset.x_train, dataset.y_train
    style: dict[str, Any] = {"s": dots(11 if len(x) <= 100 else 6), "edgecolors": "black", "linewidths": scaled(0.4)}
    if dataset.has_labels:
        ax.scatter(*x[y < 0].T.numpy(), color="white", marker="o", label="training point, y = −1", **style)
        ax.scatter(*x[y > 0].T.numpy(), color="#ff9d5c", marker="^", label="training point, y = +1", **style)
    elif len(y.unique()) <= 6:
        for value, marker in zip(y.unique(), MARKERS, strict=False):
            ax.scatter(*x[y == value].T.numpy(), color="white", marker=marker, label=f"class {float(value):g}", **style)
    else:
        ax.scatter(*x.T.numpy(), color="white", label="training point", **style)


def draw_bands(ax: Axes, x: Tensor, predictive: Predictive, label: str = "posterior mean") -> None:
    """The mean and its first three standard deviations."""
    inputs = x[:, 0].numpy()
    mean = predictive.mean.numpy()
    std = predictive.std.numpy()
    for multiple in (3, 2, 1):
        low, high = mean - multiple * std, mean + multiple * std
        ax.fill_between(inputs, low, high, color=BLUE, alpha=0.17, linewidth=0, label="± 1, 2 and 3 σ")
    ax.plot(inputs, mean, color=BLUE, label=label)
    ax.set(xlim=(inputs[0], inputs[-1]), xlabel="$x$", ylabel="$f(x)$")


def draw_regression_data(ax: Axes, x: Tensor, dataset: Dataset, shown: Tensor | slice = slice(None)) -> None:
    if dataset.function is not None:
        ax.plot(x[:, 0].numpy(), dataset.function(x).numpy(), "k--", linewidth=scaled(0.9), label="true function")
    points = dataset.x_train[shown, 0].numpy(), dataset.y_train[shown].numpy()
    ax.scatter(*points, color="black", s=dots(10), zorder=3, label="training point")


def mark_negative(ax: Axes, is_negative: Tensor, bounds: tuple[float, float]) -> None:
    """Grey out these points of a square grid."""
    size = round(len(is_negative) ** 0.5)
    axis = torch.linspace(*bounds, size)
    ax.contourf(axis, axis, is_negative.reshape(size, size).float(), [0.5, 1.5], colors=_INVALID)
    ax.fill([], [], color=_INVALID, label="negative variance")
