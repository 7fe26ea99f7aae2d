"""Pictures of more than eight bits, brought to eight on one scale."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from pipeline.support.errors import InputError

# For "integers" and for "floats", the values that become black and white.
Scales = Mapping[str, Sequence[float]]

_USUAL_WHITES = {"integers": (255, 1023, 4095, 16383, 65535), "floats": (1, 255, 65535)}
# Pictures that fill less of a usual range than this would look flat in it.
_LEAST_FILLED = 0.25
_MARGIN = 0.1
# Neither a few dead pixels nor a few odd pictures set a scale.
_ODD_PIXELS, _ODD_PICTURES = 0.001, 0.02
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def _raw_mode(tile: Any) -> str:
    arguments = tile[3]
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def is_deep_colour(image: Image.Image) -> bool:
    """Of a file that is open and not yet loaded."""
    tiles = getattr(image, "tile", None) or []
    return any(_raw_mode(tile).startswith(("RGB;16", "RGBA;16")) for tile in tiles) and image.format in ("PNG", "TIFF")


def read_low_bytes(image: Any) -> None:
    """Pillow keeps only the high byte of a 16-bit colour. Told the other byte order, it keeps the low one."""
    for place, tile in enumerate(image.tile):
        mode = _raw_mode(tile)
        swapped = mode[:-1] + _OTHER_BYTE_ORDER[mode[-1]]
        image.tile[place] = tile._replace(args=swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:]))


def _kind_of(values: np.ndarray) -> str:
    return "floats" if values.dtype.kind == "f" else "integers"


def span_of(values: np.ndarray) -> tuple[str, float, float]:
    """The kind of one picture's values, and the lowest and highest of most of them."""
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [_ODD_PIXELS, 1 - _ODD_PIXELS]) if len(finite) else (0, 0)
    return _kind_of(values), float(low), float(high)


def _scale_for(kind: str, low: float, high: float) -> list[float]:
    for white in _USUAL_WHITES[kind]:
        if low >= 0 and high <= white and high - low >= _LEAST_FILLED * white:
            return [0, white]
    margin = _MARGIN * (high - low) or 1.0
    return [low - margin, high + margin]


def scales_for(spans: Sequence[tuple[str, float, float]]) -> dict[str, list[float]]:
    """A usual range, such as that of 12 bits, where pictures with these spans fill it. Otherwise their own."""
    scales = {}
    for kind in dict.fromkeys(kind for kind, _, _ in spans):
        lows, highs = np.array([span[1:] for span in spans if span[0] == kind]).T
        low, high = np.quantile(lows, _ODD_PICTURES), np.quantile(highs, 1 - _ODD_PICTURES)
        scales[kind] = _scale_for(kind, float(low), float(high))
    return scales


def guessed_scale(values: np.ndarray) -> list[float]:
    """From one picture alone."""
    highest = np.nan_to_num(values).max()
    if values.dtype.itemsize == 2 or highest > 255:
        return [0, 65535]
    return [0, 1] if _kind_of(values) == "floats" and highest <= 1 else [0, 255]


def scale_of(values: np.ndarray, scales: Scales) -> Sequence[float]:
    """Without a scale for its kind, a picture must fill a usual range."""
    kind, low, high = span_of(values)
    if kind in scales:
        return scales[kind]
    black, white = guessed_scale(values)
    if low < black or not _LEAST_FILLED * white <= high <= white:
        raise InputError(
            f"holds {kind} from {low:g} to {high:g}, and no training picture showed which are black and white; "
            "save it with eight bits, or fit on pictures of its kind"
        )
    return black, white


def eight_bits(values: np.ndarray, scale: Sequence[float]) -> Image.Image:
    black, white = scale
    levels = (np.nan_to_num(values.astype(np.float32), nan=black).clip(black, white) - black) * (255 / (white - black))
    return Image.fromarray(levels.round().astype(np.uint8))
