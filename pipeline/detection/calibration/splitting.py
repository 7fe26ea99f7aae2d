"""Which rows train, and which are held out. Rows that belong together stay together."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.core.tensors import random_rows
from pipeline.detection.calibration.conformal import rows_to_flag
from pipeline.detection.calibration.grouping import COPIES, GROUPS, TIME, Grouping
from pipeline.support.errors import InputError

_ENOUGH_ROWS = 5000
_FOLDS = 10
# A fit that is slow has fewer folds, and half its rows calibrate it, or at least this many.
_FEWER_FOLDS = 5
_FEWER_ROWS = 1000
_USUALLY_HELD_OUT = 0.25
_MOST_HELD_OUT = 0.5
_MOST_SHARED = 0.5


class Split(NamedTuple):
    """Positions of rows."""

    train: np.ndarray
    held_out: np.ndarray


def thinned(rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    """At most so many, in their order."""
    if len(rows) <= most:
        return rows
    return rows[random_rows(len(rows), most, seed).sort().values.numpy()]


@dataclass(frozen=True)
class Splitter:
    grouping: Grouping
    seed: int

    def _queue(self) -> np.ndarray:
        return self.grouping.queue(lambda count: random_rows(count, count, self.seed).numpy())

    def _checked_split(self, train: np.ndarray, held_out: np.ndarray, most: int) -> Split:
        if len(train) >= 2 and len(held_out):
            return Split(train, thinned(held_out, most, self.seed))
        kind = self.grouping.kind
        count = len(self.grouping.sizes)
        if kind == COPIES:
            raise InputError(f"X has {count} distinct sample(s), which leaves fewer than two to train on")
        raise InputError(f"{kind} has {count} distinct value(s), which leaves too few rows when one is held out")

    def share_for(self, rate: float) -> float:
        """To hold out: a quarter, or up to half where this rate needs so many."""
        # The held-out rows end with the nearest whole group.
        spare = 0 if self.grouping.kind == COPIES else self.grouping.sizes.max() / 2
        needed = (rows_to_flag(rate) + spare - 0.5) / len(self._queue())
        return min(_MOST_HELD_OUT, max(_USUALLY_HELD_OUT, needed))

    def split(self, share: float, most: int) -> Split:
        """A `share` of the rows does not train, and at `most` so many of those are held out."""
        queue = self._queue()
        size = math.ceil(share * len(queue))
        if self.grouping.kind == COPIES:
            size = min(size, most)
        (held_out,) = self.grouping.pieces(queue, [size])
        return self._checked_split(self.grouping.rest(held_out), held_out, most)

    def split_for(self, rate: float, share: float | None = None) -> Split:
        """To calibrate at this rate."""
        return self.split(share or self.share_for(rate), max(_ENOUGH_ROWS, rows_to_flag(rate)))

    def _held_out_in_turn(self, most: int, parts: int) -> list[np.ndarray]:
        """Each is one of so many `parts` of the rows. In time it is a tenth, in the later half."""
        grouping = self.grouping
        queue = self._queue()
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
        return [fold for fold in folds if len(fold)] or [queue]

    def folds_for(self, rate: float, *, is_slow: bool = False) -> list[Split]:
        """To calibrate at this rate by cross-validation. In time, each fold follows the rows that train for it."""
        grouping = self.grouping
        most = _ENOUGH_ROWS
        if is_slow and grouping.kind == COPIES:
            most = min(most, max(_FEWER_ROWS, len(grouping.sizes) // 2))
        most = max(most, 10 * rows_to_flag(rate))
        folds = self._held_out_in_turn(most, _FEWER_FOLDS if is_slow else _FOLDS)
        splits = []
        for fold in folds:
            if grouping.kind == TIME:
                train = np.flatnonzero(grouping.labels < grouping.labels[fold].min())
            else:
                train = grouping.rest(fold)
            splits.append(self._checked_split(train, fold, math.ceil(most / len(folds))))
        return splits


def are_mostly_shared(training: np.ndarray, calibration: np.ndarray) -> bool:
    """Each holds a key for each input, which its copies share. Inputs that often repeat may well be in both."""
    shared = pd.Series(calibration).isin(training).mean()
    repeated = pd.Series(training).duplicated(keep=False).mean()
    return bool(shared > _MOST_SHARED + repeated) or np.array_equal(training, calibration)
