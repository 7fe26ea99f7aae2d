"""Pictures of any format and mode, as a viewer shows them."""

import base64
import hashlib
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps, UnidentifiedImageError

from pipeline.inputs.folders import Note, printable
from pipeline.inputs.item import Columns, Item
from pipeline.inputs.pictures import bit_depth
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
# A TIFF's tag, and its bits that mark a page as a preview or a mask of another.
_PAGE_TYPE, _NO_PAGE_OF_ITS_OWN = 254, 0b101


def _require_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(f"has {width:,} × {height:,} pixels, and the limit is {MOST_PIXELS:,}")
    if max(width, height) > MOST_ASPECT * min(width, height) or not width:
        raise InputError(f"has {width:,} × {height:,} pixels, and the limit on their ratio is {MOST_ASPECT}")


def _open(file: BinaryIO) -> Image.Image:
    Image.init()
    return Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])


def _require_one_page(image: Any) -> None:
    """A camera's JPEG may hold a preview or a depth map, and a TIFF smaller copies of itself. Those are no pages."""
    if image.format == "MPO" or not getattr(image, "is_animated", False) or image.tell():
        return
    try:
        for page in range(1, image.n_frames):
            image.seek(page)
            if image.format != "TIFF" or not image.tag_v2.get(_PAGE_TYPE, 0) & _NO_PAGE_OF_ITS_OWN:
                raise InputError(f"has {image.n_frames:,} pages or frames; save each as a picture of its own")
    finally:
        image.seek(0)


def _deep_values(image: Image.Image, file: BinaryIO | None) -> np.ndarray | None:
    """Upright. None for a picture of eight bits. Colours need the `file` to be read a second time."""
    if bit_depth.is_deep_grey(image):
        return np.asarray(ImageOps.exif_transpose(image))
    if file is None or not bit_depth.is_deep_colour(image):
        return None
    high_bytes = np.asarray(ImageOps.exif_transpose(image), np.uint16)
    again = _open(file)
    bit_depth.read_low_bytes(again)
    return (256 * high_bytes + np.asarray(ImageOps.exif_transpose(again)))[..., :3]


def _on_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _in_colour(scaled: Image.Image, original: Image.Image) -> Image.Image:
    """A deep picture's `scaled` values, under any transparency of the `original`."""
    if original.mode == "RGBA":
        scaled.putalpha(ImageOps.exif_transpose(original).getchannel("A"))
    return _on_white(scaled)


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        # Of large pictures and odd metadata. The first have a limit of ours, and the second do no harm.
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"has more pixels than the limit of {MOST_PIXELS:,}") from error
    except UnidentifiedImageError as error:
        raise InputError("is damaged, or in a format that cannot be read") from error
    except _DAMAGE as error:
        raise InputError(f"cannot be read: {error}") from error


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
    """Its `source` is a path, a file's bytes, or a PIL image. It is opened late, and then gets its `change`.

    `scales` bring more than eight bits to eight. If it is not read `whole`, as for detectors of format 3, the first
    page stands for all, and each picture has a scale of its own.
    """

    kind, plural, suffixes = "images", "pictures", _SUFFIXES
    shift_words = {
        "blur": "a Gaussian of 2% of the shorter side",
        "noise": "an sd of a tenth of the range in each pixel",
        "darkness": "15% of the brightness",
    }

    change: str = ""
    scales: bit_depth.Scales = field(default_factory=dict)
    whole: bool = True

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
        return cls.in_folder(path, columns, note)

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

    @contextmanager
    def _opened(self) -> Iterator[tuple[Image.Image, np.ndarray | None]]:
        """The picture, and its values if they have more than eight bits."""
        if self.source is None or (isinstance(self.source, Path) and not self.source.is_file()):
            raise InputError("is missing, or is no file")
        with _naming_damage(), ExitStack() as closing:
            image, file = self.source, None
            if getattr(image, "filename", "") and bit_depth.is_deep_colour(image):
                image = Path(image.filename)
            if not isinstance(image, Image.Image):
                # Given a path, Pillow maps a plain TIFF into memory, and then garbles one that has to be turned.
                file = closing.enter_context(BytesIO(image) if isinstance(image, bytes) else image.open("rb"))
                image = _open(file)
            _require_size(*image.size)
            if self.whole:
                _require_one_page(image)
            yield image, _deep_values(image, file if self.whole else None)

    def span(self) -> tuple[str, float, float] | None:
        """Of its values, if it can be read and has more than eight bits."""
        with suppress(InputError), self._opened() as (_, values):
            return None if values is None else bit_depth.span_of(values)
        return None

    def content(self) -> Image.Image:
        """Upright, in RGB, and on white where it is transparent."""
        with self._opened() as (image, values):
            if values is None:
                image = _on_white(ImageOps.exif_transpose(image))
            else:
                scale = bit_depth.scale_of(values, self.scales) if self.whole else bit_depth.guessed_scale(values)
                image = _in_colour(bit_depth.eight_bits(values, scale), image)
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
