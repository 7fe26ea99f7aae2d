"""A linear model, as the network that has no hidden weights."""

from dataclasses import dataclass

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.kernels.standard import linear_kernel
from pipeline.models.model import Network, Pullback


@dataclass(frozen=True)
class LinearModel(Network):
    """f(x) = xᵀv with v ~ N(0, I), on `width` + 1 features."""

    stable_name = "linear model"
    label = "GP"

    width: int

    @property
    def size_label(self) -> str:
        return f"{self.width} whitened values"

    def kernel(self) -> Kernel:
        return linear_kernel()

    def hidden_size(self, dimension: int) -> int:
        return 0

    def weight_scales(self, dimension: int) -> Tensor:
        return torch.ones(self.width + 1, dtype=torch.float64)

    def features(self, hidden: Tensor, x: Tensor) -> Tensor:
        return x.expand(len(hidden), -1, -1)

    def features_and_pullback(self, hidden: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        return self.features(hidden, x), lambda gradient: hidden
