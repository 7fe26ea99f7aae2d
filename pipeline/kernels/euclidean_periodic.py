"""The periodic kernel of the authors' code for Fig. 3b."""

import math
from typing import Any

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.support.errors import require_positive


class EuclideanPeriodicKernel(Kernel):
    """k(x, x′) = exp(−2 sin²(π ‖x − x′‖ / period) / l²), with the length scale l as `scale`.

    Beyond one dimension this is not positive definite, so a posterior's variance can come out negative.
    """

    def __init__(self, scale: float = 1.0, period: float = 1.0) -> None:
        super().__init__()
        require_positive("scale", scale)
        require_positive("period", period)
        self.scale = scale
        self.period = period

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        distances = (x1 - x2).norm(dim=-1) if diag else torch.cdist(x1, x2, compute_mode="donot_use_mm_for_euclid_dist")
        return torch.exp(-2 * (torch.sin(math.pi * distances / self.period) / self.scale) ** 2)


def euclidean_periodic_kernel(lengthscale: float = 1.0, period: float = 1.0) -> Kernel:
    return EuclideanPeriodicKernel(lengthscale, period)
