"""Images in figures."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from pipeline.plots.grid import panel_grid, plain
from pipeline.support.errors import MismatchError

_LONGEST_NAME = 26


def image_side(pixels: int) -> int:
    side = math.isqrt(pixels)
    if side < 2 or side**2 != pixels:
        raise MismatchError(f"this stage shows square images, and {pixels} features make none; use dataset=split_mnist")
    return side


def are_images(x: Tensor) -> bool:
    """Whether the rows may be square pictures of at least 8 × 8 pixels."""
    side = math.isqrt(x.shape[1])
    return side >= 8 and side**2 == x.shape[1] and bool(x.min() >= 0 and x.max() <= 1)


def draw_images(ax: Axes, images: Tensor) -> None:
    """Side by side, with 0 white and 1 black. Values beyond them are clipped."""
    side = image_side(images.shape[1])
    for index, image in enumerate(images):
        extent = (index + 0.03, index + 0.97, 0.03, 0.97)
        ax.imshow(image.view(side, side).numpy(), cmap="gray_r", vmin=0, vmax=1, extent=extent)
    ax.set(xlim=(0, len(images)), ylim=(0, 1), xticks=[], yticks=[], facecolor="0.6")
    ax.spines[:].set_visible(False)


def picture_rows(rows: Sequence[Sequence[tuple[np.ndarray, str]]], headings: Sequence[str]) -> Figure:
    """Each cell is a picture's pixels and its name."""
    figure, axes = panel_grid([len(row) for row in rows], (2.2, 1.5))
    cells = [cell for row in rows for cell in row]
    for index, (ax, (pixels, name)) in enumerate(zip(axes, cells, strict=True)):
        ax.imshow(pixels)
        ax.set(xticks=[], yticks=[], title=headings[index] if index < len(headings) else "")
        if len(name) > _LONGEST_NAME:
            name = f"…{name[1 - _LONGEST_NAME :]}"
        ax.set_xlabel(plain(name), fontsize="small")
        ax.spines[:].set_visible(False)
    return figure
