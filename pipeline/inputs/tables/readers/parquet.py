"""Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow.parquet as pq

from pipeline.inputs.compression import require_unpacked_size
from pipeline.inputs.tables.readers.frame_rows import cells_of
from pipeline.inputs.tables.readers.source import Chunk, ReadOptions, RowSource

_ROWS_AT_ONCE = 4096


def _unpacked_size(metadata: pq.FileMetaData) -> int:
    size = 0
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        # Runs of one value pack into nothing, so each value counts as a byte too.
        values = sum(group.column(place).num_values for place in range(group.num_columns))
        size += group.total_byte_size + values
    return size


class ParquetRows(RowSource):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._file = pq.ParquetFile(path, buffer_size=2**16)
        super().__init__(path, self._file.schema_arrow.names, options)
        require_unpacked_size(path, _unpacked_size(self._file.metadata))

    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        first_row = 1
        for batch in self._file.iter_batches(_ROWS_AT_ONCE, columns=[self.names[place] for place in places]):
            columns = {}
            for place in places:
                column = batch[self.names[place]].to_pandas(integer_object_nulls=True, date_as_object=False)
                columns[place] = cells_of(column)
            yield Chunk(range(first_row, first_row + len(batch)), columns)
            first_row += len(batch)
