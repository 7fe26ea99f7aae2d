"""Numbers as people spell them: with either decimal mark, marks between thousands, a currency or a unit."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from math import inf, nan
from typing import NamedTuple

import numpy as np

from pipeline.support.text import FLAGS, MISSING

# In place of a unit, a cell may have one of these kinds. No unit starts with their bracket.
FLAG = "<flag>"
TEXT = "<text>"

_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = r"[A-Z]{0,2}[$¢-¥₠-⃀]|USD|EUR|GBP|CHF|INR|JPY|Rs\.?|kr"
# A lone capital, as in 3G or 12B, marks a code.
_UNIT = rf"{_CURRENCY}|(?![A-Z]$)(?:[^\W\d_]|°)(?:[^\W\d_]|[°/.]|[23]$){{0,11}}|(?<= )[A-Z]"
_NUMBER_WITH_UNIT = re.compile(
    rf"(?P<sign>[+-]?)(?:(?P<currency>{_CURRENCY}) ?)?(?P<digits>[+-]?[\d.,]+(?:[eE][+-]?\d+)?) ?(?P<unit>%|{_UNIT})?"
)
# A spreadsheet's guards, as in '12 and ="12", and spaces or apostrophes between thousands.
_DECORATION = re.compile(r"""^'|^="(.*)"$|(?<=\d)[ '’](?=\d{3}(?!\d))""")
# Accountants' (12) and 12-, and typographers' dashes.
_NEGATIVE = re.compile(r"^\((.+)\)$|^([\d.,]+)-$|^[−–](.+)")
# A mark that cannot stand between thousands: three digits do not follow it, or one to three do not precede it.
_EVIDENT_MARK = re.compile(r"[.,](?!\d{3}$)|(^-?0?|\d{4})[.,]", re.MULTILINE)


def _digits_pattern(mark: str) -> re.Pattern[str]:
    """The whole part may be grouped, as in 1,234,567 or the Indian 12,34,567."""
    group = _OTHER_MARK[mark]
    whole = rf"\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(rf"[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE].*)?")


_DIGITS = {mark: _digits_pattern(mark) for mark in ".,"}


@dataclass
class Readings:
    """A column's `values` under each decimal mark: NaN where a cell is missing, and infinite where it is no number.

    `mark` is that of the first cell with one reading alone. 1.234 and 1,234 have two.
    """

    values: dict[str, np.ndarray]
    units: np.ndarray
    mark: str | None = None

    @property
    def doubtful(self) -> np.ndarray:
        """The indices of the cells with two readings."""
        with_point, with_comma = self.values["."], self.values[","]
        return np.flatnonzero(np.isfinite(with_point) & np.isfinite(with_comma) & (with_point != with_comma))

    def in_unit(self, unit: str, mark: str, name: str) -> np.ndarray:
        """Infinite where a cell has another unit. Cells may leave the unit out.

        If the column has none, they may have a currency, or the unit in the column's `name`, as in mass (kg).
        """
        others = list(set(self.units) - {"", unit})
        if unit in ("", FLAG):
            others = [other for other in others if not is_currency(other) and f"({other})" not in name.casefold()]
        if not others:
            return self.values[mark]
        return np.where(np.isin(self.units, others), inf, self.values[mark])


class _Cell(NamedTuple):
    with_point: float
    with_comma: float
    unit: str


def is_kind(unit: str) -> bool:
    """Whether this is a kind of cell, such as `TEXT`, in the place of a unit."""
    return unit.startswith("<")


def is_measure(unit: str) -> bool:
    """Whether this is a real unit, such as kg or a currency."""
    return bool(unit) and not is_kind(unit)


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit.upper()) or unit in ("rs", "rs.", "kr"))


def _value_of(digits: str, mark: str) -> float:
    if not _DIGITS[mark].fullmatch(digits):
        return inf
    return float(digits.replace(_OTHER_MARK[mark], "").replace(mark, "."))


def _read_cell(cell: object) -> _Cell:
    if isinstance(cell, int | float | Decimal | np.number) and not isinstance(cell, bool):
        return _Cell(float(cell), float(cell), "")
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    word = text.lower()
    if word in MISSING or word == "none":
        return _Cell(nan, nan, "")
    if word in FLAGS:
        return _Cell(FLAGS[word], FLAGS[word], FLAG)

    text = _DECORATION.sub(r"\1", text)
    text = _NEGATIVE.sub(r"-\1\2\3", text)
    parts = _NUMBER_WITH_UNIT.fullmatch(text)
    if parts is None:
        return _Cell(inf, inf, TEXT)
    digits = parts["sign"] + parts["digits"]
    scale = 100 if parts["unit"] == "%" else 1
    with_point = _value_of(digits, ".") / scale
    with_comma = _value_of(digits, ",") / scale
    if with_point == with_comma == inf:
        return _Cell(inf, inf, TEXT)
    unit = parts["currency"] or parts["unit"] or ""
    return _Cell(with_point, with_comma, unit.strip("%").casefold())


def _no_units(cells: np.ndarray) -> np.ndarray:
    return np.full(len(cells), "", object)


def _read_bare_numbers(cells: np.ndarray) -> Readings | None:
    """A shortcut for most columns of text: bare numbers with one evident mark, or with none. Otherwise None."""
    try:
        text = "\n".join(cells)
        mark = "," if "," in text else "."
        if _OTHER_MARK[mark] in text or re.search(r"[^\d.,eE+\n-]", text):
            return None
        values = np.array([cell.replace(",", ".") or "nan" for cell in cells], float)
    except (TypeError, ValueError):
        return None
    if mark not in text:
        return Readings({".": values, ",": values}, _no_units(cells))
    if not _EVIDENT_MARK.search(text):
        return None
    whole_values = np.where(values % 1 > 0, inf, values)
    return Readings({mark: values, _OTHER_MARK[mark]: whole_values}, _no_units(cells), mark)


def read_numbers(cells: np.ndarray) -> Readings:
    if cells.dtype.kind in "biuf":
        values = cells.astype(float)
        return Readings({".": values, ",": values}, _no_units(cells))
    readings = _read_bare_numbers(cells)
    if readings is not None:
        return readings
    with_point, with_comma, units = map(np.array, zip(*map(_read_cell, cells), strict=True))
    readings = Readings({".": with_point, ",": with_comma}, units.astype(object))
    evident = np.flatnonzero(np.isinf(with_point) != np.isinf(with_comma))
    if len(evident):
        readings.mark = "," if np.isinf(with_point[evident[0]]) else "."
    return readings
