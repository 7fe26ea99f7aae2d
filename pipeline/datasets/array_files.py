"""NPZ and NPY files of features, read without pickle and a chunk of rows at a time."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from pipeline.errors import InputError
from pipeline.memory import require_memory
from pipeline.text import find_names, listed

_VALUES_AT_ONCE = 2**20


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npz", ".npy")


def array_names(path: Path) -> list[str]:
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


@contextmanager
def _opened(path: Path, name: str | None) -> Iterator[IO[bytes]]:
    """Without a name: the file's only array, or the one called x."""
    names = array_names(path)
    place = 0 if name is None and len(names) == 1 else find_names([name or "x"], names)[0]
    if place is None and (names or name):
        raise InputError(f"{path} has no array {name or 'x'!r}; it holds {listed(names) or 'one without a name'}")
    try:
        with ExitStack() as stack:
            if place is None:
                yield stack.enter_context(path.open("rb"))
            else:
                yield stack.enter_context(stack.enter_context(zipfile.ZipFile(path)).open(f"{names[place]}.npy"))
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as plain NumPy arrays: {error}") from error


def read_targets(path: Path, name: str) -> pd.Series:
    with _opened(path, name) as file:
        values = npy.read_array(file, allow_pickle=False)
    if values.ndim == 0 or values.size != len(values):
        raise InputError(f"{path}: {name!r} must hold one target a row, not have shape {values.shape}")
    return pd.Series(values.ravel().astype(str) if values.dtype.kind == "S" else values.ravel(), name=name)


def feature_frames(path: Path, name: str | None, *, copies: int = 0) -> Iterator[pd.DataFrame]:
    """Each input is flattened into a row. Memory is checked for as many `copies` of the whole array."""
    with _opened(path, name) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if dtype.kind not in "biuf" or not shape or 0 in shape:
            raise InputError(f"{path} must hold numbers, one input a row, not {dtype} of shape {shape}")
        size = 8 * math.prod(shape) * max(copies, is_fortran)
        require_memory(size, f"reading {path}", "Use fewer rows or features.")
        width = math.prod(shape[1:])
        step = shape[0] if is_fortran else max(1, _VALUES_AT_ONCE // width)
        for start in range(0, shape[0], step):
            count = min(step, shape[0] - start)
            flat = np.frombuffer(file.read(count * width * dtype.itemsize), dtype)
            block = flat.reshape((count, *shape[1:]), order="F" if is_fortran else "C").reshape(count, width)
            if len(infinite := np.argwhere(np.isinf(block))):
                raise InputError(f"{path}: the value at index [{start + infinite[0, 0]}, {infinite[0, 1]}] is infinite")
            yield pd.DataFrame(block.astype(float), range(start, start + count), list(map(str, range(width))))
