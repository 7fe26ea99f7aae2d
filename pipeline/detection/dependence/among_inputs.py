"""Find out whether inputs of any kind belong together, where no groups or time were given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import binom
from torch import Tensor

from pipeline.core.tensors import random_rows
from pipeline.detection.calibration.grouping import GROUPS, TIME, Grouping
from pipeline.detection.dependence.near_duplicates import near_duplicate_sets
from pipeline.detection.reading import Reading
from pipeline.inputs.tables.copies import first_rows

FEWEST_ROWS = 50
SIGNIFICANCE = 0.001
_PROBED_ROWS = 200
# Inputs this many places apart are adjacent, and up to this many show what else the order explains.
_ADJACENT, _NEARBY = 3, 24
# Of texts that one person wrote in a row, a few resemble the last. Of a film's frames, nearly all do.
_SHARE_IN_A_SERIES = 0.35


def nearest_others(features: Tensor, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, and the nearest row to each that differs from it. Equal rows are the business of `copy_groups`."""
    rows = random_rows(len(features), _PROBED_ROWS, seed)
    features = features.double()
    norms = features.square().sum(1)
    nearest = []
    for some in rows.split(max(1, 2**22 // len(features))):
        distances = torch.addmm(norms, features[some], features.T, alpha=-2).add_(norms[some, None])
        nearest.append(distances.masked_fill_(distances < 1e-9, torch.inf).argmin(1))
    return rows.numpy(), torch.cat(nearest).numpy()


def beats_chance(hits: np.ndarray, chance: float) -> bool:
    return bool(hits.mean() > 2 * chance + 0.03 and binom.sf(hits.sum() - 1, len(hits), chance) < SIGNIFICANCE)


def lags_between(order: np.ndarray, rows: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """How many places apart they are, when sorted by `order`."""
    places = order.argsort(kind="stable").argsort()
    return np.abs(places[rows] - places[nearest])


def are_often_adjacent(lags: np.ndarray, count: int) -> bool:
    """More so than among `count` inputs that are sorted by class, where those a little farther off are as alike."""
    nearby = np.mean((lags > _ADJACENT) & (lags <= _NEARBY)) * _ADJACENT / (_NEARBY - _ADJACENT)
    return beats_chance(lags <= _ADJACENT, max(2 * _ADJACENT / count, nearby))


def are_mostly_adjacent(lags: np.ndarray, count: int) -> bool:
    """An order need not be one in time, and so takes more evidence than dates do."""
    return bool(np.mean(lags <= _ADJACENT) >= _SHARE_IN_A_SERIES) and are_often_adjacent(lags, count)


def by_near_duplicates(sets: np.ndarray) -> Grouping:
    sizes = np.bincount(sets)
    found = f"{sizes[sizes > 1].sum():,} of {len(sets):,} inputs lie in {np.sum(sizes > 1):,} sets of near-duplicates"
    return Grouping(sets, GROUPS, found, are_near_duplicates=True)


def by_order(order: np.ndarray, classes: Any = None) -> Grouping:
    """Within each of any `classes`, as holding out the last inputs would hold out whole classes."""
    if classes is not None:
        order = pd.Series(order).groupby(pd.factorize(np.asarray(classes))[0]).rank(pct=True).to_numpy()
    return Grouping(np.unique(order, return_inverse=True)[1], TIME, "Neighbouring inputs resemble each other")


def _is_series(view: Tensor, order: np.ndarray, seed: int) -> bool:
    return are_mostly_adjacent(lags_between(order, *nearest_others(view, seed)), len(order))


def dependence_among(
    reading: Reading, copies: np.ndarray, order: np.ndarray, classes: Sequence[object] | None, seed: int
) -> Grouping | None:
    """Sets of near-duplicates; or the inputs' `order`, if those sets too follow each other as a film's frames do."""
    views = reading.views()
    sets = near_duplicate_sets(views, copies, seed)
    rows = first_rows(copies if sets is None else sets)
    if len(rows) >= FEWEST_ROWS and any(_is_series(view[rows], order[rows], seed) for view in views):
        return by_order(order, classes)
    return None if sets is None else by_near_duplicates(sets)
