"""One picture, among a folder's or as a program hands it over."""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps

from pipeline.inputs.folders import Note, printable
from pipeline.inputs.item import Item, ItemColumns
from pipeline.inputs.pictures import bit_depth
from pipeline.inputs.pictures.opening import in_colour, on_white, open_picture
from pipeline.inputs.pictures.shifts import SHIFT_WORDS, shifted
from pipeline.support.errors import InputError
from pipeline.support.files import file_hash

# HEIC is among them so that such a picture is named as unreadable, and not passed over.
_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".jp2", ".avif", ".heic", ".heif"),
}


@dataclass(frozen=True)
class Picture(Item):
    """Its `source` is a path, a file's bytes, or a PIL image. It is opened late, and then gets its `change`.

    `scales` bring more than eight bits to eight. If it is not read `whole`, as for detectors of format 3, the first
    page stands for all, and each picture has a scale of its own.
    """

    kind = "images"
    plural = "pictures"
    suffixes = _SUFFIXES
    shift_words = SHIFT_WORDS

    change: str = ""
    scales: bit_depth.Scales = field(default_factory=dict)
    whole: bool = True

    @classmethod
    def is_path(cls, given: Any) -> bool:
        return isinstance(given, str | Path)

    @classmethod
    def is_one(cls, given: Any) -> bool:
        if isinstance(given, np.ndarray) and given.dtype.kind in "uif":
            return given.ndim == 2 or (given.ndim == 3 and given.shape[2] in (3, 4))
        return isinstance(given, Image.Image | bytes)

    @classmethod
    def at(cls, path: Path, columns: ItemColumns, note: Note) -> Iterator[Self]:
        if columns.keep or any(columns.options):
            note("--keep and the options for reading a table have no effect on pictures")
        if path.is_dir():
            return cls.in_folder(path, columns, note)
        if path.suffix.lower() not in _SUFFIXES:
            raise InputError(f"{path} is no picture; name a picture, or a folder of them")
        return iter([cls(path, printable(path))])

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
        # Path.is_file would raise an error for a name as long as base64 is.
        if not isinstance(given, str) or (may_name_files and os.path.isfile(given)):  # noqa: PTH113
            return cls.of(given, place)
        try:
            return cls(base64.b64decode(given.rpartition(",")[2]), place)
        except ValueError:
            return cls(b"", place)

    def span(self) -> bit_depth.Span | None:
        """Of its values, if it can be read and has more than eight bits."""
        with suppress(InputError), open_picture(self.source, whole=self.whole) as (_, values):
            return None if values is None else bit_depth.span_of(values)
        return None

    def content(self) -> Image.Image:
        """Upright, in RGB, and on white where it is transparent."""
        with open_picture(self.source, whole=self.whole) as (image, values):
            if values is None:
                image = on_white(ImageOps.exif_transpose(image))
            else:
                scale = bit_depth.scale_of(values, self.scales) if self.whole else bit_depth.guessed_scale(values)
                image = in_colour(bit_depth.eight_bits(values, scale), image)
        return shifted(image, self.change) if self.change else image

    def digest(self) -> str:
        with suppress(OSError, InputError):
            if isinstance(self.source, Path) and self.source.is_file():
                return file_hash(self.source) + self.change
            image = self.content()
            return hashlib.sha256(f"{image.size}".encode() + image.tobytes()).hexdigest()
        return f"unreadable {self.name}"

    def shifts(self) -> dict[str, Self]:
        return {change: replace(self, change=change) for change in SHIFT_WORDS}
