"""Conformal p-values and thresholds, from the scores of held-out rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.support.errors import require_fraction

COLUMNS = ["prediction", "score", "p_value", "flag"]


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


@dataclass(frozen=True)
class Calibration:
    """p = (1 + calibration scores at least as high) / (1 + calibration rows). All arrays are sorted.

    A row that is exchangeable with the calibration rows has P(p ≤ rate) ≤ rate, whatever the scorer.
    `own` and `strengths` are of the calibration rows' evidence, and `penalty` spans the scorer's scores.
    """

    scores: np.ndarray
    own: np.ndarray
    strengths: np.ndarray
    penalty: float

    @classmethod
    def of(cls, evidence: Evidence, penalty: float) -> "Calibration":
        own, strengths = np.sort(evidence.own), np.sort(evidence.strengths, 0)
        scores = cls(own, own, strengths, penalty).scores_of(evidence, is_among_them=True)
        # Rounding depends on the batch. The margin keeps a row from outscoring its own duplicate.
        margin = 1e-9 * (np.abs(scores) + np.median(np.abs(own)))
        # A small variance is the difference of two large numbers, and has their rounding.
        margin += np.minimum(1e-12 * penalty, 1e-4 * np.abs(scores))
        return cls(np.sort(scores + margin), own, strengths, penalty)

    @classmethod
    def of_scores(cls, scores: np.ndarray) -> "Calibration":
        """For a detector without guards."""
        return cls.of(Evidence(scores, *np.zeros((2, len(scores), 0))), 0.0)

    @classmethod
    def stored(cls, scores: np.ndarray) -> "Calibration":
        """The same from its `scores`."""
        return cls(scores, scores, np.zeros((len(scores), 0)), 0.0)

    def scores_of(self, evidence: Evidence, *, is_among_them: bool = False) -> np.ndarray:
        """A row whose alarm k other calibration rows match scores at least as the k-th highest of them does.

        So an alarm counts for as much as it is rare. One that no row matches also adds its weight times `penalty`.
        Ranks treat all rows alike, and the penalty comes from the training rows, so the guarantee holds.
        """
        count, scores = len(self.own), evidence.own.copy()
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

    def assessed(
        self, predictions: np.ndarray, scores: np.ndarray, false_alarm_rate: float, index: Any = None
    ) -> pd.DataFrame:
        values = predictions, scores, self.p_values(scores), scores > self.threshold(false_alarm_rate)
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)), index)

    def shortage(self, false_alarm_rate: float) -> str:
        """Why no row can be flagged at this rate, if so."""
        if len(self.scores) >= (needed := rows_to_flag(false_alarm_rate)):
            return ""
        return (
            f"no row can be flagged at a false-alarm rate of {false_alarm_rate:g}: that takes {needed} calibration "
            f"rows, and there are {len(self.scores)}. Raise the rate, or fit on more data."
        )
