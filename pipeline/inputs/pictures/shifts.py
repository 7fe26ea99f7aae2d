"""The ways in which pictures go wrong, for an audit that has no OOD examples."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

# Shifts are made at about an encoder's size, or resizing would undo them.
_SIDE = 256


def _blurred(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(0.02 * min(image.size)))


def _noisy(image: Image.Image) -> Image.Image:
    pixels = np.asarray(image)
    noise = np.random.default_rng(int(pixels.sum())).normal(0, 25, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def _dark(image: Image.Image) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(0.15)


_SHIFTS: dict[str, Callable[[Image.Image], Image.Image]] = {"blur": _blurred, "noise": _noisy, "darkness": _dark}
SHIFT_WORDS = {
    "blur": "a Gaussian of 2% of the shorter side",
    "noise": "an sd of a tenth of the range in each pixel",
    "darkness": "15% of the brightness",
}


def shifted(image: Image.Image, shift: str) -> Image.Image:
    if min(image.size) > _SIDE:
        image = ImageOps.cover(image, (_SIDE, _SIDE))
    return _SHIFTS[shift](image)
