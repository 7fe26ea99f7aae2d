"""Fit a detector, and calibrate it on rows that a fit has not seen. Rows that belong together stay together."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from pipeline.core.tensors import random_rows, taken
from pipeline.detection.calibration.caveats import few_independent_rows
from pipeline.detection.calibration.conformal import Evidence, rows_to_flag
from pipeline.detection.calibration.grouping import COPIES, GROUPS, TIME, Grouping
from pipeline.detection.detector import Detector
from pipeline.detection.fitting import Training
from pipeline.detection.representations.representation import Representation
from pipeline.inputs.tables.copies import first_rows
from pipeline.support.errors import InputError

Fit = Callable[[Training], Detector]
_ENOUGH_ROWS = 5000
_FOLDS = 10
# A fit that is slow has fewer folds, and half its rows calibrate it, or at least this many.
_FEWER_FOLDS, _FEWER_ROWS = 5, 1000
_MOST_RECURRING = 2000
_HIGH = 0.95
_MOST_SHARED = 0.5
_USUALLY_HELD_OUT, _MOST_HELD_OUT = 0.25, 0.5


@dataclass(frozen=True)
class Examples:
    """Ordinary inputs, with any targets. Without a `declared` grouping, only copies belong together."""

    representation: Representation
    x: Any
    y: pd.Series | None
    task: str
    seed: int
    declared: Grouping | None = None

    @cached_property
    def grouping(self) -> Grouping:
        return self.declared or Grouping(self.representation.copy_groups(self.x))

    def among(self, rows: np.ndarray) -> "Examples":
        y, declared = None if self.y is None else self.y.iloc[rows], self.declared and self.declared.among(rows)
        return replace(self, x=taken(self.x, rows), y=y, declared=declared)

    def training(self, rows: np.ndarray, *, with_targets: bool = True) -> Training:
        y = self.y.iloc[rows] if with_targets and self.y is not None else None
        fitted, reading = self.representation.fit(taken(self.x, rows), self.seed, rows)
        if self.declared:
            reading = replace(reading, groups=torch.from_numpy(self.declared.blocks()[rows]))
        if with_targets:
            fitted = fitted.knowing(self.grouping.among(rows), y, self.task)
        return Training.of(fitted, reading, y, self.task, self.seed)

    def queue(self) -> np.ndarray:
        return self.grouping.queue(lambda count: random_rows(count, count, self.seed).numpy())

    def thinned(self, rows: np.ndarray, most: int) -> np.ndarray:
        return rows if len(rows) <= most else rows[random_rows(len(rows), most, self.seed).sort().values.numpy()]

    def _require_training_rows(self, train: np.ndarray, held_out: np.ndarray) -> None:
        if len(train) >= 2 and len(held_out):
            return
        kind, count = self.grouping.kind, len(self.grouping.sizes)
        if kind == COPIES:
            raise InputError(f"X has {count} distinct sample(s), which leaves fewer than two to train on")
        raise InputError(f"{kind} has {count} distinct value(s), which leaves too few rows when one is held out")

    def share_for(self, rate: float) -> float:
        """To hold out: a quarter, or up to half where this rate needs so many."""
        # The held-out rows end with the nearest whole group.
        spare = 0 if self.grouping.kind == COPIES else self.grouping.sizes.max() / 2
        return min(_MOST_HELD_OUT, max(_USUALLY_HELD_OUT, (rows_to_flag(rate) + spare - 0.5) / len(self.queue())))

    def split(self, share: float, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that train, and at `most` so many of those that are held out."""
        size = math.ceil(share * len(queue := self.queue()))
        (held_out,) = self.grouping.pieces(queue, [min(size, most) if self.grouping.kind == COPIES else size])
        self._require_training_rows(train := self.grouping.rest(held_out), held_out)
        return train, self.thinned(held_out, most)

    def _folds(self, most: int, parts: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each fold is one of so many `parts`. In time it is a tenth, in the later half, and follows its training."""
        grouping, queue = self.grouping, self.queue()
        if grouping.kind == COPIES:
            rows = queue[:most]
            folds = np.array_split(rows, min(len(rows), math.ceil(parts * len(rows) / len(queue))))
        elif grouping.kind == GROUPS:
            folds = grouping.pieces(queue, [math.ceil(len(queue) / parts)] * (parts - 1))
            folds.append(queue[sum(map(len, folds)) :])
            # Each fold costs a fit, and a few of them may hold all the groups that are needed.
            folds = folds[: math.ceil(parts * most / len(grouping.sizes))]
        else:
            folds = grouping.pieces(queue, [math.ceil(len(queue) / _FOLDS)] * (_FOLDS // 2))
        folds = [fold for fold in folds if len(fold)] or [queue]
        for fold in folds:
            is_earlier = grouping.labels < grouping.labels[fold].min()
            train = np.flatnonzero(is_earlier) if grouping.kind == TIME else grouping.rest(fold)
            self._require_training_rows(train, fold)
            yield train, self.thinned(fold, math.ceil(most / len(folds)))

    def made_cautious(self, detector: Detector, rows: np.ndarray, scores: np.ndarray) -> Detector:
        """For a detector that was calibrated on these held-out `rows`, to which its scorer gave these `scores`.

        Repeated rows were held out as copies. Where they recur instead, the threshold holds too.
        """
        grouping, calibration = self.grouping, detector.calibration
        if grouping.kind != COPIES:
            # The threshold rests on the highest scores, but they are too few to show all their dependence.
            is_high = scores > np.quantile(scores, _HIGH, method="lower")
            held_out = grouping.among(rows)
            of_highest, of_all = held_out.design_effect(np.c_[is_high, scores])
            caveat = few_independent_rows(held_out, scores, of_all, detector.false_alarm_rate)
            raised = calibration.with_design_effect(math.sqrt(of_highest * of_all))
            told = detector.representation.with_dependence(held_out, of_all, grouping.thinning_of(rows))
            return replace(
                detector, representation=told, calibration=raised, caveat=caveat, how_calibrated=grouping.in_words
            )
        commonest = np.argsort(-grouping.sizes, kind="stable")[:_MOST_RECURRING]
        if not len(repeated := commonest[grouping.sizes[commonest] > 1]):
            return detector
        recurring = detector.assess(taken(self.x, first_rows(grouping.labels)[repeated]))["score"].to_numpy()
        shares = grouping.sizes[repeated] / len(grouping.labels)
        return replace(detector, calibration=calibration.with_recurring(recurring, shares))

    def split_calibrated(self, fit: Fit, rate: float, share: float) -> Detector:
        train, held_out = self.split(share, max(_ENOUGH_ROWS, rows_to_flag(rate)))
        detector = fit(self.training(train))
        detector, evidence = detector.calibrated_with_evidence(
            detector.representation.readings(taken(self.x, held_out)), rate
        )
        return self.made_cautious(detector, held_out, evidence.own)

    def cross_calibrated(self, detector: Detector, fit: Fit, rate: float, *, is_slow: bool = False) -> Detector:
        """For a detector that trained on all rows. Each calibration row is scored by a `fit` that lacks it.

        Those fits know less, which errs towards fewer false alarms.
        """
        found: list[Evidence] = []
        held_out, most, parts = [], _ENOUGH_ROWS, _FOLDS
        if is_slow:
            parts = _FEWER_FOLDS
            if self.grouping.kind == COPIES:
                most = min(most, max(_FEWER_ROWS, len(self.grouping.sizes) // 2))
        for train, fold in self._folds(max(most, 10 * rows_to_flag(rate)), parts):
            twin = fit(self.training(train, with_targets=False))
            found += map(twin.evidence, twin.representation.readings(taken(self.x, fold)))
            held_out.append(fold)
        evidence = Evidence.join(found)
        return self.made_cautious(detector.with_evidence(evidence, rate), np.concatenate(held_out), evidence.own)


def are_mostly_shared(training: np.ndarray, calibration: np.ndarray) -> bool:
    """Each holds a key for each input, which its copies share. Inputs that often repeat may well be in both."""
    shared, repeated = pd.Series(calibration).isin(training).mean(), pd.Series(training).duplicated(keep=False).mean()
    return bool(shared > _MOST_SHARED + repeated) or np.array_equal(training, calibration)
