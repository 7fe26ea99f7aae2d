"""Open a picture of any format and mode as a viewer shows it, or say what is wrong with it."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from pipeline.inputs.pictures import bit_depth
from pipeline.support.errors import InputError

MOST_PIXELS = 80_000_000
MOST_ASPECT = 50
# Pillow would hand some other formats to outside programs.
_FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000", "AVIF"]
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError)
# A TIFF's tag, and its bits that mark a page as a preview or a mask of another.
_PAGE_TYPE = 254
_PREVIEW_OR_MASK = 0b101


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
    is_page_chosen = image.tell() > 0
    if image.format == "MPO" or not getattr(image, "is_animated", False) or is_page_chosen:
        return
    try:
        for page in range(1, image.n_frames):
            image.seek(page)
            if image.format != "TIFF" or not image.tag_v2.get(_PAGE_TYPE, 0) & _PREVIEW_OR_MASK:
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


def on_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def in_colour(scaled: Image.Image, original: Image.Image) -> Image.Image:
    """A deep picture's `scaled` values, under any transparency of the `original`."""
    if original.mode == "RGBA":
        scaled.putalpha(ImageOps.exif_transpose(original).getchannel("A"))
    return on_white(scaled)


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


@contextmanager
def open_picture(source: Any, *, whole: bool) -> Iterator[tuple[Image.Image, np.ndarray | None]]:
    """The picture of a path, a file's bytes or a PIL image, and its values if they have more than eight bits.

    Unless it is read `whole`, its first page stands for all, and its colours keep only their eight highest bits.
    """
    if source is None or (isinstance(source, Path) and not source.is_file()):
        raise InputError("is missing, or is no file")
    with _naming_damage(), ExitStack() as closing:
        # The low bytes of 16-bit colours can only come from the file.
        if getattr(source, "filename", "") and bit_depth.is_deep_colour(source):
            source = Path(source.filename)
        file = None
        if isinstance(source, Image.Image):
            image = source
        else:
            # Given a path, Pillow maps a plain TIFF into memory, and then garbles one that has to be turned.
            file = closing.enter_context(BytesIO(source) if isinstance(source, bytes) else source.open("rb"))
            image = _open(file)
        _require_size(*image.size)
        if whole:
            _require_one_page(image)
        yield image, _deep_values(image, file if whole else None)
