"""Pictures of any format and mode, as a viewer shows them."""

import base64
import hashlib
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps, UnidentifiedImageError

from pipeline.datasets.raw.folders import class_of, files_in, printable
from pipeline.datasets.raw.item import Columns, Item, Note
from pipeline.support.errors import InputError

MOST_PIXELS, MOST_ASPECT = 80_000_000, 50
# Pillow would hand some other formats to outside programs.
_FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000", "AVIF"]
# HEIC is among them so that such a picture is named as unreadable, and not passed over.
_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".jp2", ".avif", ".heic", ".heif"),
}
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError)
# Shifts are made at about an encoder's size, or resizing would undo them.
_SHIFTED_SIDE = 256


def _require_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(f"has {width:,} × {height:,} pixels, and the limit is {MOST_PIXELS:,}")
    if max(width, height) > MOST_ASPECT * min(width, height) or not width:
        raise InputError(f"has {width:,} × {height:,} pixels, and the limit on their ratio is {MOST_ASPECT}")


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would cut deeper greys off at 255, which leaves them white."""
    values: np.ndarray = np.nan_to_num(np.asarray(image, np.float32))
    if image.mode.startswith("I;16") or values.max() > 255:
        values = values / 257
    elif image.mode == "F" and values.max() <= 1:
        values = values * 255
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))


def _as_seen(image: Image.Image) -> Image.Image:
    """Upright, in RGB, and on white where it is transparent."""
    _require_size(*image.size)
    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":
        image = _eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _noisy(image: Image.Image) -> Image.Image:
    pixels = np.asarray(image)
    noise = np.random.default_rng(int(pixels.sum())).normal(0, 25, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


_CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "blur": lambda image: image.filter(ImageFilter.GaussianBlur(0.02 * min(image.size))),
    "noise": _noisy,
    "darkness": lambda image: ImageEnhance.Brightness(image).enhance(0.15),
}


@dataclass(frozen=True)
class Picture(Item):
    """Its `source` is a path, a file's bytes, or a PIL image. It is opened late, and then gets its `change`."""

    kind = "images"
    shift_words = {
        "blur": "a Gaussian of 2% of the shorter side",
        "noise": "an sd of a tenth of the range in each pixel",
        "darkness": "15% of the brightness",
    }

    change: str = ""

    @classmethod
    def is_path(cls, given: Any) -> bool:
        return isinstance(given, str | Path)

    @classmethod
    def is_one(cls, given: Any) -> bool:
        is_array = isinstance(given, np.ndarray) and given.dtype.kind in "uif"
        is_one_array = is_array and (given.ndim == 2 or (given.ndim == 3 and given.shape[2] in (3, 4)))
        return is_one_array or isinstance(given, Image.Image | bytes)

    @classmethod
    def at(cls, path: Path, columns: Columns, note: Note) -> Iterator[Self]:
        if columns.keep or any(columns.options):
            note("--keep and the options for reading a table have no effect on pictures")
        if not path.is_dir():
            if path.suffix.lower() not in _SUFFIXES:
                raise InputError(f"{path} is no picture; name a picture, or a folder of them")
            return iter([cls(path, printable(path))])
        return (cls(path / own, printable(own), class_of(own)) for own in files_in(path, _SUFFIXES, "pictures", note))

    @classmethod
    def of(cls, given: Any, place: int) -> Self:
        if isinstance(given, str | Path):
            return cls(Path(given).expanduser(), printable(given))
        if isinstance(given, np.ndarray) and given.dtype == np.uint8 and cls.is_one(given):
            given = Image.fromarray(given)
        if given is not None and not isinstance(given, Image.Image | bytes):
            raise InputError(
                f"input {place} is a {type(given).__name__}, and this encoder takes pictures: paths, PIL images, "
                "or uint8 arrays of shape (height, width, 3)"
            )
        return cls(given, place)

    @classmethod
    def of_request(cls, given: Any, place: int, may_name_files: bool) -> Self:
        """A string is a file's bytes in base64, or a data URL."""
        if not isinstance(given, str) or (may_name_files and os.path.isfile(given)):  # noqa: PTH113
            return cls.of(given, place)
        try:
            return cls(base64.b64decode(given.rpartition(",")[2]), place)
        except ValueError:
            return cls(b"", place)

    def _opened(self) -> Image.Image:
        if isinstance(self.source, Image.Image):
            return _as_seen(self.source)
        if self.source is None or (isinstance(self.source, Path) and not self.source.is_file()):
            raise InputError("is missing, or is no file")
        Image.init()
        file = BytesIO(self.source) if isinstance(self.source, bytes) else self.source
        with Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
            return _as_seen(image)

    def content(self) -> Image.Image:
        try:
            # Of large pictures and odd metadata. The first have a limit of ours, and the second do no harm.
            with warnings.catch_warnings(action="ignore"):
                image = self._opened()
        except InputError:
            raise
        except Image.DecompressionBombError as error:
            raise InputError(f"has more pixels than the limit of {MOST_PIXELS:,}") from error
        except UnidentifiedImageError as error:
            raise InputError("is damaged, or in a format that cannot be read") from error
        except _DAMAGE as error:
            raise InputError(f"cannot be read: {error}") from error
        if not self.change:
            return image
        is_large = min(image.size) > _SHIFTED_SIDE
        return _CHANGES[self.change](ImageOps.cover(image, (_SHIFTED_SIDE,) * 2) if is_large else image)

    def digest(self) -> str:
        with suppress(OSError, InputError):
            if isinstance(self.source, Path) and self.source.is_file():
                with self.source.open("rb") as file:
                    return hashlib.file_digest(file, "sha256").hexdigest() + self.change
            image = self.content()
            return hashlib.sha256(f"{image.size}".encode() + image.tobytes()).hexdigest()
        return f"unreadable {self.name}"

    def shifts(self) -> dict[str, Self]:
        return {change: replace(self, change=change) for change in _CHANGES}
