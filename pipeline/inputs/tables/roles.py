"""Decide which columns of training rows are numbers, categories or vectors, and which are no features."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pipeline.inputs.tables.readers.source import UNNAMED, RowSource
from pipeline.inputs.tables.spelled_numbers import FLAG, TEXT, is_currency
from pipeline.support.errors import InputError
from pipeline.support.memory import require_memory
from pipeline.support.text import name_key

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"([a-z]+,? )?(\d{{4}}([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4(\d\d|\d{{4}})|\d\d?\.?[ -]{_MONTH}[ -]\d{{2,4}}"
    rf"|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}|\d{{4}}-\d\d|\d\d?:\d\d(:[\d.]+)?)([t ,].*)?",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"\b(date|datetime|timestamp)$|^date\b")
_IDENTIFIER_NAME = re.compile(r"\b(id|uuid|guid)$|^(id|unnamed|index level)\b|^(index|row|no\.?|nr\.?|#)$")
_SUBJECT_NAME = re.compile(
    r"(subject|patient|participant|person|user|customer|site|hospital|machine|device|batch|session)"
    r"( n[or]\.?| number)?$"
)
_DATES, _VECTORS = "<date>", "<vector>"
# The table itself, its splits, and their encoded forms.
_COPIES = 5
_MOST_LEVELS = 20
DATES, IDENTIFIERS = "dates", "identifiers or free text"


def _unit_of_text(cell: Any) -> str:
    if isinstance(cell, np.ndarray | list | tuple) and len(cell) and np.asarray(cell[0]).dtype.kind in "iuf":
        return _VECTORS
    return _DATES if _DATE.fullmatch(str(cell)[:100]) else TEXT


class Survey:
    """What a whole column holds. Text, dates and vectors count as units, and `unit` is the commonest."""

    def __init__(self, source: RowSource, rows: Any, cells: np.ndarray, place: int) -> None:
        self.source, self.place, self.values = source, place, np.zeros(0)
        if cells.dtype.kind in "mM":
            present, self.units = ~np.isnat(cells), np.full(len(cells), _DATES)
        else:
            readings = source.readings(cells, place)
            values, self.units = readings.values[source.given_mark or readings.mark or "."], readings.units
            self.units[:] = FLAG if cells.dtype.kind == "b" else self.units
            self.units[self.units == TEXT] = list(map(_unit_of_text, cells[self.units == TEXT]))
            present, self.values = ~np.isnan(values), values[np.isfinite(values)]
        self.rows, self.cells, self.units = np.asarray(rows)[present], cells[present], self.units[present]
        counts = Counter(self.units)
        # One currency may be left out of some cells.
        if len(counts) == 2 and "" in counts and is_currency(max(counts)):
            counts.pop("")
        self.unit, self.is_mixed = counts.most_common(1)[0][0] if counts else "", len(counts) > 1
        self.is_whole = bool((self.values % 1 == 0).all())
        self.vector_length = len(self.cells[(self.units == _VECTORS).argmax()]) if self.unit == _VECTORS else 0

    def stray_cell(self) -> tuple[int, str] | None:
        """Where most cells are numbers of one unit: the place of the first that is not, and what is wrong with it."""
        is_stray = self.units != self.unit
        if not self.is_mixed or self.unit.startswith("<") or 2 * is_stray.sum() >= len(is_stray):
            return None
        # A few values with units, such as 1 year and 2 years, are named levels.
        if self.unit and self.has_few_values:
            return None
        other = self.units[first := int(is_stray.argmax())]
        if self.unit and not other.startswith("<"):
            return first, f"is in {other or 'no unit'}, but most of the column is in {self.unit}. Convert it"
        return first, "is text among numbers. Mend or empty it"

    @property
    def has_few_values(self) -> bool:
        return len(np.unique(self.values)) <= _MOST_LEVELS

    def number_unit(self) -> str | None:
        """None for categories, and FLAG for 0 and 1."""
        # Digits too many for a float are a code.
        is_long = (np.abs(self.values) > 2**53).any() and all(str(cell).isdigit() for cell in self.cells)
        if self.is_mixed or is_long or self.unit.startswith("<"):
            return None
        return self.unit or (FLAG if np.isin(self.values, (0, 1)).all() else "")


def require_room(source: RowSource, rows: int) -> None:
    require_memory(_COPIES * 8 * rows * len(source.names), f"reading {source.origin}", "Use fewer rows or columns.")


def surveys(source: RowSource) -> Iterator[Survey]:
    """One for each column. The cells are held in memory meanwhile."""
    chunks = []
    for chunk in source.chunks(range(len(source.names))):
        chunks.append(chunk)
        require_room(source, len(chunks) * len(chunk[0]))
    if not chunks:
        raise InputError(f"{source.origin} has no rows")
    rows = np.concatenate([rows for rows, _ in chunks])
    for place in range(len(source.names)):
        parts = [columns.pop(place) for _, columns in chunks]
        is_alike = len({part.dtype for part in parts}) == 1
        yield Survey(source, rows, np.concatenate(parts, dtype=None if is_alike else object), place)


def _words(name: str) -> str:
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def has_date_name(name: str) -> bool:
    return bool(_DATE_NAME.search(_words(name)))


def reason_before_reading(name: str, found: Survey) -> str:
    """Why a column is no feature, as far as its name and its kind of cells tell. Empty if it may be one."""
    if len(found.cells) == 0:
        return "empty"
    if name.startswith(UNNAMED):
        return "without a name"
    return DATES if found.unit == _DATES or has_date_name(name) else ""


def _has_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(_words(name)))


def has_subject_name(name: str) -> bool:
    """Whether it says whom or where a row is from."""
    words = _words(name)
    return bool(_SUBJECT_NAME.fullmatch(words)) or (words.endswith("id") and _has_identifier_name(name))


def is_code(name: str, found: Survey, is_kept: bool) -> bool:
    """Text, or whole numbers, under a name like store_id stand for categories."""
    is_numbered = found.is_whole and _words(name).endswith("id") and not is_kept
    return _has_identifier_name(name) and (is_numbered or found.is_mixed)


def are_named_classes(found: Survey) -> bool:
    """A target's few values with a unit, such as 36 months and 60 months."""
    return bool(found.unit) and not is_currency(found.unit) and found.has_few_values


def counts_rows(values: pd.Series) -> bool:
    """Whole numbers that never repeat, and either take even steps or lie too close together for that to be chance."""
    if (
        len(values) <= 10
        or not pd.api.types.is_float_dtype(values)
        or not ((numbers := values.to_numpy()) % 1 == 0).all()
    ):
        return False
    steps = np.diff(np.sort(numbers))
    # n random draws from that span all differ with probability exp(−n²/2·span).
    return bool(steps.min() > 0 and (steps.min() == steps.max() or len(steps) ** 2 > 2 * 10 * steps.sum()))


def is_identifier(name: str, values: pd.Series) -> bool:
    """Text that seldom repeats, or whole numbers that seldom repeat under a name like id."""
    if (is_number := pd.api.types.is_float_dtype(values)) and not _has_identifier_name(name):
        return False
    present = values[values != ""].dropna()
    is_varied = present.nunique() > max(10, len(present) / 2)
    return bool(is_varied and (not is_number or (present % 1 == 0).all()))
