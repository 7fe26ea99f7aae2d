"""Flattened grey images, as pictures."""

import math

from matplotlib.axes import Axes
from torch import Tensor

from pipeline.support.errors import MismatchError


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
