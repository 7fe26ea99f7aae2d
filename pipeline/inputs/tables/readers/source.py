"""The contract of a source of rows: cells as they are stored in, typed frames by a schema out."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.inputs.tables.schema import FAULT, Schema, are_positions
from pipeline.inputs.tables.spelled_numbers import Readings, read_numbers
from pipeline.support.errors import InputError
from pipeline.support.text import MISSING, as_label, find_names, listed

# Some rows' numbers, and the cells of some columns by their place. A missing cell is NaN or the empty text.
Chunk = tuple[Any, dict[int, np.ndarray]]
UNNAMED = "unnamed column "
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


class ReadOptions(NamedTuple):
    """Each is worked out from the file unless given. `header_row` counts from 1; `array` names one in an NPZ file."""

    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    array: str | None = None


def require_few_columns(origin: object, count: int, limit: int = 250_000) -> None:
    if count > limit:
        raise InputError(f"{origin} has {count:,} columns, and the limit is {limit:,}")


def unpacking_limit(path: Path, size: int = 0) -> int:
    """The most bytes that a packed file may hold. A larger `size` is refused."""
    if size > (limit := max(2**28, 200 * path.stat().st_size)):
        raise InputError(f"{path} unpacks to more than its limit of {limit // 2**20:,} MiB; save it uncompressed")
    return limit


def labels(cells: np.ndarray, not_missing: Sequence[str] = ()) -> np.ndarray:
    texts = list(map(str, cells))
    spelled = {text: as_label(text) for text in set(texts)}
    kept = {text: label for text, label in spelled.items() if label in not_missing or label.lower() not in MISSING}
    return np.array([kept.get(text, "") for text in texts], object)


class RowSource(ABC):
    """`remarks` tell what the reading assumed or left out. `marks` are the decimal marks that columns have shown.

    If it `flags_bad_cells`, a cell that is no finite number is read as missing, and named in the column `FAULT`.
    """

    delimiter = ""

    def __init__(self, origin: object, names: Sequence[str], options: ReadOptions) -> None:
        require_few_columns(origin, len(names))
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{origin} names more than one column {listed(twice)}; rename them")
        self.origin, self.names, self.rows_at_once = origin, list(names), max(256, 2**17 // max(1, len(names)))
        self.given_mark, self.is_scanned = options.decimal and ".,"[options.decimal == "comma"], False
        self.flags_bad_cells = False
        self.faults: dict[int, str] = {}
        self.remarks: dict[str, str] = {}
        self.marks: dict[int, str] = {}

    @property
    def note(self) -> str:
        return f"{Path(str(self.origin)).name}: {'; '.join(self.remarks.values())}."

    @abstractmethod
    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]: ...

    def locate(self, wanted: Sequence[str]) -> list[int]:
        places = find_names(wanted, self.names)
        if absent := [name for name, place in zip(wanted, places, strict=True) if place is None]:
            raise InputError(f"{self.origin} has no column {listed(absent)}; it has {listed(self.names, 20)}")
        return [place for place in places if place is not None]

    def places(self, schema: Schema) -> list[int]:
        if are_positions(self.names) and are_positions(schema.columns) and self.names != schema.columns:
            raise InputError(f"{self.origin} has {len(self.names)} features, but training had {len(schema.columns)}")
        return self.locate(schema.names)

    def holds_codes(self, place: int, is_whole: bool) -> bool:
        """Whether the column's type marks it as categories. In a file, only its cells and its name can."""
        return False

    def spelled_like_missing(self, place: int) -> list[str]:
        """The column's categories that its type shows to be no missing cells, as NA may be."""
        return []

    def refuse_stray_cell(self, error: InputError, has_few_values: bool) -> None:
        raise error

    def complaint(self, row: Any, place: int, cell: Any, fault: str) -> InputError:
        return InputError(f"{self.origin}, row {row}, column {self.names[place]!r}: {str(cell)[:80]!r} {fault}")

    def readings(self, cells: np.ndarray, place: int) -> Readings:
        if (readings := read_numbers(cells)).mark:
            self.marks.setdefault(place, readings.mark)
        return readings

    def _mark_of_doubtful(self, cell: str, place: int, schema: Schema) -> str | None:
        """For a cell such as 2.851: as the column's other cells say, or else the other columns, or else training."""
        for _, columns in () if self.is_scanned else self.chunks(self.locate(list(schema.units))):
            for other, cells in columns.items():
                self.readings(cells, other)
        self.is_scanned, shown, usual = True, set(self.marks.values()), ".,"[self.delimiter == ";"]
        if shown:
            return self.marks.get(place) or (shown.pop() if len(shown) == 1 else None)
        if schema.mark and (schema.mark in (*cell, usual) or self.delimiter in ("", schema.delimiter)):
            return schema.mark
        return usual if usual in cell and not schema.mark else None

    def _numbers(self, rows: Any, cells: np.ndarray, place: int, unit: str, schema: Schema) -> np.ndarray:
        readings = self.readings(cells, place)
        if not (mark := self.given_mark or self.marks.get(place)) and len(doubtful := readings.doubtful):
            if not (mark := self._mark_of_doubtful(str(cells[doubtful[0]]), place, schema)):
                fault = "may have decimals or thousands. Set the option decimal to point or comma."
                raise self.complaint(rows[doubtful[0]], place, cells[doubtful[0]], fault)
            self.marks[place] = mark
        if mark == ",":
            self.remarks["mark"] = "read commas as decimal marks"
        if (faulty := np.isinf(values := readings.in_unit(unit, mark or ".", self.names[place]))).any():
            form = f"with a decimal {'comma' if mark == ',' else 'point'}" + f", in {unit}" * (unit[:1] not in "<")
            self._report(rows, cells, np.flatnonzero(faulty), place, f"is not a finite number {form}")
        return np.where(faulty, np.nan, values)

    def _report(self, rows: Any, cells: np.ndarray, faulty: Sequence[int] | np.ndarray, place: int, fault: str) -> None:
        if not self.flags_bad_cells:
            advice = "Mend or empty the cell, or set the option bad_cells to flag."
            raise self.complaint(rows[faulty[0]], place, cells[faulty[0]], f"{fault}, as this column needs. {advice}")
        for at in faulty:
            self.faults.setdefault(int(at), f"{self.names[place]} = {str(cells[at])[:80]!r} {fault}")

    def _vector(self, rows: Any, cells: np.ndarray, at: int, place: int, length: int) -> np.ndarray:
        if np.ndim(cell := cells[at]) == 0 and str(cell).lower() in MISSING:
            return np.full(length, np.nan)
        with suppress(TypeError, ValueError):
            values = np.array(re.findall(r"[^][\s,]+", cell) if isinstance(cell, str) else cell, float)
            if values.shape == (length,) and not np.isinf(values).any():
                return values
        self._report(rows, cells, [at], place, f"is not a vector of {length} finite numbers")
        return np.full(length, np.nan)

    def frames(self, schema: Schema, keep: Sequence[str] = ()) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Floats and labels under the schema's names, indexed by row, and the columns `keep` as they are stored."""
        places = dict(zip(schema.names, self.places(schema), strict=True))
        kept = dict(zip(keep, self.locate(keep), strict=True))
        sums, last = 0, None
        for rows, cells in self.chunks(sorted({0, *places.values(), *kept.values()})):
            columns, self.faults = {}, {}
            for name, place in places.items():
                if name in schema.units:
                    columns[name] = self._numbers(rows, cells[place], place, schema.units[name], schema)
                elif length := schema.vectors.get(name):
                    vectors = [self._vector(rows, cells[place], at, place, length) for at in range(len(rows))]
                    columns |= dict(zip(schema.features(name), np.transpose(vectors), strict=True))
                else:
                    columns[name] = labels(cells[place], schema.not_missing)
            if self.flags_bad_cells:
                columns[FAULT] = np.array([self.faults.get(at, "") for at in range(len(rows))], object)
            sums += np.array([np.nansum(columns[name]) for name in schema.units])
            last = rows[-1], [column[-1] for column in cells.values()], [columns[name][-1] for name in schema.units]
            yield pd.DataFrame(columns, rows), pd.DataFrame({name: cells[place] for name, place in kept.items()}, rows)
        word = last and isinstance(self.origin, Path) and next(filter(_TOTAL.fullmatch, map(str, last[1])), "")
        if last and word and (np.isclose(sums, 2 * np.array(last[2]), rtol=1e-4, atol=0) & (sums != 0)).any():
            raise InputError(f"{self.origin}, row {last[0]} starts with {word!r} and sums the others; delete it")

    def read(self, schema: Schema) -> pd.DataFrame:
        if not (frames := [frame for frame, _ in self.frames(schema)]):
            raise InputError(f"{self.origin} has no rows")
        return pd.concat(frames)
