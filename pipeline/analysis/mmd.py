"""A kernel two-sample test."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pipeline.core.tensors import as_inputs, seeded, uniform
from pipeline.kernels.standard import squared_distances
from pipeline.support.errors import InputError, require_count

# Shares of the median distance. The median alone would miss fine structure, such as a ring.
_BANDWIDTHS = (1 / 8, 1 / 4, 1 / 2, 1)


@dataclass(frozen=True)
class MMDTest:
    """`mmd` is the unbiased estimate of MMD², and so may be negative. A small `p_value` means the sets differ."""

    mmd: float
    p_value: float


def _pooled_kernel(first: Any, second: Any) -> tuple[Tensor, int, int]:
    """With a zero diagonal, and the sizes of the two sets."""
    x = as_inputs(first).detach()
    y = as_inputs(second, x.shape[1]).detach()
    m, n = len(x), len(y)
    pooled = torch.cat([x, y])
    if min(m, n) < 2:
        raise InputError("the MMD test needs at least two points in each set")
    distances = squared_distances(pooled, pooled).fill_diagonal_(0)
    median = float(distances[distances > 0].median().nan_to_num(1))
    kernel = torch.zeros_like(distances)
    for share in _BANDWIDTHS:
        kernel += torch.exp(-distances / (2 * median * share**2)) / len(_BANDWIDTHS)
    return kernel.fill_diagonal_(0), m, n


def mmd_error(first: Any, second: Any) -> float:
    """The standard error of MMD², to first order: 2 √(Var w(x)/m + Var w(y)/n), with w the witness function."""
    kernel, m, n = _pooled_kernel(first, second)
    witness = kernel[:, :m].mean(1) - kernel[:, m:].mean(1)
    return 2 * float(witness[:m].var() / m + witness[m:].var() / n) ** 0.5


def mmd_test(first: Any, second: Any, *, permutations: int = 999, seed: int = 0) -> MMDTest:
    """Test whether two sets of points come from one distribution, by their maximum mean discrepancy.

    MMD² = E k(x, x′) + E k(y, y′) − 2 E k(x, y), with k a mean of Gaussian kernels. The bandwidths come from the
    pooled points, so permuting them gives an exact p-value.

    Parameters
    ----------
    first, second : array of shape (points, features)
        The sets, which may differ in size.
    permutations : int
        The least p-value is 1/(permutations + 1).
    seed : int
        The same seed gives the same result.

    Returns
    -------
    MMDTest
        With `mmd`, the unbiased estimate of MMD², and a `p_value` that is small if the sets differ.
    """
    require_count("permutations", permutations)
    kernel, m, n = _pooled_kernel(first, second)
    ranks = torch.cat([torch.arange(m + n)[None], uniform(seeded(seed), permutations, m + n).argsort(1)])
    in_first = (ranks < m).double()
    to_first = in_first @ kernel
    within_first = (to_first * in_first).sum(1)
    between = to_first.sum(1) - within_first
    within_second = kernel.sum() - within_first - 2 * between
    values = within_first / (m * (m - 1)) + within_second / (n * (n - 1)) - 2 * between / (m * n)
    # Ties, up to rounding, count against a difference.
    return MMDTest(float(values[0]), float((values >= values[0] - 1e-12).double().mean()))
