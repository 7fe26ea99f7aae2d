"""Fit and calibrate a table's detector, in the way that suits its scorer and its rows."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pipeline.detection.calibration.caveats import repeated_rows
from pipeline.detection.calibration.dependence import dependence_warning, flags_on_new, suspect_of
from pipeline.detection.calibration.holding_out import Examples
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.table_scorers import CROSS_VALIDATED
from pipeline.detection.fitting import Training
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.views import Views
from pipeline.support.errors import InputError

# Beyond either, ten fits of the views take too long.
_MANY_ROWS, _MANY_CELLS = 1000, 50_000
_DEFAULT_SHARE = 0.25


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
        detector = self._on_all_rows()
        return detector.calibrated(detector.representation.readings(rows), self.rate)

    def calibrated(self, share: float | None) -> Detector:
        """On a `share` of the rows. Without one, by cross-validation if the scorer allows it."""
        if share is not None or not isinstance(self.scorer, CROSS_VALIDATED):
            return self.examples.split_calibrated(self._fit, self.rate, share or _DEFAULT_SHARE)
        detector, x = self._on_all_rows(), self.examples.x
        twin = partial(Training.detector, scorer=detector.scorer.twin() or self.scorer)
        is_slow = isinstance(self.scorer, Views) and (len(x) > _MANY_ROWS or x.size > _MANY_CELLS)
        return self.examples.cross_calibrated(detector, twin, self.rate, is_slow=is_slow)

    def doubts(self, detector: Detector, unused: pd.DataFrame | None) -> list[str]:
        """What the rows' repeats say of the rate. With their `unused` columns, also what their dependence does."""
        examples, found = self.examples, [repeated_rows(self.examples.grouping, self.rate)]
        if unused is None or examples.declared:
            return found
        if suspect := suspect_of(examples.x, unused, detector.representation.encoder, examples.seed):  # type: ignore[attr-defined]
            # A fit that fails on part of the rows must not undo the one that has worked on all.
            with suppress(InputError):
                fit = partial(Training.detector, scorer=self.scorer)
                flags = flags_on_new(examples, suspect.grouping, fit, self.rate)
                found.append(dependence_warning(suspect, flags, self.rate))
        return found
