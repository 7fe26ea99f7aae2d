"""Is a whole batch like the training rows?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, ks_2samp

from pipeline.detection.detector import Detector
from pipeline.detection.encoding import UNSEEN, CategoryColumn
from pipeline.detection.guards import odd_cells
from pipeline.support.errors import InputError

# Categories with fewer rows in both sets together are tested as one.
_FEWEST_ROWS = 5
_TOP_SHARES = (0.5, 0.1, 0.02)

# A p-value, and what was seen.
Finding = tuple[float, str]


@dataclass(frozen=True)
class Drift:
    """A small `p_value` says that the batch differs from the training rows, in some column or in its scores.

    `columns` has each column's `p_value`, corrected for the number of columns, and its largest `change`.
    """

    p_value: float
    columns: pd.DataFrame


def _as_many(new: np.ndarray, old: np.ndarray, rows: int, old_rows: int) -> np.ndarray:
    """Fisher's exact test: the chance that at least `new` of the `new + old` cases fall in the batch."""
    return hypergeom.sf(new - 1, rows + old_rows, new + old, rows)


def _shares(names: list[str], new: np.ndarray, old: np.ndarray, rows: int, old_rows: int) -> list[Finding]:
    """Two-sided, for each kind of cell that is neither absent nor all there is."""
    tested = np.flatnonzero((new + old > 0) & (new + old < rows + old_rows))
    if len(tested) == 0:
        return []
    new, old = new[tested], old[tested]
    p_values = 2 * np.minimum(_as_many(new, old, rows, old_rows), _as_many(old, new, old_rows, rows))
    return [
        (p_value, f"{names[kind]}: {count / rows:.1%} of rows, against {before / old_rows:.1%}")
        for kind, p_value, count, before in zip(tested, p_values, new, old, strict=True)
    ]


def _categories(column: CategoryColumn, labels: pd.Series, new: np.ndarray, old: np.ndarray) -> list[Finding]:
    places, unseen = new.astype(int), pd.factorize(labels[new == UNSEEN])
    places[new == UNSEEN] = len(column.categories) + unseen[0]
    names = np.array([*column.categories, *unseen[1]], object)
    counts = np.stack([np.bincount(part, minlength=len(names)) for part in (places, old.astype(int))])
    is_rare = counts.sum(0) < _FEWEST_ROWS
    kinds = [f"category {name[:80]!r}" if name else "missing" for name in names[~is_rare]] + ["rare categories"]
    now, before = np.c_[counts[:, ~is_rare], counts[:, is_rare].sum(1)]
    return _shares(kinds, now, before, len(new), len(old))


def _numbers(new: np.ndarray, old: np.ndarray, scale: float, is_odd: np.ndarray) -> list[Finding]:
    gaps = np.isnan(new), np.isnan(old)
    changed = np.count_nonzero(is_odd & ~gaps[0])
    counts = np.array([gaps[0].sum(), changed]), np.array([gaps[1].sum(), 0])
    findings = _shares(["missing", "other than its constant"], *counts, len(new), len(old))
    new, old = new[~gaps[0]], old[~gaps[1]]
    if scale and len(new) and len(old):
        # Tied values must stay tied, though one side may have passed through float32.
        test = ks_2samp(*(np.round(part / scale + 1e-5 / np.pi, 4) for part in (new, old)), method="asymp")
        quartiles = (", ".join(f"{q:.4g}" for q in np.quantile(part, [0.25, 0.5, 0.75])) for part in (new, old))
        findings.append((float(np.nan_to_num(test.pvalue, nan=1)), "quartiles {}, against {}".format(*quartiles)))
    return findings


def _least(findings: list[Finding]) -> Finding:
    """Bonferroni's correction."""
    p_value, words = min(findings, default=(1.0, ""))
    return min(1.0, p_value * max(1, len(findings))), words


def _columns(detector: Detector, x: pd.DataFrame) -> list[Finding]:
    encoder, cells, found = detector.encoder, detector.encoder.cells(x), []
    unfamiliar = odd_cells(encoder, cells)[0] > 0
    for column, new, old, is_odd in zip(encoder.columns, cells.T, detector.reference.T, unfamiliar.T, strict=True):
        if isinstance(column, CategoryColumn):
            found.append(_least(_categories(column, x[column.name], new, old)))
        else:
            found.append(_least(_numbers(new, old, column.scale and column.slack, is_odd)))
    return found


def _higher_scores(new: np.ndarray, old: np.ndarray) -> float:
    """Whether the batch holds too many of the highest scores. `old` has the calibration's margin against ties."""
    cuts = np.quantile(np.concatenate([new, old]), 1 - np.array(_TOP_SHARES))
    now, before = ((part[:, None] > cuts).sum(0) for part in (new, old))
    return min(1.0, len(cuts) * float(_as_many(now, before, len(new), len(old)).min()))


def drift(detector: Detector, x: pd.DataFrame) -> Drift:
    """Columns are compared with the reference rows, and scores with the calibration's. Each gets half of the level.

    Numbers take Kolmogorov and Smirnov's test, and shares take Fisher's. The scores see what no single column shows.
    """
    if x.empty:
        raise InputError("a test of drift needs at least one row")
    scores = detector.calibration.scores_of(detector.evidence(x))
    overall = _higher_scores(scores, detector.calibration.scores)
    found = _columns(detector, x) if len(detector.reference) else []
    names = detector.encoder.names[: len(found)].rename("column")
    columns = pd.DataFrame(found, names, ["p_value", "change"]).astype({"p_value": float})
    columns["p_value"] = (columns["p_value"] * len(columns)).clip(upper=1)
    return Drift(min(1.0, 2 * min(overall, *columns["p_value"])) if found else overall, columns)
