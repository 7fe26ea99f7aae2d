"""Test a batch against the training rows: each column alone, each by what the others suggest, and whole rows."""

import math

import numpy as np
import pandas as pd

from pipeline.analysis.drift import Drift, Finding, compared_numbers, compared_shares, compared_tops, strongest
from pipeline.detection.representations.table.encoding import UNSEEN, CategoryColumn, NumberColumn
from pipeline.detection.representations.table.reference import Reference
from pipeline.support.text import listed

# Categories with fewer rows in both sets together are tested as one.
_FEWEST_ROWS = 5
_MOST_JUDGED_ROWS = 5000
# What float16 keeps of a number.
_PRECISION = 2**-10
# The most that is forgiven as rounding, in sds.
_MOST_ROUNDING = 0.05
_TAIL = 0.01
# A column that has changed this clearly explains the errors in those that follow it.
_CLEAR = 1e-3


def _unrounded(column: NumberColumn, new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """A value that differs by rounding alone from one that training repeats becomes that one."""
    values, counts = np.unique(old[~np.isnan(old)], return_counts=True)
    levels = values[counts > 1]
    if not len(levels):
        return new
    nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, new)]
    forgiven = np.minimum(_PRECISION * np.abs(nearest), _MOST_ROUNDING * values.std() or np.inf)
    if not column.scale:
        forgiven = np.maximum(forgiven, column.slack)
    return np.where(np.abs(new - nearest) <= forgiven, nearest, new)


def _categories(column: CategoryColumn, labels: pd.Series, new: np.ndarray, old: np.ndarray) -> list[Finding]:
    unseen_places, unseen_labels = pd.factorize(labels[new == UNSEEN])
    places = new.astype(int)
    places[new == UNSEEN] = len(column.categories) + unseen_places
    names = np.array([*column.categories, *unseen_labels], object)
    counts = np.stack([np.bincount(part, minlength=len(names)) for part in (places, old.astype(int))])
    is_rare = counts.sum(0) < _FEWEST_ROWS
    kinds = [f"category {name[:80]!r}" if name else "missing" for name in names[~is_rare]] + ["rare categories"]
    now, before = np.column_stack([counts[:, ~is_rare], counts[:, is_rare].sum(1)])
    return compared_shares(kinds, now, before, len(new), len(old))


def _numbers(column: NumberColumn, new: np.ndarray, old: np.ndarray) -> list[Finding]:
    """The distribution is tested as a whole, and its ends apart: a few wild values hardly move the whole."""
    rows = len(new), len(old)
    now, before = (np.isnan(cells).sum(keepdims=True) for cells in (new, old))
    findings = compared_shares(["missing"], now, before, *rows)
    new, old = new[~np.isnan(new)], old[~np.isnan(old)]
    if not len(new) or not len(old):
        return findings
    if not column.scale:
        now, before = ((np.abs(cells - column.centre) > column.slack).sum(keepdims=True) for cells in (new, old))
        return findings + compared_shares(["other than its constant"], now, before, *rows)
    both = np.concatenate([new, old])
    low = np.quantile(both, _TAIL, method="higher")
    high = np.quantile(both, 1 - _TAIL, method="lower")
    margin = 1e-4 * column.slack
    now, before = (np.array([(cells < low - margin).sum(), (cells > high + margin).sum()]) for cells in (new, old))
    findings += compared_shares([f"below {low:.4g}", f"above {high:.4g}"], now, before, len(new), len(old))
    return [*findings, compared_numbers(new, old, column.slack)]


def _column_alone(reference: Reference, place: int, new: np.ndarray, labels: pd.Series) -> list[Finding]:
    column = reference.columns[place]
    old = reference.cells[:, place]
    if place >= reference.features:
        # A row without a target is no change in the target.
        labels = labels[~np.isnan(new)]
        new, old = new[~np.isnan(new)], old[~np.isnan(old)]
    if not len(new) or not len(old):
        return []
    findings = _numbers(column, new, old) if isinstance(column, NumberColumn) else _categories(column, labels, new, old)
    inflation = reference.inflation(reference.design_effects[place], len(new), len(old))
    return [finding.deflated(inflation) for finding in findings]


def _higher(reference: Reference, new: np.ndarray, old: np.ndarray, design_effect: float) -> Finding:
    """Whether the batch's values are higher than those of the checking rows. Either may hold NaN."""
    checking = reference.halves[1][~np.isnan(old)]
    new, old = new[~np.isnan(new)], old[~np.isnan(old)]
    if not len(new) or not len(old):
        return Finding()
    design_effect = max(design_effect, reference.grouping.among(checking).design_effect(old[:, None])[0])
    return compared_tops(new, old).deflated(reference.inflation(design_effect, len(new), len(old)))


def _broken_relations(reference: Reference, cells: np.ndarray, alone: list[Finding]) -> dict[int, Finding]:
    """By column, whether the others suggest it worse than in training. `alone` has each column's separate finding."""
    findings = {}
    for place, (errors, _) in reference.relations.suggestions(cells).items():
        relation = reference.relations.by_column[place]
        is_target = place >= reference.features
        involved = [place, *relation.partners]
        if not is_target and any(alone[column].p_value < _CLEAR / len(alone) for column in involved):
            continue
        finding = _higher(reference, errors, relation.errors, reference.design_effects[involved].max())
        times = np.nanmean(errors) / max(np.nanmean(relation.errors), 1e-3) if finding.effect else 1
        partners = listed([reference.columns[partner].name for partner in relation.partners])
        words = "the target is harder to predict" if is_target else f"no longer follows {partners}"
        findings[place] = finding._replace(change=f"{words}: errors are {times:.1f} times as large")
    # A column that has broken loose also spoils, a little, the suggestions for many others.
    largest = max([finding.effect for place, finding in findings.items() if place < reference.features], default=0)
    return {
        place: finding
        for place, finding in findings.items()
        if finding.effect >= largest / 2 or place >= reference.features
    }


def _whole_rows(reference: Reference, cells: np.ndarray) -> Finding:
    """Whether the batch's rows lie farther from the teaching rows than the checking rows do."""
    relations = reference.relations
    if not len(relations.checking):
        return Finding()
    design_effect = reference.design_effects[: reference.features].max()
    return _higher(reference, relations.distances(cells), relations.distances(relations.checking), design_effect)


def table_drift(reference: Reference, cells: np.ndarray, x: pd.DataFrame) -> Drift:
    """`cells` are those of the batch `x`, with or without the target."""
    columns = reference.columns[: cells.shape[1]]
    findings = []
    for place, column in enumerate(columns):
        if isinstance(column, NumberColumn):
            cells[:, place] = _unrounded(column, cells[:, place], reference.cells[:, place])
        findings.append(_column_alone(reference, place, cells[:, place], x[column.name]))
    alone = list(map(strongest, findings))
    sample = cells[:: math.ceil(len(cells) / _MOST_JUDGED_ROWS)]
    for place, finding in _broken_relations(reference, sample, alone).items():
        findings[place].append(finding)
    by_column = {column.name: strongest(findings[place]) for place, column in enumerate(columns)}
    return Drift.of(_whole_rows(reference, sample), by_column)
