"""A smooth posterior's map, from a quarter of its points."""

import math
from collections.abc import Callable

import torch
from scipy.interpolate import RectBivariateSpline
from torch import Tensor

from pipeline.core.types import Predictive

_LEAST_SIDE = 41
# As shares of σ, whose Monte Carlo error from 1,000 independent draws is 0.02.
TOLERANCE = 2e-3
SPLINE_TOLERANCE = 1e-2


def agree(rough: Predictive, exact: Predictive, tolerance: float = TOLERANCE) -> Tensor:
    """At each point, whether the mean and σ are close enough for a map."""
    errors = (rough.mean - exact.mean).abs() + (rough.std - exact.std).abs()
    return errors <= tolerance * (exact.std + 0.01 * exact.std.max())


def can_be_thinned(x: Tensor) -> bool:
    """Whether x is a fine, even, square grid, whose every second line still reaches its edges."""
    side = math.isqrt(len(x))
    if x.shape[1] != 2 or side**2 != len(x) or side < _LEAST_SIDE or side % 2 == 0:
        return False
    grid = x.reshape(side, side, 2)
    return all(torch.allclose(steps, steps[:1, :1]) for steps in (grid.diff(dim=0), grid.diff(dim=1)))


def _between(known: Predictive, side: int, degree: int) -> Predictive:
    """The variance is interpolated, as it is smooth where σ has a cusp."""
    lines = range(side)

    def spline(values: Tensor) -> Tensor:
        square = values.view(-1, side // 2 + 1).numpy()
        fitted = RectBivariateSpline(lines[::2], lines[::2], square, kx=degree, ky=degree)
        return torch.from_numpy(fitted(lines, lines)).flatten()

    variance = spline(known.variance).clamp_min(0)
    return Predictive(spline(known.mean), variance, variance)


def from_every_second_line(predict: Callable[[Tensor], Predictive], x: Tensor) -> Predictive:
    """Quintic splines fill the rest of the grid. Points at which cubic ones disagree are computed too."""
    side = math.isqrt(len(x))
    known = predict(x.reshape(side, side, 2)[::2, ::2].flatten(0, 1))
    filled = _between(known, side, 5)
    doubtful = ~agree(_between(known, side, 3), filled)
    if doubtful.any():
        computed = predict(x[doubtful])
        filled.mean[doubtful] = computed.mean
        filled.variance[doubtful] = computed.variance
    return filled
