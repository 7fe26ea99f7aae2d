"""Keep users' text as text when it is written out."""

import re
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+$)")


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(frame: pd.DataFrame, target: Any, *, header: bool = True) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_inert))
    safe.rename(columns=_inert).to_csv(target, index=False, header=header, lineterminator="\n")


def file_name(text: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", text)
