"""Is a whole batch like the training inputs? Two-sample tests of numbers, of shares and of scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, ks_2samp

_TOP_SHARES = (0.5, 0.1, 0.02)
# Below this, the asymptotic test can give p = 0.
_FEWEST_FOR_ASYMPTOTICS = 50

# A p-value, and what was seen.
Finding = tuple[float, str]


@dataclass(frozen=True)
class Drift:
    """A small `p_value` says that the batch differs from the training inputs, in some column or in its scores.

    `columns` has each column's `p_value`, corrected for the number of columns, and its largest `change`.
    """

    p_value: float
    columns: pd.DataFrame

    @classmethod
    def of(cls, scores: np.ndarray, calibration_scores: np.ndarray, changes: dict[str, Finding]) -> "Drift":
        """The columns and the scores each get half of the level. The scores see what no single column shows."""
        overall = _higher_scores(scores, calibration_scores)
        columns = pd.DataFrame(list(changes.values()), pd.Index(changes, name="column"), ["p_value", "change"])
        columns["p_value"] = (columns["p_value"].astype(float) * len(columns)).clip(upper=1)
        return cls(min(1.0, 2 * min(overall, *columns["p_value"])) if changes else overall, columns)


def _as_many(new: np.ndarray, old: np.ndarray, rows: int, old_rows: int) -> np.ndarray:
    """Fisher's exact test: the chance that at least `new` of the `new + old` cases fall in the batch."""
    return hypergeom.sf(new - 1, rows + old_rows, new + old, rows)


def compared_numbers(new: np.ndarray, old: np.ndarray, scale: float) -> Finding:
    """Kolmogorov and Smirnov's test. Values within `scale`/10,000 tie, as one side may have passed through float32."""
    method = "asymp" if min(len(new), len(old)) >= _FEWEST_FOR_ASYMPTOTICS else "exact"
    test = ks_2samp(*(np.round(part / scale + 1e-5 / np.pi, 4) for part in (new, old)), method=method)
    quartiles = (", ".join(f"{q:.4g}" for q in np.quantile(part, [0.25, 0.5, 0.75])) for part in (new, old))
    return float(np.nan_to_num(test.pvalue, nan=1)), "quartiles {}, against {}".format(*quartiles)


def compared_shares(names: list[str], new: np.ndarray, old: np.ndarray, rows: int, old_rows: int) -> list[Finding]:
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


def strongest(findings: list[Finding]) -> Finding:
    """The least p-value, with Bonferroni's correction."""
    p_value, words = min(findings, default=(1.0, ""))
    return min(1.0, p_value * max(1, len(findings))), words


def _higher_scores(new: np.ndarray, old: np.ndarray) -> float:
    """Whether the batch holds too many of the highest scores. `old` has the calibration's margin against ties."""
    cuts = np.quantile(np.concatenate([new, old]), 1 - np.array(_TOP_SHARES))
    now, before = ((part[:, None] > cuts).sum(0) for part in (new, old))
    return min(1.0, len(cuts) * float(_as_many(now, before, len(new), len(old)).min()))
