"""One OOD set against one fit."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.analysis.metrics import bootstrap_intervals, ood_metrics
from pipeline.analysis.quantities import AUPR, AUROC, FLAGGED, FPR95_ID_POSITIVE, FPR95_OOD_POSITIVE
from pipeline.auditing.trial import ScorePair, share_of
from pipeline.core.types import Metric
from pipeline.detection.calibration.conformal import Calibration, Evidence

_SELECTION_RESAMPLES = 200


def _with_resamples(scores: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The scores in the first row, and a bootstrap resample in each of the others."""
    return np.vstack([scores, scores[random.integers(len(scores), size=(_SELECTION_RESAMPLES, len(scores)))]])


class Contest(NamedTuple):
    """The evidence against the rows `inside` and `outside` the distribution, for the selection and for the report.

    `design_effect` rows tell as much as one independent row.
    """

    calibration: Calibration
    inside: dict[str, Evidence]
    outside: dict[str, Evidence]
    rate: float
    design_effect: float

    def scores(self, part: str) -> ScorePair:
        """The scorer's own, without the guards."""
        return self.calibration.finite_scores(self.inside[part]), self.calibration.finite_scores(self.outside[part])

    def selection(self, random: np.random.Generator) -> np.ndarray:
        """The share flagged of the selection's OOD rows, and then of each resample.

        The selection rows set a threshold of their own: a choice that saw the calibration rows would bias them.
        """
        calibration = Calibration.of(self.inside["selection"], self.calibration.penalty)
        inside = _with_resamples(calibration.scores_of(self.inside["selection"], is_among_them=True), random)
        outside = _with_resamples(calibration.scores_of(self.outside["selection"]), random)
        count = inside.shape[1]
        # Resamples say little about the very highest scores.
        allowed = min(max(int(self.rate * (count + 1)), 3), count)
        shares = (outside > np.sort(inside)[:, -allowed, None]).mean(1)
        return shares[0] + math.sqrt(self.design_effect) * (shares - shares[0])

    def metrics(self, ood_set: str, resamples: int, seed: int) -> list[Metric]:
        """On the report's rows, with 95% intervals."""
        scores = self.scores("report")
        measured = ood_metrics(*scores)
        intervals = bootstrap_intervals(*scores, resamples, seed)
        metrics = []
        for quantity in (AUROC, AUPR, FPR95_ID_POSITIVE, FPR95_OOD_POSITIVE):
            value = getattr(measured, quantity.name)
            low, high = intervals.get(quantity.name, (None, None))
            if quantity.name in intervals and self.design_effect > 1:
                widened = value + math.sqrt(self.design_effect) * (np.array([low, high]) - value)
                low, high = widened.clip(0, 1).tolist()
            metrics.append(quantity.of(value, ood_set=ood_set, low=low, high=high))
        flags = self.calibration.flags(self.outside["report"], self.rate)
        return [*metrics, share_of(FLAGGED, flags, ood_set, self.design_effect)]
