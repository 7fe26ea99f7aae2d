"""From a table's typed rows to its threshold: split, fit and calibrate, in the way that suits the scorer."""

import pandas as pd

from pipeline.detection.calibrating import calibrated_on, cross_calibrated
from pipeline.detection.calibration.splitting import are_mostly_shared
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.table_scorers import CROSS_VALIDATED, TableScorers
from pipeline.detection.fitting import Examples
from pipeline.detection.scorers.views import Views
from pipeline.support.errors import InputError

# Beyond either, ten fits of the views take too long.
_MANY_ROWS = 1000
_MANY_CELLS = 50_000


def fit_with_calibration_rows(examples: Examples, scorers: TableScorers, rate: float, rows: pd.DataFrame) -> Detector:
    """All examples train, and the user's other `rows` calibrate."""
    keys = (pd.util.hash_pandas_object(x, index=False).to_numpy() for x in (examples.x, rows))
    if are_mostly_shared(*keys):
        raise InputError("most calibration rows are also training rows; pass others, or leave calibration out")
    detector = examples.training(examples.rows).detector(*scorers)
    detector, _ = detector.calibrated(detector.representation.readings(rows), rate)
    return detector


def fit_holding_out(examples: Examples, scorers: TableScorers, rate: float, share: float | None) -> Detector:
    """A `share` of the rows calibrates. Without one, cross-validation does, if the scorer allows it."""
    if share is not None or not isinstance(scorers.scorer, CROSS_VALIDATED):
        split = examples.splitter.split_for(rate, share)
        detector = examples.training(split.train).detector(*scorers)
        return calibrated_on(detector, examples, split.held_out, rate)
    is_large = len(examples.x) > _MANY_ROWS or examples.x.size > _MANY_CELLS
    folds = examples.splitter.folds_for(rate, is_slow=is_large and isinstance(scorers.scorer, Views))
    detector = examples.training(examples.rows).detector(*scorers)
    return cross_calibrated(detector, examples, folds, detector.scorer.twin() or scorers.scorer, rate)
