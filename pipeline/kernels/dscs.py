"""The double-sided cubic spline kernel: the limit of ReLU features placed evenly along each axis."""

from typing import Any

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

_ENTRIES_AT_ONCE = 2**18


def _spline(a: Tensor, b: Tensor) -> Tensor:
    # With m the smaller and M the larger magnitude, the formula shortens to m²(3M − m)/6.
    size_a, size_b = a.abs(), b.abs()
    smaller = torch.minimum(size_a, size_b)
    if not smaller.requires_grad:
        return (3 * a * b).addcmul_(smaller, smaller, value=-1).clamp_min_(0).mul_(smaller).div_(6)
    return smaller * (3 * (a * b).clamp_min(0) - smaller.square()).clamp_min(0) / 6


def dscs_diagonal(x: Tensor, *, overwrite: bool = False) -> Tensor:
    """k(x, x) = mean |xᵢ|³ / 3, over the last axis."""
    return (x.abs_().pow_(3) if overwrite else x.abs().pow(3)).mean(-1) / 3


class DSCSKernel(Kernel):
    """RGPR's double-sided cubic spline kernel, whose variance grows with the cube of the distance from zero.

    k(x, x′) = meanᵢ [m³/3 − m²(|xᵢ| + |x′ᵢ|)/2 + m|xᵢ||x′ᵢ|], with m = min(|xᵢ|, |x′ᵢ|). A coordinate in which the
    signs differ contributes zero.

    Parameters
    ----------
    active_dims, batch_shape : optional
        As for any GPyTorch kernel.
    ard_num_dims, lengthscale_prior, lengthscale_constraint, **kwargs : optional
        GPyTorch's other arguments. They have no effect, as this kernel has no length scale.
    """

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        if diag:
            return _spline(x1, x2).mean(-1)
        rows = max(1, _ENTRIES_AT_ONCE // max(1, x2.numel()))
        blocks = [_spline(block[..., :, None, :], x2[..., None, :, :]).mean(-1) for block in x1.split(rows, -2)]
        return torch.cat(blocks, -2)
