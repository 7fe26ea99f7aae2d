"""Bounds on false alarms that follow from the sizes alone, and so are fixed before any row is seen."""

import math
from functools import reduce

import numpy as np
from scipy.stats import betabinom

# Of a sound detector passing either bound.
_CHANCE = 0.001


def flagged(detector, rows):
    return detector.assess(rows)["flag"].mean()


def rate_bounds(calibration_rows, new_rows, rate=0.05, fits=1):
    """The least and the greatest mean share of exchangeable rows that so many independent `fits` may flag.

    With k = ⌊rate (n + 1)⌋, a conformal threshold's own rate is Beta(k, n + 1 − k), and the flags are binomial at that.
    """
    allowed = math.floor(rate * (calibration_rows + 1))
    of_one_fit = betabinom.pmf(np.arange(new_rows + 1), new_rows, allowed, calibration_rows + 1 - allowed)
    cumulative = reduce(np.convolve, [of_one_fit] * fits).cumsum()
    return np.searchsorted(cumulative, [_CHANCE, 1 - _CHANCE]) / (fits * new_rows)
