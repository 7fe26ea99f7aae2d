"""Pictures of more than eight bits, brought to eight on one scale."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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
_ODD_PIXELS = 0.001
_ODD_PICTURES = 0.02
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class Span(NamedTuple):
    """Whether a picture holds integers or floats, and the lowest and highest of most of its values."""

    kind: str
    low: float
    high: float


def _raw_mode(tile: Any) -> str:
    """How the file stores its pixels, as in RGB;16B."""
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
        arguments = swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:])
        image.tile[place] = tile._replace(args=arguments)


def _kind_of(values: np.ndarray) -> str:
    return "floats" if values.dtype.kind == "f" else "integers"


def span_of(values: np.ndarray) -> Span:
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [_ODD_PIXELS, 1 - _ODD_PIXELS]) if len(finite) else (0, 0)
    return Span(_kind_of(values), float(low), float(high))


def _scale_for(kind: str, low: float, high: float) -> list[float]:
    for white in _USUAL_WHITES[kind]:
        if low >= 0 and high <= white and high - low >= _LEAST_FILLED * white:
            return [0, white]
    margin = _MARGIN * (high - low) if high > low else 1.0
    return [low - margin, high + margin]


def scales_for(spans: Sequence[Span]) -> dict[str, list[float]]:
    """A usual range, such as that of 12 bits, where pictures with these spans fill it. Otherwise their own."""
    scales = {}
    for kind in dict.fromkeys(span.kind for span in spans):
        low = np.quantile([span.low for span in spans if span.kind == kind], _ODD_PICTURES)
        high = np.quantile([span.high for span in spans if span.kind == kind], 1 - _ODD_PICTURES)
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
    kind = _kind_of(values)
    if kind in scales:
        return scales[kind]
    _, low, high = span_of(values)
    black, white = guessed_scale(values)
    if low < black or not _LEAST_FILLED * white <= high <= white:
        raise InputError(
            f"holds {kind} from {low:g} to {high:g}, and no training picture showed which are black and white; "
            "save it with eight bits, or fit on pictures of its kind"
        )
    return black, white


def eight_bits(values: np.ndarray, scale: Sequence[float]) -> Image.Image:
    black, white = scale
    clipped = np.nan_to_num(values.astype(np.float32), nan=black).clip(black, white)
    levels = (clipped - black) * (255 / (white - black))
    return Image.fromarray(levels.round().astype(np.uint8))
