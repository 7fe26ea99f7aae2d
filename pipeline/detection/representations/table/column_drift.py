"""Test a batch against the training rows: each column alone, each by what the others suggest, and whole rows."""

import numpy as np
import pandas as pd

from pipeline.analysis.drift import Drift, Finding, compared_numbers, compared_shares, compared_tops, strongest
from pipeline.detection.representations.table.encoding import UNSEEN, CategoryColumn, NumberColumn
from pipeline.detection.representations.table.reference import Reference
from pipeline.support.text import listed

# Categories with fewer rows in both sets together are tested as one.
_FEWEST_ROWS = 5
_MOST_JUDGED_ROWS = 5000
# What float16 keeps of a number, and the most that is forgiven in sds.
_PRECISION, _MOST_ROUNDING = 2**-10, 0.05
_TAIL = 0.01
# A column that has changed this clearly explains the errors in those that follow it.
_CLEAR = 1e-3


def _unrounded(column: NumberColumn, new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """A value that differs by rounding alone from one that training repeats becomes that one."""
    values, counts = np.unique(old[~np.isnan(old)], return_counts=True)
    if not len(levels := values[counts > 1]):
        return new
    nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, new)]
    forgiven = np.minimum(_PRECISION * np.abs(nearest), _MOST_ROUNDING * values.std() or np.inf)
    return np.where(np.abs(new - nearest) <= np.maximum(forgiven, 0 if column.scale else column.slack), nearest, new)


def _categories(column: CategoryColumn, labels: pd.Series, new: np.ndarray, old: np.ndarray) -> list[Finding]:
    places, unseen = new.astype(int), pd.factorize(labels[new == UNSEEN])
    places[new == UNSEEN] = len(column.categories) + unseen[0]
    names = np.array([*column.categories, *unseen[1]], object)
    counts = np.stack([np.bincount(part, minlength=len(names)) for part in (places, old.astype(int))])
    is_rare = counts.sum(0) < _FEWEST_ROWS
    kinds = [f"category {name[:80]!r}" if name else "missing" for name in names[~is_rare]] + ["rare categories"]
    now, before = np.c_[counts[:, ~is_rare], counts[:, is_rare].sum(1)]
    return compared_shares(kinds, now, before, len(new), len(old))


def _numbers(column: NumberColumn, new: np.ndarray, old: np.ndarray) -> list[Finding]:
    """The distribution is tested as a whole, and its ends apart: a few wild values hardly move the whole."""
    rows, gaps = (len(new), len(old)), [np.isnan(own).sum(keepdims=True) for own in (new, old)]
    findings = compared_shares(["missing"], gaps[0], gaps[1], *rows)
    new, old = new[~np.isnan(new)], old[~np.isnan(old)]
    if not len(new) or not len(old):
        return findings
    if not column.scale:
        changed = [(np.abs(own - column.centre) > column.slack).sum(keepdims=True) for own in (new, old)]
        return findings + compared_shares(["other than its constant"], changed[0], changed[1], *rows)
    both = np.concatenate([new, old])
    low, high = np.quantile(both, _TAIL, method="higher"), np.quantile(both, 1 - _TAIL, method="lower")
    margin = 1e-4 * column.slack
    now, before = (np.array([(own < low - margin).sum(), (own > high + margin).sum()]) for own in (new, old))
    findings += compared_shares([f"below {low:.4g}", f"above {high:.4g}"], now, before, len(new), len(old))
    return [*findings, compared_numbers(new, old, column.slack)]


def _higher(reference: Reference, new: np.ndarray, old: np.ndarray, design_effect: float) -> Finding:
    """Whether the batch's values are higher than those of the checking rows. Either may hold NaN."""
    checking = reference.halves[1][~np.isnan(old)]
    new, old = new[~np.isnan(new)], old[~np.isnan(old)]
    if not len(new) or not len(old):
        return Finding()
    design_effect = max(design_effect, reference.grouping.among(checking).design_effect(old[:, None])[0])
    return compared_tops(new, old).deflated(reference.inflation(design_effect, len(new), len(old)))


def _broken_relations(reference: Reference, cells: np.ndarray, alone: list[Finding]) -> dict[int, Finding]:
    found = {}
    for place, (errors, _) in reference.relations.judged(cells).items():
        relation, is_target = reference.relations.found[place], place >= reference.features
        involved = [place, *relation.partners]
        if not is_target and any(alone[at].p_value < _CLEAR / len(alone) for at in involved):
            continue
        finding = _higher(reference, errors, relation.errors, reference.design_effects[involved].max())
        times = np.nanmean(errors) / max(np.nanmean(relation.errors), 1e-3) if finding.effect else 1
        partners = listed([reference.columns[at].name for at in relation.partners])
        words = "the target is harder to predict" if is_target else f"no longer follows {partners}"
        found[place] = finding._replace(change=f"{words}: errors are {times:.1f} times as large")
    # A column that has broken loose also spoils, a little, the suggestions for many others.
    largest = max([own.effect for place, own in found.items() if place < reference.features], default=0)
    return {place: own for place, own in found.items() if own.effect >= largest / 2 or place >= reference.features}


def table_drift(reference: Reference, cells: np.ndarray, x: pd.DataFrame) -> Drift:
    """`cells` are those of the batch `x`, with or without the target."""
    columns = reference.columns[: cells.shape[1]]
    findings: list[list[Finding]] = []
    for place, column in enumerate(columns):
        old = reference.cells[:, place]
        if isinstance(column, NumberColumn):
            cells[:, place] = _unrounded(column, cells[:, place], old)
        new = cells[:, place]
        if place >= reference.features:
            labels, new, old = x[column.name][~np.isnan(new)], new[~np.isnan(new)], old[~np.isnan(old)]
        else:
            labels = x[column.name]
        if not len(new) or not len(old):
            findings.append([])
            continue
        own = _numbers(column, new, old) if isinstance(column, NumberColumn) else _categories(column, labels, new, old)
        inflation = reference.inflation(reference.design_effects[place], len(new), len(old))
        findings.append([finding.deflated(inflation) for finding in own])
    alone, some = list(map(strongest, findings)), cells[:: -(-len(cells) // _MOST_JUDGED_ROWS)]
    for place, finding in _broken_relations(reference, some, alone).items():
        findings[place].append(finding)
    whole, relations = Finding(), reference.relations
    if len(relations.checking):
        distances = relations.distances(some), relations.distances(relations.checking)
        whole = _higher(reference, *distances, reference.design_effects[: reference.features].max())
    return Drift.of(whole, {column.name: strongest(own) for column, own in zip(columns, findings, strict=True)})
