"""Conformal p-values and thresholds, from the scores of held-out rows."""

import math
from dataclasses import dataclass

import numpy as np

from pipeline.errors import require_fraction


def rows_to_flag(false_alarm_rate: float) -> int:
    """The fewest calibration rows with which a p-value can reach this rate."""
    require_fraction("false_alarm_rate", false_alarm_rate)
    return math.ceil(1 / false_alarm_rate - 1 - 1e-9)


@dataclass(frozen=True)
class Calibration:
    """p = (1 + calibration scores at least as high) / (1 + calibration rows). `scores` are sorted.

    A row that is exchangeable with the calibration rows has P(p ≤ rate) ≤ rate, whatever the scorer.
    """

    scores: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray) -> "Calibration":
        # Rounding depends on the batch. The margin keeps a row from outscoring its own duplicate.
        return cls(np.sort(scores + 1e-9 * (np.abs(scores) + np.median(np.abs(scores)))))

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        return (1 + len(self.scores) - np.searchsorted(self.scores, scores)) / (1 + len(self.scores))

    def threshold(self, false_alarm_rate: float) -> float:
        """Scores above it are flagged. It is infinite if there are too few calibration rows for this rate."""
        require_fraction("false_alarm_rate", false_alarm_rate)
        allowed = min(math.floor(false_alarm_rate * (len(self.scores) + 1) + 1e-9), len(self.scores))
        return float(self.scores[-allowed]) if allowed else math.inf

    def shortage(self, false_alarm_rate: float) -> str:
        """Why no row can be flagged at this rate, if so."""
        if len(self.scores) >= (needed := rows_to_flag(false_alarm_rate)):
            return ""
        return (
            f"no row can be flagged at a false-alarm rate of {false_alarm_rate:g}: that takes {needed} calibration "
            f"rows, and there are {len(self.scores)}. Raise the rate, or fit on more data."
        )
