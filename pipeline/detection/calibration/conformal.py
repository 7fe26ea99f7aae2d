"""Conformal p-values and thresholds, from the scores of held-out rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.support.errors import InputError, require_fraction


def rows_to_flag(false_alarm_rate: float) -> int:
    """The fewest calibration rows with which a p-value can reach this rate."""
    require_fraction("false_alarm_rate", false_alarm_rate)
    return math.ceil(1 / false_alarm_rate - 1 - 1e-9)


class Evidence(NamedTuple):
    """What is known of some rows before calibration: the scorer's `own` scores, and the guards' alarms."""

    own: np.ndarray
    strengths: np.ndarray
    weights: np.ndarray

    @classmethod
    def join(cls, parts: Iterable["Evidence"]) -> "Evidence":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _finite(scores: np.ndarray, known: np.ndarray) -> np.ndarray:
    """An infinite score is put beyond the `known` ones, by their range. One that is not a number counts as +∞."""
    low, high = (known.min(), known.max()) if len(known) else (-1e150, 1e150)
    span = high - low or abs(high) or 1.0
    return np.nan_to_num(scores, nan=high + span, posinf=high + span, neginf=low - span)


@dataclass(frozen=True)
class Calibration:
    """p = (1 + calibration scores at least as high) / (1 + calibration rows). All arrays are sorted.

    A row that is exchangeable with the calibration rows has P(p ≤ rate) ≤ rate, whatever the scorer.
    `own` and `strengths` are of the calibration rows' evidence, and `penalty` spans the scorer's scores.
    `known` holds the lowest and the highest finite score of those rows.
    """

    scores: np.ndarray
    own: np.ndarray
    strengths: np.ndarray
    penalty: float
    known: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence, penalty: float) -> "Calibration":
        if not len(finite := evidence.own[np.isfinite(evidence.own)]):
            raise InputError("the scorer gives no calibration row a finite score, and so cannot tell rows apart")
        known = np.array([finite.min(), finite.max()])
        own, strengths = np.sort(_finite(evidence.own, known)), np.sort(evidence.strengths, 0)
        scores = cls(own, own, strengths, penalty, known).scores_of(evidence, is_among_them=True)
        # Rounding depends on the batch. The margin keeps a row from outscoring its own duplicate.
        margin = 1e-9 * (np.abs(scores) + np.median(np.abs(own)))
        # A small variance is the difference of two large numbers, and has their rounding.
        margin += np.minimum(1e-12 * penalty, 1e-4 * np.abs(scores))
        return cls(np.sort(scores + margin), own, strengths, penalty, known)

    @classmethod
    def stored(cls, scores: np.ndarray) -> "Calibration":
        """For a detector without guards, from its `scores`."""
        return cls(scores, scores, np.zeros((len(scores), 0)), 0.0, scores[[0, -1]] if len(scores) else scores)

    def own_scores(self, evidence: Evidence) -> np.ndarray:
        """The scorer's, all finite."""
        return _finite(evidence.own, self.known)

    def scores_of(self, evidence: Evidence, *, is_among_them: bool = False) -> np.ndarray:
        """A row whose alarm k other calibration rows match scores at least as the k-th highest of them does.

        So an alarm counts for as much as it is rare. One that no row matches also adds its weight times `penalty`.
        Ranks treat all rows alike, and the penalty comes from the training rows, so the guarantee holds.
        """
        count, scores = len(self.own), self.own_scores(evidence)
        floors = np.full(len(scores), -np.inf)
        for guard in np.flatnonzero(evidence.strengths.any(0)):
            rows = np.flatnonzero(evidence.strengths[:, guard])
            strengths = evidence.strengths[rows, guard]
            matching = count - np.searchsorted(self.strengths[:, guard], strengths) - is_among_them
            rank = np.maximum(matching, np.ceil((1 - strengths) * (count + 1))).astype(int)
            floors[rows] = np.maximum(floors[rows], self.own[-rank.clip(1, count)])
            scores[rows] += self.penalty * evidence.weights[rows, guard] * (rank == 0)
        return np.maximum(scores, floors)

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        return (1 + len(self.scores) - np.searchsorted(self.scores, scores)) / (1 + len(self.scores))

    def threshold(self, false_alarm_rate: float) -> float:
        """Scores above it are flagged. It is infinite if there are too few calibration rows for this rate."""
        require_fraction("false_alarm_rate", false_alarm_rate)
        allowed = min(math.floor(false_alarm_rate * (len(self.scores) + 1) + 1e-9), len(self.scores))
        return float(self.scores[-allowed]) if allowed else math.inf

    def shortage(self, false_alarm_rate: float) -> str:
        """Why the scorer can flag no row at this rate, if so."""
        start = f"no row can be flagged at a false-alarm rate of {false_alarm_rate:g}"
        if len(self.scores) < (needed := rows_to_flag(false_alarm_rate)):
            return (
                f"{start}: that takes {needed} calibration rows, and there are {len(self.scores)}. "
                "Raise the rate, or fit on more data."
            )
        if (share := np.mean(self.own > self.known[1])) >= false_alarm_rate:
            return f"{start} but by a guard, as the scorer is infinite or NaN on {share:.0%} of ordinary rows."
        return ""
