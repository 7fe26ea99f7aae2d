"""The centre, spread and range of a column of numbers, whatever a few of its cells hold."""

from typing import NamedTuple

import numpy as np

from pipeline.support.errors import InputError

# In units of the deviation that nine in ten cells stay within. For normal data this is 33 standard deviations.
_EXTREME = 20


class Spread(NamedTuple):
    """`sd` is zero for a constant. The `extremes` count for nothing else; `usual` leaves out 1% at each end too.

    In a column of one sign, `nearest_zero` is the smallest value in size, other than zero. Otherwise it is zero.
    """

    centre: float
    sd: float
    median: float
    low: float
    high: float
    usual: tuple[float, float]
    extremes: int
    nearest_zero: float


def _is_rounding(ordered: np.ndarray) -> bool:
    """Whether sorted values differ only as float64 or float32 round, or as what is left when two numbers cancel."""
    size, width = np.abs(ordered[[0, -1]]).max(), ordered[-1] - ordered[0]
    if size < 1e-12 and (np.frexp(ordered)[0] * 2**12 % 1 == 0).all():
        return True
    if width > 1e-6 * size:
        return False
    return bool(width <= 1e-13 * size or (np.count_nonzero(np.diff(ordered)) < 12 and (ordered % 1 != 0).any()))


def spread_of(name: str, values: np.ndarray) -> Spread:
    """The mean and standard deviation of the cells that are neither missing nor extreme."""
    ordered = np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)
    median = float(ordered[len(ordered) // 2] / 2 + ordered[(len(ordered) - 1) // 2] / 2)
    with np.errstate(over="ignore", invalid="ignore"):
        # Cells at the median do not count, or all but the zeros of a sparse column would be extreme.
        deviations = np.abs(ordered - median)
        apart = np.sort(deviations[deviations > 1e-6 * abs(median)])
        kept = ordered[deviations <= _EXTREME * apart[int(0.9 * (len(apart) - 1))]] if len(apart) else ordered
        centre, sd = (median, 0.0) if _is_rounding(kept) else (float(kept.mean()), float(kept.std()))
    if not np.isfinite(sd):
        raise InputError(f"column {name!r} has values too large to scale, up to {np.abs(kept).max():g}")
    tail = len(kept) // 100
    usual = float(kept[tail]), float(kept[-1 - tail])
    signed = kept[kept != 0]
    has_one_sign = len(signed) and (signed[0] > 0) == (signed[-1] > 0)
    nearest_zero = float(signed[0 if signed[0] > 0 else -1]) if has_one_sign else 0.0
    return Spread(centre, sd, median, float(kept[0]), float(kept[-1]), usual, len(ordered) - len(kept), nearest_zero)
