"""Compressed files, known by their first bytes, and the limit on what they unpack to."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import pyarrow as pa

from pipeline.inputs.folders import is_shown
from pipeline.support.errors import InputError
from pipeline.support.text import listed

ZIP_SIGNATURE = b"PK\x03\x04"
SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zip"}
# What the libraries raise for a file that is damaged or cut off.
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)

_ALWAYS_ALLOWED_BYTES = 2**28
_MOST_RATIO = 200


def _open_only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        names = [name for name in files if all(map(is_shown, PurePath(name).parts))]
        if len(names) != 1:
            raise InputError(f"{path} is an archive of {len(names)} files, {listed(names, 3)}; unpack the one to read")
        try:
            return archive.open(names[0])
        except RuntimeError as error:
            raise InputError(f"{path} cannot be unpacked: {error}") from error


_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda path: pa.input_stream(path, compression="zstd"),
    ZIP_SIGNATURE: _open_only_member,
}


def first_bytes(path: Path) -> bytes:
    """Enough of them to tell the file's format."""
    with path.open("rb") as file:
        return file.read(10)


def _opener_of(path: Path) -> Callable[[Path], Any] | None:
    start = first_bytes(path)
    return next((opener for signature, opener in _OPENERS.items() if re.match(signature, start)), None)


def open_unpacked(path: Path) -> BinaryIO:
    """A stream of the file's content, whether it is compressed or not."""
    opener = _opener_of(path)
    return opener(path) if opener else path.open("rb")


def content_suffix(path: Path) -> str:
    """As .txt for texts.txt.gz."""
    name = PurePath(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in SUFFIXES else name.suffix


def require_unpacked_size(path: Path, size: int) -> None:
    """A small file that unpacks to a huge `size` would fill the memory, or take hours."""
    limit = max(_ALWAYS_ALLOWED_BYTES, _MOST_RATIO * path.stat().st_size)
    if size > limit:
        raise InputError(f"{path} unpacks to more than its limit of {limit // 2**20:,} MiB; save it uncompressed")


def require_bounded_stream(path: Path) -> None:
    """A compressed stream does not state its size, and so it is unpacked once to count."""
    if _opener_of(path) is None:
        return
    with open_unpacked(path) as stream:
        size = 0
        for block in iter(lambda: stream.read(2**20), b""):
            size += len(block)
            require_unpacked_size(path, size)
