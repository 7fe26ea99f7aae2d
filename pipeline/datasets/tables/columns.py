"""Decide which columns of a training table are numbers, which are categories, and which are no features."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.datasets.tables import numbers
from pipeline.datasets.tables.header import UNNAMED
from pipeline.datasets.tables.reader import TableReader
from pipeline.errors import InputError
from pipeline.text import name_key

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"([a-z]+,? )?(\d{{4}}([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4(\d\d|\d{{4}})|\d\d?\.?[ -]{_MONTH}[ -]\d{{2,4}}"
    rf"|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}|\d{{4}}-\d\d|\d\d?:\d\d(:[\d.]+)?)([t ,].*)?",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"\b(date|datetime|timestamp)$|^date\b")
_IDENTIFIER_NAME = re.compile(r"\b(id|uuid|guid)$|^(id|unnamed|index level)\b|^(index|row|no\.?|nr\.?|#)$")


@dataclass
class Survey:
    """Counts of a column's cells that are not missing, and its first text: (row, cell)."""

    present: int = 0
    numbers: int = 0
    dates: int = 0
    first_text: tuple[int, str] | None = None


def survey(reader: TableReader) -> tuple[list[Survey], int]:
    """One pass over the file. Returns the number of rows too."""
    surveys, count = [Survey() for _ in reader.names], 0
    for chunk in reader.chunks():
        count += len(chunk.rows)
        for column, (cells, found) in enumerate(zip(chunk.columns, surveys, strict=True)):
            text = numbers.undressed(cells)
            reader.learn_mark(column, text)
            values, bad = numbers.parse(text, "comma" if "," in text else "point")
            if bad is None:
                present = int((~np.isnan(values)).sum())
                found.present, found.numbers = found.present + present, found.numbers + present
                continue
            for row, cell, line in zip(chunk.rows, cells, text.split("\n"), strict=True):
                if numbers.is_missing(line):
                    continue
                found.present += 1
                if numbers.is_number(line):
                    found.numbers += 1
                else:
                    found.dates += bool(_DATE.fullmatch(cell))
                    found.first_text = found.first_text or (row, cell)
    return surveys, count


def _words(name: str) -> str:
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def reason_before_reading(name: str, found: Survey) -> str:
    """Why a column is no feature, as far as its name and its kind of cells tell. Empty if it may be one."""
    if found.present == 0:
        return "empty"
    if name.startswith(UNNAMED):
        return "without a name"
    return "dates" if 2 * found.dates > found.present or _DATE_NAME.search(_words(name)) else ""


def is_numeric(reader: TableReader, column: int, found: Survey, way_out: str) -> bool:
    if found.first_text is None:
        return True
    if 2 * found.numbers > found.present:
        row, cell = found.first_text
        raise InputError(
            f"{reader.place(row, column)}: {cell!r} is text among numbers. Mend or empty the cell, or set {way_out}."
        )
    return False


def has_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(_words(name)))


def is_identifier(name: str, values: pd.Series) -> bool:
    """Text that seldom repeats, whole numbers that seldom repeat under a name like id, or a row counter."""
    present = values[values != ""].dropna()
    is_varied = present.nunique() > max(10, len(present) / 2)
    if not pd.api.types.is_float_dtype(values):
        return is_varied
    is_counter = len(values) > 10 and values.iloc[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(is_counter or (is_varied and has_identifier_name(name) and (present % 1 == 0).all()))


def is_code(name: str, values: pd.Series, kept: Collection[str]) -> bool:
    """Whole numbers under a name like store_id stand for categories."""
    is_whole = pd.api.types.is_float_dtype(values) and (values.dropna() % 1 == 0).all()
    return bool(is_whole and name not in kept and _words(name).endswith("id") and has_identifier_name(name))
