"""What each column of the training rows holds: numbers of some unit, text, dates or vectors."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.inputs.tables.readers.source import RowSource
from pipeline.inputs.tables.spelled_numbers import FLAG, TEXT, is_currency, is_kind
from pipeline.support.errors import InputError
from pipeline.support.memory import require_memory

_DATE = "<date>"
_VECTOR = "<vector>"

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_FORMS = [
    r"\d{4}(?P<iso>[-/.])\d\d?(?P=iso)\d\d?",  # 2024-03-31
    r"\d\d?(?P<local>[-/.])\d\d?(?P=local)(\d\d|\d{4})",  # 31.03.2024
    rf"\d\d?\.?[ -]{_MONTH}[ -]\d{{2,4}}",  # 31 Mar 2024
    rf"{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}",  # March 31st, 2024
    r"\d{4}-\d\d",  # 2024-03
    r"\d\d?:\d\d(:[\d.]+)?",  # 12:30
]
# A weekday may come before it, and a time after it.
_DATE_TEXT = re.compile(rf"([a-z]+,? )?({'|'.join(_DATE_FORMS)})([t ,].*)?", re.IGNORECASE)
# The table itself, its splits, and their encoded forms.
_COPIES_IN_MEMORY = 5
_MOST_LEVELS = 20


def _kind_of_text(cell: Any) -> str:
    if isinstance(cell, np.ndarray | list | tuple) and len(cell) and np.asarray(cell[0]).dtype.kind in "iuf":
        return _VECTOR
    return _DATE if _DATE_TEXT.fullmatch(str(cell)[:100]) else TEXT


class Survey:
    """Of the cells of one column that are not missing: their `rows`, `cells` and `units`, and the finite `values`.

    Text, dates and vectors count as units, and `unit` is the commonest.
    """

    def __init__(self, source: RowSource, rows: np.ndarray, cells: np.ndarray, place: int) -> None:
        self.place = place
        if cells.dtype.kind in "mM":
            is_present = ~np.isnat(cells)
            units = np.full(len(cells), _DATE)
            self.values = np.zeros(0)
        else:
            readings = source.readings(cells, place)
            values = readings.values[source.given_mark or readings.mark or "."]
            is_present = ~np.isnan(values)
            units = readings.units
            if cells.dtype.kind == "b":
                units[:] = FLAG
            is_text = units == TEXT
            units[is_text] = [_kind_of_text(cell) for cell in cells[is_text]]
            self.values = values[np.isfinite(values)]
        self.rows = rows[is_present]
        self.cells = cells[is_present]
        self.units = units[is_present]

        counts = Counter(self.units)
        # One currency may be left out of some cells.
        if len(counts) == 2 and "" in counts and is_currency(max(counts)):
            del counts[""]
        self.unit = counts.most_common(1)[0][0] if counts else ""
        self.is_mixed = len(counts) > 1
        self.is_whole = bool((self.values % 1 == 0).all())
        self.vector_length = len(self.cells[self.units == _VECTOR][0]) if self.unit == _VECTOR else 0

    @property
    def holds_dates(self) -> bool:
        return self.unit == _DATE

    @property
    def has_few_values(self) -> bool:
        return len(np.unique(self.values)) <= _MOST_LEVELS

    def stray_cell(self) -> tuple[int, str] | None:
        """Where most cells are numbers of one unit: the index of the first that is not, and what is wrong with it."""
        is_stray = self.units != self.unit
        if not self.is_mixed or is_kind(self.unit) or 2 * is_stray.sum() >= len(is_stray):
            return None
        # A few values with units, such as 1 year and 2 years, are named levels.
        if self.unit and self.has_few_values:
            return None
        first = int(is_stray.argmax())
        stray_unit = self.units[first]
        if self.unit and not is_kind(stray_unit):
            return first, f"is in {stray_unit or 'no unit'}, but most of the column is in {self.unit}. Convert it"
        return first, "is text among numbers. Mend or empty it"

    def number_unit(self) -> str | None:
        """None for categories, and FLAG for 0 and 1."""
        # Digits too many for a float are a code.
        is_long_code = (np.abs(self.values) > 2**53).any() and all(str(cell).isdigit() for cell in self.cells)
        if self.is_mixed or is_long_code or is_kind(self.unit):
            return None
        if not self.unit and np.isin(self.values, (0, 1)).all():
            return FLAG
        return self.unit


def require_room(source: RowSource, rows: int) -> None:
    size = _COPIES_IN_MEMORY * 8 * rows * len(source.names)
    require_memory(size, f"reading {source.origin}", "Use fewer rows or columns.")


def surveys(source: RowSource) -> Iterator[Survey]:
    """One for each column. The cells are held in memory meanwhile."""
    chunks = []
    for chunk in source.chunks(range(len(source.names))):
        chunks.append(chunk)
        require_room(source, len(chunks) * len(chunk.rows))
    if not chunks:
        raise InputError(f"{source.origin} has no rows")
    rows = np.concatenate([chunk.rows for chunk in chunks])
    for place in range(len(source.names)):
        parts = [chunk.columns.pop(place) for chunk in chunks]
        have_one_type = len({part.dtype for part in parts}) == 1
        yield Survey(source, rows, np.concatenate(parts, dtype=None if have_one_type else object), place)
