"""Fit a detector, and calibrate it on rows that a fit has not seen. Copies of a row stay together."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from pipeline.core.tensors import random_rows
from pipeline.detection.calibration import Evidence, rows_to_flag
from pipeline.detection.copies import copy_groups, first_rows, without
from pipeline.detection.detector import Detector
from pipeline.detection.scorers.scorer import Scorer
from pipeline.support.errors import InputError

Fit = Callable[..., Detector]
_ENOUGH_ROWS = 5000
_FOLDS = 10


def _candidates(groups: np.ndarray, rate: float, seed: int) -> np.ndarray:
    """One row of each group, in random order, and no more than calibration needs."""
    firsts = first_rows(groups)
    return firsts[random_rows(len(firsts), max(_ENOUGH_ROWS, rows_to_flag(rate)), seed).numpy()]


def split_calibrated(
    fit: Fit, scorer: Scorer, x: pd.DataFrame, y: pd.Series | None, rate: float, seed: int, share: float
) -> Detector:
    groups = copy_groups(x)
    held_out = _candidates(groups, rate, seed)[: math.ceil(share * (groups.max() + 1))]
    if len(train := without(groups, held_out)) < 2:
        raise InputError(f"X has {len(x)} sample(s), which leaves fewer than two to train on")
    detector = fit(scorer, x=x.iloc[train], y=None if y is None else y.iloc[train])
    return detector.calibrated(detector.evidence(x.iloc[held_out]), rate)


def cross_calibrated(
    fit: Fit, scorer: Scorer, x: pd.DataFrame, y: pd.Series | None, rate: float, seed: int
) -> Detector:
    """All rows train. Each calibration row is scored by a fit that lacks it, among at most a tenth of the rows.

    Those fits know less than the detector does, which errs towards fewer false alarms.
    """
    detector, groups = fit(scorer, x=x, y=y), copy_groups(x)
    rows, twin = _candidates(groups, rate, seed), detector.scorer.for_folds()
    folds = np.array_split(rows, min(len(rows), math.ceil(_FOLDS * len(rows) / (groups.max() + 1))))
    found = (fit(twin, x=x.iloc[without(groups, fold)], y=None).evidence(x.iloc[fold]) for fold in folds)
    return detector.calibrated(Evidence.join(found), rate)
