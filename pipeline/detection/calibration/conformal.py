"""Conformal p-values and thresholds, from the scores of held-out rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from pipeline.detection.calibration.lengths import LengthEffect
from pipeline.support.errors import InputError, require_fraction

# Control of false discoveries is weak if more than this share of a batch must stand out before any row is flagged.
_MOST_NEEDED = 0.02


def rows_to_flag(false_alarm_rate: float) -> int:
    """The fewest calibration rows with which a p-value can reach this rate."""
    require_fraction("false_alarm_rate", false_alarm_rate)
    return math.ceil(1 / false_alarm_rate - 1 - 1e-9)


def require_rows_for(false_alarm_rate: float, rows: int) -> None:
    needed = rows_to_flag(false_alarm_rate)
    if rows < needed:
        lowest = Context(prec=2, rounding=ROUND_CEILING).divide(1, rows + 1)
        raise InputError(
            f"no row could be flagged at a false-alarm rate of {false_alarm_rate:g}: that takes {needed:,} calibration "
            f"rows, and there are {rows:,}. The lowest rate that these allow is {lowest}. Raise the rate, or fit on "
            "more data"
        )


class Evidence(NamedTuple):
    """What is known of some rows before calibration: the scorer's `raw_scores`, and the guards' alarms.

    A row `is_faulty` if it has a bad cell, or breaks a declared bound. A long text has the highest score of its
    windows, and its entry in `lengths` counts those.
    """

    raw_scores: np.ndarray
    strengths: np.ndarray
    weights: np.ndarray
    is_faulty: np.ndarray
    lengths: np.ndarray

    @classmethod
    def join(cls, parts: Iterable["Evidence"]) -> "Evidence":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _finite(scores: np.ndarray, known: np.ndarray) -> np.ndarray:
    """An infinite score is put beyond the `known` ones, by their range. One that is not a number counts as +∞."""
    low, high = (known.min(), known.max()) if len(known) else (-1e150, 1e150)
    span = high - low
    if span == 0:
        span = abs(high) or 1.0
    return np.nan_to_num(scores, nan=high + span, posinf=high + span, neginf=low - span)


@dataclass(frozen=True)
class Calibration:
    """p = (1 + calibration scores at least as high) / (1 + calibration rows). All arrays are sorted.

    A row that is exchangeable with the calibration rows has P(p ≤ rate) ≤ rate, whatever the scorer.
    `raw_scores` and `strengths` are of the calibration rows' evidence, and `penalty` spans the scorer's scores.
    `finite_range` holds the lowest and the highest finite score of those rows.
    A text's score is taken less the `length_effect`, so that its length alone raises no alarm.
    """

    scores: np.ndarray
    raw_scores: np.ndarray
    strengths: np.ndarray
    penalty: float
    finite_range: np.ndarray
    length_effect: LengthEffect = LengthEffect()  # noqa: RUF009

    @classmethod
    def of(cls, evidence: Evidence, penalty: float) -> "Calibration":
        is_finite = np.isfinite(evidence.raw_scores)
        if not is_finite.any():
            raise InputError("the scorer gives no calibration row a finite score, and so cannot tell rows apart")
        effect = LengthEffect.of(evidence.raw_scores[is_finite], evidence.lengths[is_finite])
        levelled = evidence.raw_scores - effect.at(evidence.lengths)
        finite_range = np.array([levelled[is_finite].min(), levelled[is_finite].max()])
        raw_scores = np.sort(_finite(levelled, finite_range))
        strengths = np.sort(evidence.strengths, 0)
        provisional = cls(raw_scores, raw_scores, strengths, penalty, finite_range, effect)
        scores = provisional.scores_of(evidence, is_among_them=True)
        margin = provisional._rounding_margin(scores)
        # A small variance is the difference of two large numbers, and has their rounding.
        margin += np.minimum(1e-12 * penalty, 1e-4 * np.abs(scores))
        return replace(provisional, scores=np.sort(scores + margin))

    @classmethod
    def stored(cls, scores: np.ndarray) -> "Calibration":
        """For a detector without guards, from its `scores`."""
        finite_range = scores[[0, -1]] if len(scores) else scores
        return cls(scores, scores, np.zeros((len(scores), 0)), 0.0, finite_range)

    @property
    def has_guards(self) -> bool:
        return self.strengths.shape[1] > 0

    def _rounding_margin(self, scores: np.ndarray) -> np.ndarray:
        """Rounding depends on the batch. This margin keeps a row from outscoring its own duplicate."""
        return 1e-9 * (np.abs(scores) + np.median(np.abs(self.raw_scores)))

    def finite_scores(self, evidence: Evidence) -> np.ndarray:
        """The scorer's, all finite."""
        return _finite(evidence.raw_scores - self.length_effect.at(evidence.lengths), self.finite_range)

    def scores_of(self, evidence: Evidence, *, is_among_them: bool = False) -> np.ndarray:
        """A row whose alarm k other calibration rows match scores at least as the k-th highest of them does.

        So an alarm counts for as much as it is rare. One that no row matches also adds its weight times `penalty`.
        Ranks treat all rows alike, and the penalty comes from the training rows, so the guarantee holds.
        """
        count = len(self.raw_scores)
        scores = self.finite_scores(evidence)
        floors = np.full(len(scores), -np.inf)
        for guard in np.flatnonzero(evidence.strengths.any(0)):
            rows = np.flatnonzero(evidence.strengths[:, guard])
            strengths = evidence.strengths[rows, guard]
            matching = count - np.searchsorted(self.strengths[:, guard], strengths)
            if is_among_them:
                matching -= 1
            rank = np.maximum(matching, np.ceil((1 - strengths) * (count + 1))).astype(int)
            floors[rows] = np.maximum(floors[rows], self.raw_scores[-rank.clip(1, count)])
            scores[rows] += self.penalty * evidence.weights[rows, guard] * (rank == 0)
        if evidence.is_faulty.any():
            floors[evidence.is_faulty] = self.scores[-1] + (self.penalty or 1.0)
        return np.maximum(scores, floors)

    def with_recurring(self, scores: np.ndarray, shares: np.ndarray) -> "Calibration":
        """Safe also if rows with these `scores` recur, each as its share of new rows.

        With w their total share, p(s) = max(p₀(s), (1 − w) p₀(s) + Σ_{scoreᵢ ≥ s} shareᵢ).
        """
        count = len(self.scores)
        mass_per_row = max(0.0, 1 - shares.sum()) / (count + 1)
        values = np.concatenate([self.scores, scores + self._rounding_margin(scores)])
        masses = np.concatenate([np.full(count, mass_per_row), shares])
        descending = np.argsort(-values, kind="stable")
        p_values = mass_per_row + masses[descending].cumsum()
        # The threshold for each rate k / (count + 1) is the first value whose p-value exceeds that rate.
        places = np.searchsorted(p_values, (np.arange(count) + 1.000001) / (count + 1))
        thresholds = values[descending][places.clip(max=len(values) - 1)]
        return replace(self, scores=np.maximum(self.scores, thresholds[::-1]))

    def with_design_effect(self, effect: float) -> "Calibration":
        """Where `effect` rows count as one, so do they in the 1 + … of the p-value, as far as the scores reach."""
        count = len(self.scores)
        ranks = np.arange(count, 0, -1)
        lowered = np.floor(ranks - (effect - 1) * (1 - ranks / (count + 1)) + 0.5).astype(int)
        return replace(self, scores=self.scores[-lowered.clip(1)])

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        return (1 + len(self.scores) - np.searchsorted(self.scores, scores)) / (1 + len(self.scores))

    def threshold(self, false_alarm_rate: float) -> float:
        """Scores above it are flagged. It is infinite if there are too few calibration rows for this rate."""
        require_fraction("false_alarm_rate", false_alarm_rate)
        allowed = min(math.floor(false_alarm_rate * (len(self.scores) + 1) + 1e-9), len(self.scores))
        return float(self.scores[-allowed]) if allowed else math.inf

    def flags(self, evidence: Evidence, false_alarm_rate: float) -> np.ndarray:
        return self.scores_of(evidence) > self.threshold(false_alarm_rate)

    def discovery_level(self, p_values: np.ndarray, false_discovery_rate: float) -> tuple[float, str]:
        """The highest p-value that Benjamini and Hochberg's rule flags in this batch; and a warning, if it is weak.

        The rule holds for conformal p-values, although they share their calibration rows (Bates et al., 2023).
        """
        require_fraction("false_discovery_rate", false_discovery_rate)
        least = 1 / (len(self.scores) + 1)
        if not len(p_values):
            return least / 2, ""
        discoveries = p_values[false_discovery_control(p_values) <= false_discovery_rate]
        level = max(least / 2, discoveries.max(initial=0))
        needed = math.ceil(len(p_values) * least / false_discovery_rate)
        is_held_back = (p_values == least).any() or needed > _MOST_NEEDED * len(p_values)
        if level >= least or needed == 1 or not is_held_back:
            return level, ""
        return level, (
            f"with {len(self.scores):,} calibration rows, control of false discoveries at {false_discovery_rate:g} "
            f"can flag nothing among {len(p_values):,} rows unless {needed:,} or more stand out. "
            "Fit on more rows, score smaller batches, or use the false-alarm rate."
        )

    def require_reach(self, false_alarm_rate: float) -> None:
        """Refuse a rate at which no row could be flagged, however odd."""
        require_rows_for(false_alarm_rate, len(self.scores))

    def blindness(self, false_alarm_rate: float) -> str:
        """Why the scorer can flag no row at this rate, if so."""
        share = np.mean(self.raw_scores > self.finite_range[1])
        if share < false_alarm_rate:
            return ""
        return (
            f"no row can be flagged at a false-alarm rate of {false_alarm_rate:g} but by a guard, as the scorer is "
            f"infinite or NaN on {share:.0%} of ordinary rows."
        )
