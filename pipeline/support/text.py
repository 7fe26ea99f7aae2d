"""Users' text: what counts as the same name or label, and keeping it text when it is written out."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pandas as pd

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "--", "–", "—", "."}
FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai"], 1),
    **dict.fromkeys(["false", "f", "no", "n", "falsch", "faux"], 0),
}
_FORMULA = re.compile(r"[=@\t\r\n]|[+-](?![\d.]+$)")


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_written(cell: str) -> str:
    """A cell of one of our own files, without the apostrophe that `write_csv` gave it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def write_csv(frame: pd.DataFrame, target: Any, *, header: bool = True) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_inert))
    # Python's writer leaves a carriage return unquoted, and readers end the row there.
    texts = [*safe.columns, *safe.select_dtypes(exclude=["number", "bool"]).to_numpy().ravel()]
    has_return = any(isinstance(text, str) and "\r" in text for text in texts)
    quoting = csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL
    safe.rename(columns=_inert).to_csv(target, index=False, header=header, lineterminator="\n", quoting=quoting)


def file_name(text: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", text)


def name_key(name: object) -> str:
    """What stays of a name when its case, spacing and underscores are retyped."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name)).casefold()).strip()


def value_key(value: object, mark: str = ".") -> str:
    """What stays of a name or a label in any format: 001, 1 and 1.0000 have one key, as have a day and its midnight."""
    key = name_key(value).removesuffix(" 00:00:00").removesuffix("t00:00:00")
    digits = key
    if re.search(r"\d[.,]\d{3}(\D|$)", key):
        thousands_mark = "." if mark == "," else ","
        digits = key.replace(thousands_mark, "").replace(mark, ".")
    if not re.fullmatch(r"[+-]?\d+([.,]\d*)?(e[+-]?\d\d?)?", digits) or len(digits) > 60:
        return key
    number = Decimal(digits.replace(",", "."))
    # Seven digits are what float32 keeps.
    return str(int(number)) if number == int(number) else f"{float(number):.7g}"


def find_names(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """The place of each wanted name: its exact match, or else the only other one with its key."""
    exact = {name: place for place, name in enumerate(names)}
    taken = set(wanted)
    loose: dict[str, int | None] = {}
    for place, name in enumerate(names):
        if name not in taken:
            key = value_key(name)
            # A key that two names share matches neither.
            loose[key] = None if key in loose else place
    return [exact[name] if name in exact else loose.get(value_key(name)) for name in wanted]


def listed(items: Sequence[object], limit: int = 8) -> str:
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(map(repr, items[:limit])) + more


def as_label(value: object) -> str:
    """A category as text, so that 1, 1.0 and "1" are one label. A missing one is empty."""
    if pd.isna(value):
        return ""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", unicodedata.normalize("NFC", " ".join(str(value).split())))


def flattened(config: Any, prefix: str = "") -> dict[str, str]:
    """Each value as text, under its dotted key."""
    if not isinstance(config, dict):
        return {prefix.rstrip("."): str(config)}
    texts: dict[str, str] = {}
    for key, value in config.items():
        texts |= flattened(value, f"{prefix}{key}.")
    return texts
