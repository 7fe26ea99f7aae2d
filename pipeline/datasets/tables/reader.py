"""Read a table's columns as numbers or as text, a chunk of rows at a time."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.datasets.tables import numbers
from pipeline.datasets.tables.cells import Cells, ReadOptions, Row
from pipeline.datasets.tables.header import find_header
from pipeline.errors import InputError
from pipeline.text import as_label, find_names, listed, name_key

_CELLS_AT_ONCE = 2**17
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


@dataclass(frozen=True)
class Chunk:
    rows: Sequence[int]
    columns: Sequence[Sequence[str]]


class TableReader:
    """`wanted` are columns that the file should have. They help to find the sheet and the header."""

    def __init__(self, path: str | Path, options: ReadOptions, wanted: Sequence[str] = ()) -> None:
        self.path, self.options = Path(path).expanduser(), options
        self.file = Cells(self.path, options)
        self.header = find_header(self.file, options, wanted)
        self.names = self.header.names
        self._marks: dict[int, str] = {}
        self._skipped: Counter[str] = Counter()

    @property
    def notes(self) -> list[str]:
        """All that the last reading assumed or left out."""
        notes = [f"skipped {count} {what}(s)" for what, count in self._skipped.items() if count]
        if len(self.file.sheets) > 1:
            notes.append(f"read the sheet {self.header.sheet!r}")
        if self.file.encoding == "cp1252" and self.options.encoding is None:
            notes.append("not UTF-8, so read as Windows-1252")
        if "comma" in self._marks.values():
            notes.append("read commas as decimal marks")
        return [f"{self.path.name}: {'; '.join(notes)}."] if notes else []

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, row {row}, column {self.names[column]!r}"

    def locate(self, wanted: Sequence[str]) -> list[int]:
        places = find_names(wanted, self.names)
        if absent := [name for name, place in zip(wanted, places, strict=True) if place is None]:
            raise InputError(
                f"{self.path} has no column {listed(absent)}; row {self.header.row} names {listed(self.names, 20)}"
            )
        return [place for place in places if place is not None]

    def _records(self) -> Iterator[Row]:
        width, keys = len(self.names), list(map(name_key, self.header.cells))
        # A text row that stops early may have lost a cell anywhere. A sheet's cells keep their places.
        least = max(place for place, key in enumerate(keys, 1) if key) if self.file.format == "text" else 0
        self._skipped = Counter({"title row": self.header.above})
        last: Row = (0, [])
        for number, cells in self.file.rows(self.header.sheet):
            if number <= self.header.row:
                continue
            if not any(cells):
                self._skipped["empty row"] += 1
            elif cells == self.header.cells and not all(map(numbers.is_number, cells)):
                self._skipped["repeated header"] += 1
            elif len(cells) < least and cells[0].startswith("#"):
                self._skipped["comment line"] += 1
            elif len(cells) < least or any(cells[width:]):
                raise InputError(
                    f"{self.path}, row {number} has {len(cells)} cell(s), starting with {cells[0]!r}, but the header "
                    f"in row {self.header.row} has {width}. Mend or delete that row."
                )
            else:
                last = number, cells if len(cells) == width else (cells + [""] * width)[:width]
                yield last
        if _TOTAL.fullmatch(label := next(filter(None, last[1]), "")) and last[0] > self.header.row + 1:
            raise InputError(f"{self.path}, row {last[0]} starts with {label!r} and seems to sum the others; delete it")

    def chunks(self) -> Iterator[Chunk]:
        records = self._records()
        while batch := list(islice(records, max(256, _CELLS_AT_ONCE // len(self.names)))):
            rows, cells = zip(*batch, strict=True)
            yield Chunk(rows, list(zip(*cells, strict=True)))

    def learn_mark(self, column: int, text: str) -> None:
        if column not in self._marks and (mark := numbers.evident_mark(text)):
            self._marks[column] = mark

    def _mark(self, chunk: Chunk, column: int, text: str) -> str:
        """As the option says, or the column's own cells, or the other columns, or else the delimiter."""
        if known := self.options.decimal or self._marks.get(column):
            return known
        doubtful = re.search(r"^[+-]?\d+([.,])\d{3}%?$", text, re.MULTILINE)
        if doubtful is None:
            return "point"
        others, usual = set(self._marks.values()), "," if self.file.delimiter == ";" else "."
        if len(others) > 1 or (not others and doubtful[1] != usual):
            row = chunk.rows[text.count("\n", 0, doubtful.start())]
            raise InputError(
                f"{self.place(row, column)}: {doubtful[0]!r} may have decimals or thousands. "
                "Set the option decimal to point or comma."
            )
        return self._marks.setdefault(column, others.pop() if others else "comma" if usual == "," else "point")

    def _numbers(self, chunk: Chunk, column: int, text: str) -> np.ndarray:
        mark = self._mark(chunk, column, text)
        values, bad = numbers.parse(text, mark)
        if bad is not None:
            raise InputError(
                f"{self.place(chunk.rows[bad], column)}: {chunk.columns[column][bad]!r} is not a finite number "
                f"with a decimal {mark}, as this column needs. Mend or empty the cell."
            )
        return values

    def frames(self, numeric: dict[str, bool]) -> Iterator[tuple[pd.DataFrame, Chunk]]:
        """The columns that `numeric` names, under those names and indexed by row, beside the cells they came from."""
        places = dict(zip(numeric, self.locate(list(numeric)), strict=True))
        for chunk in self.chunks():
            texts = {name: numbers.undressed(chunk.columns[place]) for name, place in places.items() if numeric[name]}
            for name, text in texts.items():
                self.learn_mark(places[name], text)
            columns = {
                name: self._numbers(chunk, place, texts[name]) if numeric[name] else _labels(chunk.columns[place])
                for name, place in places.items()
            }
            yield pd.DataFrame(columns, index=list(chunk.rows)), chunk

    def read(self, numeric: dict[str, bool]) -> pd.DataFrame:
        frames = [frame for frame, _ in self.frames(numeric)]
        if not frames:
            raise InputError(f"{self.path} has no rows below its header")
        return pd.concat(frames)


def _labels(cells: Sequence[str]) -> np.ndarray:
    labels = {
        cell: "" if cell.lower() in numbers.MISSING else as_label(unicodedata.normalize("NFC", " ".join(cell.split())))
        for cell in set(cells)
    }
    return np.array([labels[cell] for cell in cells], dtype=object)
