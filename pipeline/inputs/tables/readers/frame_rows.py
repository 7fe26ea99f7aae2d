"""A data frame as a source of rows. Its cells have types, and its header is known."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pipeline.inputs.tables.readers.source import Chunk, ReadOptions, RowSource
from pipeline.inputs.tables.schema import Schema


def cells_of(column: pd.Series) -> np.ndarray:
    """As a `Chunk` holds them."""
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None).to_numpy()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy()
    # Whole numbers with gaps stay whole as objects: floats would round long codes.
    return column.astype(object).to_numpy(na_value="")


def _blocks(frame: pd.DataFrame, rows: int) -> Iterator[pd.DataFrame]:
    for start in range(0, len(frame), rows):
        yield frame.iloc[start : start + rows]


def _holds_plain_numbers(frame: pd.DataFrame) -> bool:
    """Whether all are typed as numbers, and none is infinite."""
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(frame.dtypes.tolist())):
        return False
    # Block by block, as the frame may map a file that is larger than the memory.
    blocks = _blocks(frame, max(1, 2**20 // frame.shape[1]))
    return not any(np.isinf(block.to_numpy(float)).any() for block in blocks)


class FrameRows(RowSource):
    def __init__(self, frame: pd.DataFrame, origin: object = "X") -> None:
        super().__init__(origin, list(map(str, frame.columns.tolist())), ReadOptions())
        self.frame = frame
        # Typed cells take far less memory than cells of text.
        self.rows_at_once *= 8

    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        for block in _blocks(self.frame, self.rows_at_once):
            columns = [cells_of(column) for _, column in block.iloc[:, list(places)].items()]
            yield Chunk(block.index, dict(zip(places, columns, strict=True)))

    def frames(self, schema: Schema, keep: Sequence[str] = ()) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Typed numbers need no reading, and so no loop over their columns."""
        frame = self.frame if self.names == schema.names else self.frame.iloc[:, self.places(schema)]
        wants_only_numbers = not keep and len(schema.units) >= len(schema.names)
        if not (wants_only_numbers and _holds_plain_numbers(frame)):
            yield from super().frames(schema, keep)
            return
        for block in _blocks(frame, self.rows_at_once):
            numbers = pd.DataFrame(block.to_numpy(float), block.index, schema.index, copy=False)
            yield numbers, pd.DataFrame(index=block.index)
