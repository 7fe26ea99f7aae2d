"""Fit a detector, and calibrate it on rows that a fit has not seen. Copies of a row stay together."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.tensors import random_rows, taken
from pipeline.datasets.copies import first_rows, without
from pipeline.detection.calibration.conformal import Evidence, rows_to_flag
from pipeline.detection.detector import Detector
from pipeline.detection.fitting import Training
from pipeline.detection.representations.representation import Representation
from pipeline.support.errors import InputError

_ENOUGH_ROWS = 5000
_FOLDS = 10


@dataclass(frozen=True)
class Examples:
    """Ordinary inputs, with any targets."""

    representation: Representation
    x: Any
    y: pd.Series | None
    task: str
    seed: int

    def training(self, rows: np.ndarray, *, with_targets: bool = True) -> Training:
        y = self.y.iloc[rows] if with_targets and self.y is not None else None
        return Training.of(*self.representation.fit(taken(self.x, rows), self.seed, rows), y, self.task, self.seed)

    def _candidates(self, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """The groups of copies; and one row of each, in random order, and no more than calibration needs."""
        firsts = first_rows(groups := self.representation.copy_groups(self.x))
        return groups, firsts[random_rows(len(firsts), max(_ENOUGH_ROWS, rows_to_flag(rate)), self.seed).numpy()]

    def split_calibrated(self, fit: Callable[[Training], Detector], rate: float, share: float) -> Detector:
        groups, rows = self._candidates(rate)
        held_out = rows[: math.ceil(share * (groups.max() + 1))]
        if len(train := without(groups, held_out)) < 2:
            raise InputError(f"X has {len(self.x)} sample(s), which leaves fewer than two to train on")
        detector = fit(self.training(train))
        return detector.calibrated(detector.representation.readings(taken(self.x, held_out)), rate)

    def cross_calibrated(self, detector: Detector, fit: Callable[[Training], Detector], rate: float) -> Detector:
        """For a detector that trained on all rows. Each calibration row is scored by a `fit` that lacks it.

        Those fits lack at most a tenth of the rows, and knowing less errs towards fewer false alarms.
        """
        groups, rows = self._candidates(rate)
        found: list[Evidence] = []
        for fold in np.array_split(rows, min(len(rows), math.ceil(_FOLDS * len(rows) / (groups.max() + 1)))):
            twin = fit(self.training(without(groups, fold), with_targets=False))
            found += map(twin.evidence, twin.representation.readings(taken(self.x, fold)))
        return detector.with_evidence(Evidence.join(found), rate)
