"""The contract of a source of rows: cells as they are stored in, typed frames by a schema out."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.inputs.tables.cells import read_labels, read_vector
from pipeline.inputs.tables.schema import FAULT, Schema, are_positions
from pipeline.inputs.tables.spelled_numbers import Readings, is_measure, read_numbers
from pipeline.support.errors import InputError
from pipeline.support.text import find_names, listed

UNNAMED = "unnamed column "

_MOST_COLUMNS = 250_000
_CELLS_AT_ONCE = 2**17
_MARKS = {"point": ".", "comma": ","}
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


class ReadOptions(NamedTuple):
    """Each is worked out from the file unless given. `header_row` counts from 1; `array` names one in an NPZ file."""

    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    array: str | None = None


class Chunk(NamedTuple):
    """The numbers of some rows, and the cells of some columns by their place. A missing cell is NaN or empty text."""

    rows: Any
    columns: dict[int, np.ndarray]


def require_few_columns(origin: object, count: int) -> None:
    if count > _MOST_COLUMNS:
        raise InputError(f"{origin} has {count:,} columns, and the limit is {_MOST_COLUMNS:,}")


class RowSource(ABC):
    """A subclass gives its cells in `chunks`. `frames` and `read` type them.

    `origin` names the source in messages, and `remarks` tell what the reading assumed or left out.
    If it `flags_bad_cells`, a cell that is no finite number is read as missing, and named in the column `FAULT`.
    """

    delimiter = ""

    def __init__(self, origin: object, names: Sequence[str], options: ReadOptions) -> None:
        require_few_columns(origin, len(names))
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if repeated:
            raise InputError(f"{origin} names more than one column {listed(repeated)}; rename them")
        self.origin = origin
        self.names = list(names)
        self.rows_at_once = max(256, _CELLS_AT_ONCE // max(1, len(names)))
        self.flags_bad_cells = False
        self.remarks: dict[str, str] = {}
        self.given_mark = _MARKS[options.decimal] if options.decimal else None
        # The decimal marks that columns have shown so far, by their places.
        self._shown_marks: dict[int, str] = {}
        self._has_sought_marks = False
        # What is wrong with rows of the current chunk, by their index in it.
        self._faults: dict[int, str] = {}

    @abstractmethod
    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        """All rows from the first, with the columns at these `places`."""

    def holds_codes(self, place: int, is_whole: bool) -> bool:
        """Whether the column's type marks it as categories. In a file, only its cells and its name can."""
        return False

    def spelled_like_missing(self, place: int) -> list[str]:
        """The column's categories that its type shows to be no missing cells, as NA may be."""
        return []

    @property
    def note(self) -> str:
        return f"{Path(str(self.origin)).name}: {'; '.join(self.remarks.values())}."

    @property
    def decimal_mark(self) -> str | None:
        """The given one, or the only one that the columns have shown."""
        shown = set(self._shown_marks.values())
        if self.given_mark:
            return self.given_mark
        return shown.pop() if len(shown) == 1 else None

    def locate(self, wanted: Sequence[str]) -> list[int]:
        """The places of columns, whose names may be in another case or spacing."""
        if wanted and not self.names:
            raise InputError(f"{self.origin} is empty")
        places = find_names(wanted, self.names)
        absent = [name for name, place in zip(wanted, places, strict=True) if place is None]
        if absent:
            raise InputError(f"{self.origin} has no column {listed(absent)}; it has {listed(self.names, 20)}")
        return [place for place in places if place is not None]

    def places(self, schema: Schema) -> list[int]:
        if are_positions(self.names) and are_positions(schema.columns) and self.names != schema.columns:
            raise InputError(f"{self.origin} has {len(self.names)} features, but training had {len(schema.columns)}")
        return self.locate(schema.names)

    def cell_error(self, row: Any, place: int, cell: Any, fault: str) -> InputError:
        return InputError(f"{self.origin}, row {row}, column {self.names[place]!r}: {str(cell)[:80]!r} {fault}")

    def readings(self, cells: np.ndarray, place: int) -> Readings:
        """The cells as numbers. The source remembers the decimal mark that they show."""
        readings = read_numbers(cells)
        if readings.mark:
            self._shown_marks.setdefault(place, readings.mark)
        return readings

    def _seek_marks(self, schema: Schema) -> None:
        """A pass over all numbers, since the one cell that shows the mark may come last."""
        if self._has_sought_marks:
            return
        for chunk in self.chunks(self.locate(list(schema.units))):
            for place, cells in chunk.columns.items():
                self.readings(cells, place)
        self._has_sought_marks = True

    def _mark_of_doubtful(self, cell: str, place: int, schema: Schema) -> str | None:
        """For a cell such as 2.851: as the column's other cells say, or else the other columns, or else training."""
        self._seek_marks(schema)
        if self._shown_marks:
            return self._shown_marks.get(place, self.decimal_mark)
        usual_mark = "," if self.delimiter == ";" else "."
        if not schema.mark:
            return usual_mark if usual_mark in cell else None
        is_saved_as_in_training = self.delimiter in ("", schema.delimiter)
        if schema.mark in cell or schema.mark == usual_mark or is_saved_as_in_training:
            return schema.mark
        return None

    def _mark_for(self, chunk: Chunk, place: int, readings: Readings, schema: Schema) -> str:
        mark = self.given_mark or self._shown_marks.get(place)
        if mark:
            return mark
        doubtful = readings.doubtful
        if len(doubtful) == 0:
            return "."
        cell = chunk.columns[place][doubtful[0]]
        mark = self._mark_of_doubtful(str(cell), place, schema)
        if mark is None:
            fault = "may have decimals or thousands. Set the option decimal to point or comma."
            raise self.cell_error(chunk.rows[doubtful[0]], place, cell, fault)
        self._shown_marks[place] = mark
        return mark

    def _report_bad_cells(self, chunk: Chunk, place: int, indices: Sequence[int], fault: str) -> None:
        cells = chunk.columns[place]
        if not self.flags_bad_cells:
            advice = "Mend or empty the cell, or set the option bad_cells to flag."
            first = indices[0]
            raise self.cell_error(chunk.rows[first], place, cells[first], f"{fault}, as this column needs. {advice}")
        for index in indices:
            self._faults.setdefault(index, f"{self.names[place]} = {str(cells[index])[:80]!r} {fault}")

    def _numbers(self, chunk: Chunk, place: int, unit: str, schema: Schema) -> np.ndarray:
        readings = self.readings(chunk.columns[place], place)
        mark = self._mark_for(chunk, place, readings, schema)
        if mark == ",":
            self.remarks["mark"] = "read commas as decimal marks"
        values = readings.in_unit(unit, mark, self.names[place])
        is_bad = np.isinf(values)
        if is_bad.any():
            fault = f"is not a finite number with a decimal {'comma' if mark == ',' else 'point'}"
            if is_measure(unit):
                fault += f", in {unit}"
            self._report_bad_cells(chunk, place, np.flatnonzero(is_bad).tolist(), fault)
        return np.where(is_bad, np.nan, values)

    def _vectors(self, chunk: Chunk, place: int, length: int) -> np.ndarray:
        """One a row."""
        vectors = np.full((len(chunk.rows), length), np.nan)
        for index, cell in enumerate(chunk.columns[place]):
            vector = read_vector(cell, length)
            if vector is None:
                self._report_bad_cells(chunk, place, [index], f"is not a vector of {length} finite numbers")
            else:
                vectors[index] = vector
        return vectors

    def _typed_columns(self, chunk: Chunk, places: dict[str, int], schema: Schema) -> dict[str, np.ndarray]:
        columns = {}
        self._faults = {}
        for name, place in places.items():
            if name in schema.units:
                columns[name] = self._numbers(chunk, place, schema.units[name], schema)
            elif name in schema.vectors:
                vectors = self._vectors(chunk, place, schema.vectors[name])
                columns.update(zip(schema.features(name), vectors.T, strict=True))
            else:
                columns[name] = read_labels(chunk.columns[place], schema.not_missing)
        if self.flags_bad_cells:
            columns[FAULT] = np.array([self._faults.get(index, "") for index in range(len(chunk.rows))], object)
        return columns

    def _refuse_total(self, last_chunk: Chunk, last_numbers: np.ndarray, sums: np.ndarray) -> None:
        """A file may end in a row that sums the others. `sums` are over all rows, and so twice its numbers."""
        last_cells = [str(cells[-1]) for cells in last_chunk.columns.values()]
        word = next(filter(_TOTAL.fullmatch, last_cells), None)
        if word and (np.isclose(sums, 2 * last_numbers, rtol=1e-4, atol=0) & (sums != 0)).any():
            row = last_chunk.rows[-1]
            raise InputError(f"{self.origin}, row {row} starts with {word!r} and sums the others; delete it")

    def frames(self, schema: Schema, keep: Sequence[str] = ()) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Floats and labels under the schema's names, indexed by row, and the columns `keep` as they are stored."""
        places = dict(zip(schema.names, self.places(schema), strict=True))
        kept_places = dict(zip(keep, self.locate(keep), strict=True))
        sums = np.zeros(len(schema.units))
        chunk = None
        # The first column is where a row of totals would say so.
        for chunk in self.chunks(sorted({0, *places.values(), *kept_places.values()})):
            columns = self._typed_columns(chunk, places, schema)
            sums += [np.nansum(columns[name]) for name in schema.units]
            kept = {name: chunk.columns[place] for name, place in kept_places.items()}
            yield pd.DataFrame(columns, chunk.rows), pd.DataFrame(kept, chunk.rows)
        if chunk is not None and isinstance(self.origin, Path):
            self._refuse_total(chunk, np.array([columns[name][-1] for name in schema.units]), sums)

    def read(self, schema: Schema) -> pd.DataFrame:
        """All rows in one frame."""
        frames = [frame for frame, _ in self.frames(schema)]
        if not frames:
            raise InputError(f"{self.origin} has no rows")
        return pd.concat(frames)
