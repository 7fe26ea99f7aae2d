"""A grid of cells with a header somewhere in it, as delimited text and workbooks are."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.inputs.tables.readers.header import Row, Sheets, filled, find_header, is_empty, rows_of_units
from pipeline.inputs.tables.readers.source import UNNAMED, Chunk, ReadOptions, RowSource
from pipeline.support.errors import InputError
from pipeline.support.text import listed

_ROWS_TO_TELL_UNITS = 50
_LETTER = re.compile(r"[^\W\d]")


class GridRows(RowSource):
    """Rows have the numbers that a spreadsheet shows: from 1, with the header and all that is skipped."""

    def __init__(self, path: Path, sheets: Sheets, options: ReadOptions, wanted: Sequence[str]) -> None:
        sheet, self.header = find_header(path, sheets, options, wanted)
        names = [str(cell) or f"{UNNAMED}{place}" for place, cell in enumerate(self.header.cells, 1)]
        super().__init__(path, names, options)
        if len(sheets) > 1:
            self.remarks["sheet"] = f"read the sheet {sheet!r}"
        self._all_rows = sheets[sheet]
        self._rows_of_units = rows_of_units(self.first_rows(_ROWS_TO_TELL_UNITS))
        self._named_width = filled(self.header.cells)[-1] + 1
        # A row of text that stops early may have lost a cell anywhere. A sheet's cells keep their places.
        self._least_width = self._named_width if self.delimiter else 0

    def first_rows(self, count: int) -> list[Row]:
        """Of those below the header that are not empty."""
        below = (row for row in self._all_rows() if row.number > self.header.number and not is_empty(row.cells))
        return list(islice(below, count))

    def _reason_to_skip(self, number: int, cells: list[Any]) -> str | None:
        if is_empty(cells):
            return "empty"
        if number < self.header.number:
            return "title"
        if cells == self.header.cells and any(_LETTER.search(str(cell)) for cell in cells):
            return "repeated header"
        if len(cells) < self._least_width and cells[0].startswith("#"):
            return "comment"
        if number in self._rows_of_units:
            return "unit"
        return None

    def _as_wide_as_header(self, number: int, cells: list[Any]) -> list[Any]:
        width = len(self.names)
        if len(cells) == width:
            return cells
        if len(cells) < self._least_width or filled(cells[width:]):
            raise InputError(
                f"{self.origin}, row {number} has {len(cells)} cell(s), starting with {str(cells[0])[:80]!r}, but "
                f"the header in row {self.header.number} has {width}. Mend that row; do commas split numbers?"
            )
        return cells[:width] + [""] * (width - len(cells))

    def _data_rows(self) -> Iterator[tuple[int, list[Any]]]:
        skipped = defaultdict(list)
        for number, cells in self._all_rows():
            if number == self.header.number:
                continue
            reason = self._reason_to_skip(number, cells)
            if reason:
                skipped[reason].append(number)
            else:
                yield number, self._as_wide_as_header(number, cells)
        for reason, numbers in skipped.items():
            self.remarks[reason] = f"skipped {len(numbers)} {reason} row(s): {listed(numbers)}"

    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        rows = self._data_rows()
        for batch in iter(lambda: dict(islice(rows, self.rows_at_once)), {}):
            columns = np.array(list(batch.values()), object).T[list(places)]
            yield Chunk(list(batch), dict(zip(places, columns, strict=True)))
