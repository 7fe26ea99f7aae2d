"""A map of unusual patches, laid over its picture."""

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from PIL import Image

# In the units of a map, where the peaks of one ordinary picture in twenty reach 1. All pictures share this log scale.
CLEAR_BELOW = 0.8
BRIGHTEST_FROM = 4.0
_OPACITY = 0.65


def _palette() -> np.ndarray:
    """From clear through purple and orange to yellow: 256 colours, each with its opacity."""
    steps = np.linspace(0, 1, 256)
    colours = colormaps["plasma"](0.15 + 0.85 * steps)
    colours[:, 3] = _OPACITY * np.minimum(5 * steps, 1)
    return (255 * colours).round().astype(np.uint8)


_PALETTE = _palette()


def overlay(picture: Image.Image, values: np.ndarray) -> Image.Image:
    """`values` are a map of the picture's own height and width."""
    logarithms = np.log(values.clip(CLEAR_BELOW, BRIGHTEST_FROM) / CLEAR_BELOW)
    levels = (255 * logarithms / np.log(BRIGHTEST_FROM / CLEAR_BELOW)).round().astype(np.uint8)
    colours = Image.fromarray(_PALETTE[levels])
    return Image.composite(colours.convert("RGB"), picture, colours.getchannel("A"))


def add_colour_bar(figure: Figure) -> None:
    """The overlays' scale, beside all panels."""
    scale = ScalarMappable(LogNorm(CLEAR_BELOW, BRIGHTEST_FROM), ListedColormap(_PALETTE / 255))
    bar = figure.colorbar(scale, ax=figure.axes, shrink=0.8, ticks=[1, 2, 3, 4], format="%g", extend="max")
    bar.minorticks_off()
    bar.set_label("patch score, over the peak of\none ordinary picture in twenty")
