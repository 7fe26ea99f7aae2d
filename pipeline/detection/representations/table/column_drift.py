"""Test each column of a batch against the training rows: numbers by their distribution, and others by shares."""

import numpy as np
import pandas as pd

from pipeline.analysis.drift import Finding, compared_numbers, compared_shares, strongest
from pipeline.detection.representations.table.encoding import UNSEEN, CategoryColumn, Encoder
from pipeline.detection.representations.table.guards import odd_cells

# Categories with fewer rows in both sets together are tested as one.
_FEWEST_ROWS = 5


def _categories(column: CategoryColumn, labels: pd.Series, new: np.ndarray, old: np.ndarray) -> list[Finding]:
    places, unseen = new.astype(int), pd.factorize(labels[new == UNSEEN])
    places[new == UNSEEN] = len(column.categories) + unseen[0]
    names = np.array([*column.categories, *unseen[1]], object)
    counts = np.stack([np.bincount(part, minlength=len(names)) for part in (places, old.astype(int))])
    is_rare = counts.sum(0) < _FEWEST_ROWS
    kinds = [f"category {name[:80]!r}" if name else "missing" for name in names[~is_rare]] + ["rare categories"]
    now, before = np.c_[counts[:, ~is_rare], counts[:, is_rare].sum(1)]
    return compared_shares(kinds, now, before, len(new), len(old))


def _numbers(new: np.ndarray, old: np.ndarray, scale: float, is_odd: np.ndarray) -> list[Finding]:
    gaps = np.isnan(new), np.isnan(old)
    changed = np.count_nonzero(is_odd & ~gaps[0])
    counts = np.array([gaps[0].sum(), changed]), np.array([gaps[1].sum(), 0])
    findings = compared_shares(["missing", "other than its constant"], *counts, len(new), len(old))
    new, old = new[~gaps[0]], old[~gaps[1]]
    return [*findings, compared_numbers(new, old, scale)] if scale and len(new) and len(old) else findings


def column_changes(encoder: Encoder, reference: np.ndarray, x: pd.DataFrame) -> dict[str, Finding]:
    cells, found = encoder.cells(x), {}
    unfamiliar = odd_cells(encoder, cells)[0] > 0
    for column, new, old, is_odd in zip(encoder.columns, cells.T, reference.T, unfamiliar.T, strict=True):
        if isinstance(column, CategoryColumn):
            found[column.name] = strongest(_categories(column, x[column.name], new, old))
        else:
            found[column.name] = strongest(_numbers(new, old, column.scale and column.slack, is_odd))
    return found
