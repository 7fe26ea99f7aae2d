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


def _readings(texts: pd.Series) -> list[np.ndarray]:
    """Each way in which the texts may be read as dates. A cell that does not fit is NaN."""
    first = texts.iloc[0]
    if re.match(r"\d{4}", first) and not np.isnan(iso := _parsed(texts, "ISO8601")).any():
        return [iso]
    if not re.match(r"\d\d?([-/.])\d\d?\1\d", first):
        return [_parsed(texts, "mixed")]
    # With dots, the day comes first wherever they are used.
    orders = [True] if re.match(r"\d+\.", first) else [False, True]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forms = [guess_datetime_format(first, dayfirst=order) for order in orders]
    if None not in forms and any(not np.isnan(_parsed(texts, form)).any() for form in forms):
        return [_parsed(texts, form) for form in forms]
    # The lenient reader swaps day and month cell by cell, so it is told the order only where a cell shows it.
    leading = texts.str.extract(r"^(\d+)\D(\d+)").astype(float).max()
    shown = [order for order in orders if not leading.iloc[int(order)] > 12]
    return [_parsed(texts, "mixed", day_first=order) for order in shown or orders]


def as_times(values: Any, name: str) -> np.ndarray:
    """Numbers stay as they are, and dates become seconds."""
    column = pd.Series(np.asarray(values, object)).infer_objects()
    if (is_missing := column.isna() | (column.astype(str) == "")).any():
        raise InputError(f"{name} is missing in {is_missing.sum():,} row(s); fill it in, or leave those rows out")
    if column.dtype.kind == "M":
        return _seconds(pd.to_datetime(column, utc=True))
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    places, distinct = pd.factorize(column.astype(str))
    texts = pd.Series(distinct)
    if (numbers := pd.to_numeric(texts.str.replace(",", "."), errors="coerce")).notna().all():
        return numbers.to_numpy(float)[places]
    readings = _readings(texts)
    if not (whole := [own for own in readings if not np.isnan(own).any()]):
        cell = texts[np.isnan(min(readings, key=lambda own: np.isnan(own).sum()))].iloc[0]
        raise InputError(f"{name} holds {cell[:80]!r}, which is neither a number nor a date like the others")
    if len({own.argsort().tobytes() for own in whole}) > 1:
        raise InputError(f"in {name}, {texts[0]!r} may have the day or the month first; write dates as 2024-03-31")
    return whole[0][places]
