"""Fit and calibrate a table's detector, in the way that suits its scorer and its rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pipeline.detection.calibrating import Examples, are_mostly_shared
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.table_scorers import CROSS_VALIDATED
from pipeline.detection.fitting import Training
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.views import Views
from pipeline.support.errors import InputError

# Beyond either, ten fits of the views take too long.
_MANY_ROWS, _MANY_CELLS = 1000, 50_000


@dataclass(frozen=True)
class TableFit:
    examples: Examples
    scorer: Scorer
    predicting: GPScorer | None
    rate: float

    def _fit(self, training: Training) -> Detector:
        return training.detector(self.scorer, self.predicting)

    def _on_all_rows(self) -> Detector:
        return self._fit(self.examples.training(np.arange(len(self.examples.x))))

    def calibrated_on(self, rows: pd.DataFrame) -> Detector:
        if are_mostly_shared(*(pd.util.hash_pandas_object(x, index=False).to_numpy() for x in (self.examples.x, rows))):
            raise InputError("most calibration rows are also training rows; pass others, or leave calibration out")
        detector = self._on_all_rows()
        return detector.calibrated(detector.representation.readings(rows), self.rate)

    def calibrated(self, share: float | None) -> Detector:
        """On a `share` of the rows. Without one, by cross-validation if the scorer allows it."""
        if share is not None or not isinstance(self.scorer, CROSS_VALIDATED):
            return self.examples.split_calibrated(self._fit, self.rate, share or self.examples.share_for(self.rate))
        detector, x = self._on_all_rows(), self.examples.x
        twin = partial(Training.detector, scorer=detector.scorer.twin() or self.scorer)
        is_slow = isinstance(self.scorer, Views) and (len(x) > _MANY_ROWS or x.size > _MANY_CELLS)
        return self.examples.cross_calibrated(detector, twin, self.rate, is_slow=is_slow)
