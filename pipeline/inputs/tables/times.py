"""A column of dates, times or numbers, as numbers that rise with time."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pipeline.support.errors import InputError


def _seconds(dates: pd.Series) -> np.ndarray:
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _parsed(texts: pd.Series, form: str | None, *, day_first: bool = False) -> np.ndarray:
    return _seconds(pd.to_datetime(texts, format=form, dayfirst=day_first, errors="coerce", utc=True))


def _is_complete(reading: np.ndarray) -> bool:
    return not np.isnan(reading).any()


def _day_and_month_readings(texts: pd.Series) -> list[np.ndarray]:
    """For dates such as 01/02/2024."""
    first = texts.iloc[0]
    # With dots, the day comes first wherever they are used.
    orders = [True] if re.match(r"\d+\.", first) else [False, True]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forms = [guess_datetime_format(first, dayfirst=day_first) for day_first in orders]
    if None not in forms:
        readings = [_parsed(texts, form) for form in forms]
        if any(map(_is_complete, readings)):
            return readings
    # The lenient reader swaps day and month cell by cell, so it is told the order only where a cell shows it.
    largest_first, largest_second = texts.str.extract(r"^(\d+)\D(\d+)").astype(float).max()
    largest_month = {False: largest_first, True: largest_second}
    possible = [day_first for day_first in orders if not largest_month[day_first] > 12]
    return [_parsed(texts, "mixed", day_first=day_first) for day_first in possible or orders]


def _readings(texts: pd.Series) -> list[np.ndarray]:
    """Each way in which the texts may be read as dates. A cell that does not fit is NaN."""
    first = texts.iloc[0]
    if re.match(r"\d{4}", first):
        iso = _parsed(texts, "ISO8601")
        if _is_complete(iso):
            return [iso]
    if re.match(r"\d\d?([-/.])\d\d?\1\d", first):
        return _day_and_month_readings(texts)
    return [_parsed(texts, "mixed")]


def _times_of_texts(texts: pd.Series, name: str) -> np.ndarray:
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    if numbers.notna().all():
        return numbers.to_numpy(float)
    readings = _readings(texts)
    complete = list(filter(_is_complete, readings))
    if not complete:
        closest = min(readings, key=lambda reading: np.isnan(reading).sum())
        cell = texts[np.isnan(closest)].iloc[0]
        raise InputError(f"{name} holds {cell[:80]!r}, which is neither a number nor a date like the others")
    # Only the order matters, so readings that agree on it are as good as one.
    if not np.array_equal(complete[0].argsort(), complete[-1].argsort()):
        raise InputError(f"in {name}, {texts[0]!r} may have the day or the month first; write dates as 2024-03-31")
    return complete[0]


def as_times(values: Any, name: str) -> np.ndarray:
    """Numbers stay as they are, and dates become seconds."""
    column = pd.Series(np.asarray(values, object)).infer_objects()
    is_missing = column.isna() | (column.astype(str) == "")
    if is_missing.any():
        raise InputError(f"{name} is missing in {is_missing.sum():,} row(s); fill it in, or leave those rows out")
    if column.dtype.kind == "M":
        return _seconds(pd.to_datetime(column, utc=True))
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    places, distinct = pd.factorize(column.astype(str))
    return _times_of_texts(pd.Series(distinct), name)[places]
