"""Stored cells as categories and as vectors. For numbers, see `spelled_numbers`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.support.text import MISSING, as_label


def read_labels(cells: np.ndarray, not_missing: Sequence[str] = ()) -> np.ndarray:
    """A missing cell gives the empty text, unless its spelling is among those `not_missing`."""
    texts = list(map(str, cells))
    labels = {}
    for text in set(texts):
        label = as_label(text)
        is_missing = label.lower() in MISSING and label not in not_missing
        labels[text] = "" if is_missing else label
    return np.array([labels[text] for text in texts], object)


def read_vector(cell: Any, length: int) -> np.ndarray | None:
    """From a list, or from text such as [1, 2]. None unless it has this `length`, and no infinite entry."""
    if np.ndim(cell) == 0 and str(cell).lower() in MISSING:
        return np.full(length, np.nan)
    entries = re.findall(r"[^][\s,]+", cell) if isinstance(cell, str) else cell
    try:
        vector = np.array(entries, float)
    except (TypeError, ValueError):
        return None
    return vector if vector.shape == (length,) and not np.isinf(vector).any() else None
