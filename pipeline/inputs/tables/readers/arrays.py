"""NumPy's NPY and NPZ files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.inputs.tables.readers.frame_rows import FrameRows
from pipeline.inputs.tables.readers.source import require_few_columns
from pipeline.support.errors import InputError
from pipeline.support.text import find_names, listed


def load_arrays(path: Path) -> Mapping[str, np.ndarray]:
    """An NPY file's one array has no name."""
    content = np.load(path, mmap_mode="r", allow_pickle=False)
    return {"": content} if isinstance(content, np.ndarray) else content


def pick_array(
    path: Path, arrays: Mapping[str, np.ndarray], name: str | None, *, takes_only_array: bool = False
) -> np.ndarray:
    """By default the one called x. With `takes_only_array`, a file's only array will do under any name."""
    names = list(arrays)
    if takes_only_array and len(names) == 1:
        return arrays[names[0]]
    name = name or "x"
    (place,) = find_names([name], names)
    if place is None:
        raise InputError(f"{path} has no array {name!r}; it holds {listed(names)}")
    return arrays[names[place]]


def array_rows(path: Path, name: str | None, as_table: bool) -> FrameRows:
    """Each input is flattened into a row. A table is an array of records, or an array for each column."""
    arrays = load_arrays(path)
    if as_table and name is None and len(arrays) > 1:
        columns = {column: list(cells) if cells.ndim > 1 else cells for column, cells in arrays.items()}
        return FrameRows(pd.DataFrame(columns), path)
    array = pick_array(path, arrays, name, takes_only_array=True)
    if array.dtype.names:
        return FrameRows(pd.DataFrame(array), path)
    if array.dtype.kind not in "biuf" or array.ndim == 0 or 0 in array.shape:
        raise InputError(f"{path} must hold numbers, one input a row, not {array.dtype} of shape {array.shape}")
    require_few_columns(path, array[0].size)
    flat = np.asarray(array, array.dtype.newbyteorder("=")).reshape(len(array), -1)
    return FrameRows(pd.DataFrame(flat, copy=False), path)
