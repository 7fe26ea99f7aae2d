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
    size = np.abs(ordered[[0, -1]]).max()
    width = ordered[-1] - ordered[0]
    # What is left of a cancellation is tiny, and has few significant bits.
    if size < 1e-12 and (np.frexp(ordered)[0] * 2**12 % 1 == 0).all():
        return True
    if width <= 1e-13 * size:
        return True
    # Within a millionth, float32 has only about a dozen values.
    return bool(width <= 1e-6 * size and np.count_nonzero(np.diff(ordered)) < 12 and (ordered % 1 != 0).any())


def _without_extremes(ordered: np.ndarray, median: float) -> np.ndarray:
    deviations = np.abs(ordered - median)
    # Cells at the median do not count, or all but the zeros of a sparse column would be extreme.
    apart = np.sort(deviations[deviations > 1e-6 * abs(median)])
    if len(apart) == 0:
        return ordered
    usual_deviation = apart[int(0.9 * (len(apart) - 1))]
    return ordered[deviations <= _EXTREME * usual_deviation]


def _nearest_zero(ordered: np.ndarray) -> float:
    nonzero = ordered[ordered != 0]
    if len(nonzero) and nonzero[0] > 0:
        return float(nonzero[0])
    if len(nonzero) and nonzero[-1] < 0:
        return float(nonzero[-1])
    return 0.0


def spread_of(name: str, values: np.ndarray) -> Spread:
    """The mean and standard deviation of the cells that are neither missing nor extreme."""
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) == 0:
        ordered = np.zeros(1)
    # Halved before they are added, since the sum of two huge cells would overflow.
    median = float(ordered[len(ordered) // 2] / 2 + ordered[(len(ordered) - 1) // 2] / 2)
    with np.errstate(over="ignore", invalid="ignore"):
        kept = _without_extremes(ordered, median)
        if _is_rounding(kept):
            centre, sd = median, 0.0
        else:
            centre, sd = float(kept.mean()), float(kept.std())
    if not np.isfinite(sd):
        raise InputError(f"column {name!r} has values too large to scale, up to {np.abs(kept).max():g}")
    tail = len(kept) // 100
    return Spread(
        centre,
        sd,
        median,
        low=float(kept[0]),
        high=float(kept[-1]),
        usual=(float(kept[tail]), float(kept[-1 - tail])),
        extremes=len(ordered) - len(kept),
        nearest_zero=_nearest_zero(kept),
    )
