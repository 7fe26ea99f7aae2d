"""Numbers as people spell them. Patterns run over a whole column at once, one cell a line."""

import re
from collections.abc import Sequence

import numpy as np

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "--", "–", "—", "."}
_NO_NUMBER = MISSING | {"none"}
_SEPARATORS = {"point": (".", ","), "comma": (",", ".")}


def _pattern(mark: str) -> str:
    decimal, group = map(re.escape, _SEPARATORS[mark])
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return rf"[+-]?(?:{whole}(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d+)?%?"


_POINT, _COMMA = _pattern("point"), _pattern("comma")
_VALID = {"point": re.compile(_POINT), "comma": re.compile(_COMMA)}
_ONLY = {
    "point": re.compile(f"^(?!{_COMMA}$){_POINT}$", re.MULTILINE),
    "comma": re.compile(f"^(?!{_POINT}$){_COMMA}$", re.MULTILINE),
}
_FULL_WIDTH = {code + 0xFEE0: code for code in map(ord, "0123456789.,+-%")}
_DRESS = [
    (re.compile(r"^[−–](?=.)", re.MULTILINE), "-"),
    (re.compile(r"[ \xa0]?[$€£¥][ \xa0]?|(?<=\d)[ \xa0\u202f\u2009'’](?=\d{3}(?!\d)|%)|^'", re.MULTILINE), ""),
    (re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", re.MULTILINE), r"-\1\2"),
    (re.compile(r'^="(.*)"$', re.MULTILINE), r"\1"),
]


def undressed(cells: Sequence[str]) -> str:
    """The cells as lines, without currency signs, spaces between thousands or unusual minus signs."""
    text = "\n".join(cells)
    if text.count("\n") >= len(cells):
        text = "\n".join(cell.replace("\n", " ") for cell in cells)
    if re.search(r"[^0-9.,eE+\n-]|-\n|-$", text):
        text = text.translate(_FULL_WIDTH)
        for pattern, replacement in _DRESS:
            text = pattern.sub(replacement, text)
    return text


def is_missing(cell: str) -> bool:
    return cell.lower() in _NO_NUMBER


def is_number(cell: str) -> bool:
    return bool(_VALID["point"].fullmatch(cell) or _VALID["comma"].fullmatch(cell))


def evident_mark(text: str) -> str | None:
    """The decimal mark of the first cell that can be read in one way alone. 1.234 and 1,234 are not such."""
    if "." not in text and "," not in text:
        return None
    found = {
        match.start(): mark
        for mark, pattern in _ONLY.items()
        if _SEPARATORS[mark][0] in text and (match := pattern.search(text))
    }
    return found[min(found)] if found else None


def parse(text: str, mark: str) -> tuple[np.ndarray, int | None]:
    """The values, NaN where missing, and the index of the first cell that is no finite number."""
    (decimal, group), cells = _SEPARATORS[mark], text.split("\n")
    try:
        if group in text or "_" in text:
            raise ValueError
        values = np.array(text.replace(decimal, ".").split("\n"), dtype=float)
    except ValueError:
        values = np.full(len(cells), np.nan)
        for index, cell in enumerate(cells):
            if _VALID[mark].fullmatch(cell):
                plain = cell.replace(group, "").replace(decimal, ".")
                values[index] = float(plain[:-1]) / 100 if plain.endswith("%") else float(plain)
            elif not is_missing(cell):
                return values, index
    infinite = np.flatnonzero(np.isinf(values))
    return values, int(infinite[0]) if len(infinite) else None
