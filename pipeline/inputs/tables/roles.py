"""The signs, in a column's name and its cells, that it holds dates, identifiers, codes or a count of the rows."""

import re

import numpy as np
import pandas as pd

from pipeline.inputs.tables.readers.source import UNNAMED
from pipeline.inputs.tables.spelled_numbers import is_currency
from pipeline.inputs.tables.survey import Survey
from pipeline.support.text import name_key

# Reasons to leave a column out, as the notes give them.
DATES = "dates"
IDENTIFIERS = "identifiers or free text"
COUNTERS = "they count the rows"

_DATE_NAME = re.compile(r"\b(date|datetime|timestamp)$|^date\b")
_IDENTIFIER_NAME = re.compile(r"\b(id|uuid|guid)$|^(id|unnamed|index level)\b|^(index|row|no\.?|nr\.?|#)$")
_SUBJECT_NAME = re.compile(
    r"(subject|patient|participant|person|user|customer|site|hospital|machine|device|batch|session)"
    r"( n[or]\.?| number)?$"
)


def _words(name: str) -> str:
    """As "store id" for storeId and Store_ID."""
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def has_date_name(name: str) -> bool:
    return bool(_DATE_NAME.search(_words(name)))


def _has_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(_words(name)))


def has_subject_name(name: str) -> bool:
    """Whether it says whom or where a row is from."""
    words = _words(name)
    return bool(_SUBJECT_NAME.fullmatch(words)) or (words.endswith("id") and _has_identifier_name(name))


def reason_before_reading(name: str, survey: Survey) -> str:
    """Why a column is no feature, as far as its name and its kind of cells tell. Empty if it may be one."""
    if len(survey.cells) == 0:
        return "empty"
    if name.startswith(UNNAMED):
        return "without a name"
    return DATES if survey.holds_dates or has_date_name(name) else ""


def is_code(name: str, survey: Survey, is_kept: bool) -> bool:
    """Text, or whole numbers, under a name like store_id stand for categories."""
    is_numbered = survey.is_whole and _words(name).endswith("id") and not is_kept
    return _has_identifier_name(name) and (is_numbered or survey.is_mixed)


def are_named_classes(survey: Survey) -> bool:
    """A target's few values with a unit, such as 36 months and 60 months."""
    return bool(survey.unit) and not is_currency(survey.unit) and survey.has_few_values


def counts_rows(values: pd.Series) -> bool:
    """Whole numbers that never repeat, and either take even steps or lie too close together for that to be chance."""
    if len(values) <= 10 or not pd.api.types.is_float_dtype(values):
        return False
    numbers = values.to_numpy()
    if not (numbers % 1 == 0).all():
        return False
    steps = np.diff(np.sort(numbers))
    # n random draws from a span all differ with probability exp(−n² / (2 span)), which is here below exp(−10).
    are_too_close = len(steps) ** 2 > 2 * 10 * steps.sum()
    return bool(steps.min() > 0 and (steps.min() == steps.max() or are_too_close))


def is_identifier(name: str, values: pd.Series) -> bool:
    """Text that seldom repeats, or whole numbers that seldom repeat under a name like id."""
    are_numbers = pd.api.types.is_float_dtype(values)
    if are_numbers and not _has_identifier_name(name):
        return False
    present = values[values != ""].dropna()
    if are_numbers and not (present % 1 == 0).all():
        return False
    return bool(present.nunique() > max(10, len(present) / 2))
