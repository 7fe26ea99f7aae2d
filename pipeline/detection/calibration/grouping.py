"""Which rows belong together, and so are held out together: copies, a user's groups, or rows of one time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from pipeline.inputs.tables.copies import first_rows, without
from pipeline.support.text import name_key

COPIES, GROUPS, TIME = "copies", "groups", "time"
# A preset is a repeated row with this share of the table, if no more than that share of the distinct rows are such.
_PRESETS_SHARE = 0.01
_MOST_PRESETS = 0.05
_FEWEST_IN_PRESET = 4
_STRETCHES = 20
# A series is short against its memory, and then shows less dependence than it has.
_MARGIN_IN_TIME = 2


@dataclass(frozen=True)
class Grouping:
    """Rows that belong together share one of the `labels`. Under `TIME` those rise with time.

    If the user has not said so, `found` tells what has shown it.
    """

    labels: np.ndarray
    kind: str = COPIES
    found: str = ""
    are_near_duplicates: bool = False

    @classmethod
    def of(cls, groups: Any, time: Any) -> "Grouping":
        """One of the two may be None. With both, whole groups follow each other in the order of their first rows."""
        if groups is not None:
            # One subject may be typed in several ways.
            places, names = pd.factorize(np.asarray(groups, object), use_na_sentinel=False)
            groups = np.array(list(map(name_key, names)), object)[places]
        if time is None:
            return cls(pd.factorize(groups)[0], GROUPS)
        times = np.asarray(time, float)
        if groups is None:
            return cls(np.unique(times, return_inverse=True)[1], TIME)
        order = times.argsort(kind="stable")
        return cls(pd.factorize(groups[order])[0][order.argsort()], TIME)

    @property
    def in_words(self) -> str:
        """How a detector is calibrated under it. Empty for single rows."""
        if self.kind == COPIES:
            return ""
        if self.kind == TIME:
            given, held_out = "a time was", "the latest ones"
        else:
            given, held_out = "groups were", "whole sets" if self.are_near_duplicates else "whole groups"
        action = f"the threshold was set by holding out {held_out}"
        if not self.found:
            return f"As {given} given, {action}."
        return f"{self.found}, so {action}. Give groups or time to overrule that."

    def among(self, rows: np.ndarray) -> "Grouping":
        return replace(self, labels=np.unique(self.labels[rows], return_inverse=True)[1])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @cached_property
    def is_preset(self) -> np.ndarray:
        """For each label. A few rows that are far commoner than the others will recur, so a fit must know them."""
        is_common = self.sizes >= max(_FEWEST_IN_PRESET, _PRESETS_SHARE * len(self.labels))
        return is_common & (self.kind == COPIES) & (is_common.mean() <= _MOST_PRESETS)

    def blocks(self) -> np.ndarray:
        """A label for each row, for a random choice of rows to hold out: its group, or its stretch of time."""
        if self.kind != TIME:
            return self.labels
        return self.labels * min(_STRETCHES, len(self.sizes)) // len(self.sizes)

    def thinning_of(self, rows: np.ndarray) -> float:
        """For how many rows of their groups, or of their span of time, each of these stands."""
        labels = np.unique(self.labels[rows])
        sizes = self.sizes[labels[0] : labels[-1] + 1] if self.kind == TIME else self.sizes[labels]
        return float(sizes.sum() / len(rows))

    def queue(self, permutation: Callable[[int], np.ndarray]) -> np.ndarray:
        """The rows that may be held out, in their turn: one of each set of copies, whole groups, or the latest."""
        if self.kind == TIME:
            return self.labels.argsort(kind="stable")[::-1].copy()
        if self.kind == GROUPS:
            return permutation(len(self.sizes))[self.labels].argsort(kind="stable")
        firsts = first_rows(self.labels)[~self.is_preset]
        return firsts[permutation(len(firsts))]

    def pieces(self, queue: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
        """Successive parts of the `queue`, of about these sizes. None parts a group, or takes the last one."""
        ends = np.flatnonzero(np.diff(self.labels[queue])) + 1
        cuts = [0]
        for place, wanted in enumerate(np.cumsum(sizes)):
            free = ends[ends > cuts[-1]]
            free = free[: max(1, len(free) - (len(sizes) - 1 - place))]
            cuts.append(int(free[np.abs(free - wanted).argmin()]) if len(free) else cuts[-1])
        return np.split(queue[: cuts[-1]], cuts[1:-1])

    def rest(self, held_out: np.ndarray) -> np.ndarray:
        """The rows that train beside these. Presets shrink as the others do, and so keep their share."""
        rows = without(self.labels, held_out)
        is_preset = self.is_preset[self.labels]
        if not is_preset.any():
            return rows
        share = np.sum(~is_preset[rows]) / np.sum(~is_preset)
        labels = self.labels[rows]
        turns = pd.Series(labels).groupby(labels).cumcount().to_numpy()
        return rows[~is_preset[rows] | (turns < np.round(share * self.sizes[labels]))]

    def design_effect(self, values: np.ndarray) -> np.ndarray:
        """For each column of `values`, how many rows tell as much about its ranks as one independent row would.

        For groups it is Σ_g (Σ_{i∈g} rᵢ)² / Σᵢ rᵢ², with centred ranks r. In time it is 1 + 2 Σ_k ρ_k, summed until
        the autocorrelation ρ first falls to zero.
        """
        is_alone = self.is_preset[self.labels] | (self.sizes[self.labels] == 1)
        if self.kind != TIME and is_alone.all():
            return np.ones(values.shape[1])
        ranks = rankdata(np.nan_to_num(values, nan=-np.inf), axis=0) - (len(values) + 1) / 2
        total = np.square(ranks).sum(0).clip(1e-9)
        if self.kind != TIME:
            sums = pd.DataFrame(ranks[~is_alone]).groupby(self.labels[~is_alone]).sum().to_numpy()
            return ((np.square(sums).sum(0) + np.square(ranks[is_alone]).sum(0)) / total).clip(1)
        spectrum = np.abs(np.fft.rfft(ranks[self.labels.argsort(kind="stable")], 2 * len(ranks), axis=0)) ** 2
        correlations = np.fft.irfft(spectrum, axis=0)[1 : len(ranks)] / total
        return 1 + 2 * (correlations * np.cumprod(correlations > 0, 0)).sum(0)


def inflation(kind: str, design_effect: float, thinning: float, rows: int, old_rows: int) -> float:
    """The variance of a difference between a batch and some known rows, over that for independent rows.

    Each known row stands for `thinning` rows. The batch is taken to come as those did: in groups as large, or at
    the same pace.
    """
    excess = (design_effect - 1) * (_MARGIN_IN_TIME if kind == TIME else 1)
    in_batch = min(rows, 1 + excess * thinning)
    in_old = min(old_rows, 1 + excess)
    return (in_batch / rows + in_old / old_rows) / (1 / rows + 1 / old_rows)
