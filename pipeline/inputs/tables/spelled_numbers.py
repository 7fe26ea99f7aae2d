"""Numbers as people spell them."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from math import inf, nan

import numpy as np

from pipeline.support.text import FLAGS, MISSING

# A cell's unit may also be one of these.
FLAG, TEXT = "<flag>", "<text>"
_TYPED = (int, float, Decimal, np.number)
_CURRENCY = r"[A-Z]{0,2}[$¢-¥₠-⃀]|USD|EUR|GBP|CHF|INR|JPY|Rs\.?|kr"
# A lone capital, as in 3G or 12B, marks a code.
_UNIT = rf"{_CURRENCY}|(?![A-Z]$)(?:[^\W\d_]|°)(?:[^\W\d_]|[°/.]|[23]$){{0,11}}|(?<= )[A-Z]"
_DRESSED = re.compile(rf"([+-]?)(?:({_CURRENCY}) ?)?([+-]?[\d.,]+(?:[eE][+-]?\d+)?) ?(%|{_UNIT})?")
_DIGITS = r"[+-]?((\d+|[1-9]\d{0,2}(G\d{3})+|[1-9]\d?(G\d\d)+G\d{3})(M\d*)?|M\d+)([eE].*)?"
_VALID = {
    mark: re.compile(_DIGITS.replace("M", f"[{mark}]").replace("G", f"[{group}]")) for mark, group in (".,", ",.")
}


@dataclass
class Readings:
    """A column under each decimal mark: NaN where a cell is missing, and infinite where it cannot be read so.

    `mark` is that of the first cell with one reading alone. 1.234 and 1,234 have two.
    """

    values: dict[str, np.ndarray]
    units: np.ndarray
    mark: str | None = None

    @property
    def doubtful(self) -> np.ndarray:
        point, comma = self.values.values()
        return np.flatnonzero(np.isfinite(point) & np.isfinite(comma) & (point != comma))

    def in_unit(self, unit: str, mark: str, name: str) -> np.ndarray:
        """Cells may leave the unit out. Where there was none, they may have a currency, or the name's, as in m (kg)."""
        others = list(set(self.units) - {"", unit})
        if unit in ("", FLAG):
            others = [own for own in others if not is_currency(own) and f"({own})" not in name.casefold()]
        return np.where(np.isin(self.units, others), inf, self.values[mark]) if others else self.values[mark]


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit.upper()) or unit in ("rs", "rs.", "kr"))


def _read_cell(cell: object) -> tuple[float, float, str]:
    if isinstance(cell, _TYPED) and not isinstance(cell, bool):
        return float(cell), float(cell), ""
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    if (word := text.lower()) in MISSING or word == "none":
        return nan, nan, ""
    if word in FLAGS:
        return FLAGS[word], FLAGS[word], FLAG
    # Spreadsheets' guards, spaces between thousands, and accountants' minus signs.
    text = re.sub(r"""^'|^="(.*)"$|(?<=\d)[ '’](?=\d{3}(?!\d))""", r"\1", text)
    if not (found := _DRESSED.fullmatch(re.sub(r"^\((.+)\)$|^([\d.,]+)-$|^[−–](.+)", r"-\1\2\3", text))):
        return inf, inf, TEXT
    digits, unit, scale = found[1] + found[3], found[2] or found[4] or "", 100 if found[4] == "%" else 1
    point, comma = (
        float(digits.replace(group, "").replace(mark, ".")) / scale if _VALID[mark].fullmatch(digits) else inf
        for mark, group in (".,", ",.")
    )
    return point, comma, TEXT if point == comma == inf else unit.strip("%").casefold()


def _read_plain(cells: np.ndarray, bare: np.ndarray) -> Readings | None:
    """A shortcut for most columns of text: bare numbers with one evident mark, or none."""
    with suppress(TypeError, ValueError):
        text = "\n".join(cells)
        mark, other = ".," if "," not in text else ",."
        if other in text or re.search(r"[^\d.,eE+\n-]", text):
            return None
        values = np.array([cell.replace(",", ".") or "nan" for cell in cells], float)
        if mark not in text:
            return Readings({".": values, ",": values}, bare)
        if re.search(r"[.,](?!\d{3}$)|(^-?0?|\d{4})[.,]", text, re.MULTILINE):
            return Readings({mark: values, other: np.where(values % 1 > 0, inf, values)}, bare, mark)
    return None


def read_numbers(cells: np.ndarray) -> Readings:
    bare = np.full(len(cells), "", object)
    if cells.dtype.kind in "biuf":
        return Readings(dict.fromkeys(".,", cells.astype(float)), bare)
    if plain := _read_plain(cells, bare):
        return plain
    point, comma, units = (np.array(part) for part in zip(*map(_read_cell, cells), strict=True))
    evident = np.flatnonzero(np.isinf(point) != np.isinf(comma))
    mark = None if len(evident) == 0 else "," if np.isinf(point[evident[0]]) else "."
    return Readings({".": point, ",": comma}, units.astype(object), mark)
