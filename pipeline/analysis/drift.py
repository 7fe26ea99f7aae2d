"""Is a whole batch like the training inputs? Two-sample tests of numbers, of shares and of scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, ks_2samp

_TOP_SHARES = (0.5, 0.1, 0.02)
# Below this, the asymptotic test can give p = 0.
_FEWEST_FOR_ASYMPTOTICS = 50


class Finding(NamedTuple):
    """`effect` is a difference between two shares of rows, from 0 to 1. `change` says what was seen."""

    p_value: float = 1.0
    change: str = ""
    effect: float = 0.0

    def deflated(self, inflation: float) -> "Finding":
        """For rows that depend on each other, so that the statistic's variance is `inflation` times the assumed.

        p → 2 (p/2)^(1/inflation). That is exact in the tail of Kolmogorov's law, and cautious for a normal one.
        """
        return self._replace(p_value=min(1.0, 2 * (max(self.p_value, 1e-300) / 2) ** (1 / float(inflation))))


@dataclass(frozen=True)
class Drift:
    """Whether a batch differs from the training inputs, in some column or as whole inputs.

    Attributes
    ----------
    p_value : float
        Small if it does.
    columns : DataFrame
        Each column's `p_value`, corrected for the number of columns, its clearest `change`, and the `effect` of that.
        An effect is the largest difference between the batch and training in the share of rows below some value, in
        some category, or with a large error. It runs from 0 to 1, and does not grow with the batch.
    whole : Finding
        The `p_value` and `effect` of the test of whole inputs, which sees what no single column shows.
    """

    p_value: float
    columns: pd.DataFrame
    whole: Finding = Finding()  # noqa: RUF009

    @classmethod
    def of(cls, whole: Finding, changes: dict[str, Finding]) -> "Drift":
        """The columns and the whole inputs each get half of the level."""
        columns = pd.DataFrame(list(changes.values()), pd.Index(changes, name="column"), Finding._fields)
        columns["p_value"] = (columns["p_value"].astype(float) * len(columns)).clip(upper=1)
        p_value = min(1.0, 2 * min(whole.p_value, *columns["p_value"])) if changes else whole.p_value
        return cls(p_value, columns, whole)

    def effect(self, level: float = 0.05) -> float:
        """The largest effect among those findings that make the batch drift at this `level`, or else zero."""
        share = level / 2 if len(self.columns) else level
        effects = list(self.columns["effect"][self.columns["p_value"] <= share])
        if self.whole.p_value <= share:
            effects.append(self.whole.effect)
        return float(max(effects, default=0))


def _as_many(new: np.ndarray, old: np.ndarray, rows: int, old_rows: int) -> np.ndarray:
    """Fisher's exact test: the chance that at least `new` of the `new + old` cases fall in the batch."""
    return hypergeom.sf(new - 1, rows + old_rows, new + old, rows)


def _quartiles(values: np.ndarray) -> str:
    return ", ".join(f"{quartile:.4g}" for quartile in np.quantile(values, [0.25, 0.5, 0.75]))


def compared_numbers(new: np.ndarray, old: np.ndarray, scale: float) -> Finding:
    """Kolmogorov and Smirnov's test. Values within `scale`/10,000 tie, as one side may have passed through float32."""
    method = "asymp" if min(len(new), len(old)) >= _FEWEST_FOR_ASYMPTOTICS else "exact"
    test = ks_2samp(*(np.round(part / scale + 1e-5 / np.pi, 4) for part in (new, old)), method=method)
    change = f"quartiles {_quartiles(new)}, against {_quartiles(old)}"
    return Finding(float(np.nan_to_num(test.pvalue, nan=1)), change, float(test.statistic))


def compared_shares(names: list[str], new: np.ndarray, old: np.ndarray, rows: int, old_rows: int) -> list[Finding]:
    """Two-sided, for each kind of cell that is neither absent nor all there is."""
    tested = np.flatnonzero((new + old > 0) & (new + old < rows + old_rows))
    if len(tested) == 0:
        return []
    new, old = new[tested], old[tested]
    p_values = 2 * np.minimum(_as_many(new, old, rows, old_rows), _as_many(old, new, old_rows, rows))
    return [
        Finding(float(p_value), f"{names[kind]}: {now:.1%} of rows, against {before:.1%}", abs(now - before))
        for kind, p_value, now, before in zip(tested, p_values, new / rows, old / old_rows, strict=True)
    ]


def compared_tops(new: np.ndarray, old: np.ndarray) -> Finding:
    """Whether the batch holds too many of the highest values: of the upper half, tenth or fiftieth."""
    cuts = np.quantile(np.concatenate([new, old]), 1 - np.array(_TOP_SHARES), method="lower")
    now, before = ((part[:, None] > cuts).sum(0) for part in (new, old))
    p_value = min(1.0, len(cuts) * float(_as_many(now, before, len(new), len(old)).min()))
    excess = ks_2samp(new, old, alternative="less", method="asymp").statistic
    return Finding(p_value, "", abs(float(excess)))


def strongest(findings: Iterable[Finding]) -> Finding:
    """The one with the least p-value, with Bonferroni's correction."""
    findings = list(findings)
    best = min(findings, key=lambda finding: (finding.p_value, -finding.effect), default=Finding())
    return best._replace(p_value=min(1.0, best.p_value * max(1, len(findings))))
