"""Sources whose cells have types and whose header is known: frames, arrays and Parquet."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from pipeline.inputs.tables.readers.source import Chunk, ReadOptions, RowSource, require_few_columns, unpacking_limit
from pipeline.inputs.tables.schema import Schema
from pipeline.support.errors import InputError
from pipeline.support.text import find_names, listed


def _cells(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None).to_numpy()
    # Whole numbers with gaps stay whole as objects: floats would round long codes.
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind != "O"
    return column.to_numpy() if is_plain else column.astype(object).to_numpy(na_value="")


def _has_infinity(frame: pd.DataFrame) -> bool:
    """Block by block, as the frame may map a file that is larger than the memory."""
    size = max(1, 2**20 // frame.shape[1])
    return any(np.isinf(frame.iloc[at : at + size].to_numpy(float)).any() for at in range(0, len(frame), size))


class FrameRows(RowSource):
    def __init__(self, frame: pd.DataFrame, origin: object = "X") -> None:
        super().__init__(origin, list(map(str, frame.columns.tolist())), ReadOptions())
        self.frame = frame

    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        for start in range(0, len(self.frame), size := 8 * self.rows_at_once):
            block = self.frame.iloc[start : start + size].iloc[:, list(places)]
            yield block.index, {place: _cells(column) for place, (_, column) in zip(places, block.items(), strict=True)}

    def frames(self, schema: Schema, keep: Sequence[str] = ()) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Typed numbers need no reading, and so no loop over their columns."""
        frame = self.frame if self.names == schema.names else self.frame.iloc[:, self.places(schema)]
        are_typed = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(frame.dtypes.tolist()))
        if keep or not are_typed or len(schema.units) < len(schema.names) or _has_infinity(frame):
            yield from super().frames(schema, keep)
            return
        for start in range(0, len(frame), size := 8 * self.rows_at_once):
            block = frame.iloc[start : start + size]
            numbers = pd.DataFrame(block.to_numpy(float), block.index, schema.index, copy=False)
            yield numbers, pd.DataFrame(index=block.index)


def load_arrays(path: Path) -> Mapping[str, np.ndarray]:
    """An NPY file's one array has no name."""
    content = np.load(path, mmap_mode="r", allow_pickle=False)
    return {"": content} if isinstance(content, np.ndarray) else content


def pick_array(path: Path, arrays: Mapping[str, np.ndarray], name: str | None, is_optional: bool = False) -> np.ndarray:
    """By default the one called x. The only array stands in, if the name `is_optional`."""
    if (place := 0 if len(arrays) == 1 and is_optional else find_names([name or "x"], list(arrays))[0]) is None:
        raise InputError(f"{path} has no array {name or 'x'!r}; it holds {listed(list(arrays))}")
    return arrays[list(arrays)[place]]


def array_rows(path: Path, name: str | None, as_table: bool) -> RowSource:
    """Each input is flattened into a row. A table is an array of records, or an array for each column."""
    arrays = load_arrays(path)
    if as_table and name is None and len(arrays) > 1:
        return FrameRows(pd.DataFrame({key: list(a) if a.ndim > 1 else a for key, a in arrays.items()}), path)
    if (array := pick_array(path, arrays, name, is_optional=True)).dtype.names:
        return FrameRows(pd.DataFrame(array), path)
    if array.dtype.kind not in "biuf" or array.ndim == 0 or 0 in array.shape:
        raise InputError(f"{path} must hold numbers, one input a row, not {array.dtype} of shape {array.shape}")
    require_few_columns(path, array[0].size)
    flat = np.asarray(array, array.dtype.newbyteorder("=")).reshape(len(array), -1)
    return FrameRows(pd.DataFrame(flat, copy=False), path)


class ParquetRows(RowSource):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.file = pq.ParquetFile(path, buffer_size=2**16)
        super().__init__(path, self.file.schema_arrow.names, options)
        groups = [self.file.metadata.row_group(index) for index in range(self.file.num_row_groups)]
        # Runs of one value pack into nothing, so each value counts as a byte too.
        values = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
        unpacking_limit(path, values + sum(group.total_byte_size for group in groups))

    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        names, start = [self.names[place] for place in places], 1
        for batch in self.file.iter_batches(4096, columns=names):
            columns = (batch[name].to_pandas(integer_object_nulls=True, date_as_object=False) for name in names)
            yield range(start, start := start + len(batch)), dict(zip(places, map(_cells, columns), strict=True))
