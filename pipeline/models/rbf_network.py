"""A network of radial basis functions with Gaussian centres."""

from dataclasses import dataclass

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.errors import require_count, require_positive
from pipeline.kernels.rbf_network import RBFNetworkKernel
from pipeline.models.network import Network


@dataclass(frozen=True, kw_only=True)
class RBFNetwork(Network):
    """f(x) = Σⱼ wⱼ exp(−‖x − μⱼ‖² / 2σg²) + b, with μⱼ ~ N(0, σμ² I), wⱼ ~ N(0, σw²/width), b ~ N(0, σb²).

    σg² is `unit_variance` and σμ² is `centre_variance`.
    """

    width: int = 500
    unit_variance: float = 1.0
    centre_variance: float = 100.0
    weight_variance: float = 200.0
    bias_variance: float = 1.0

    def __post_init__(self) -> None:
        require_count("width", self.width)
        for name in ("unit_variance", "centre_variance", "weight_variance"):
            require_positive(name, getattr(self, name))
        require_positive("bias_variance", self.bias_variance, or_zero=True)

    @property
    def label(self) -> str:
        return "RBF network"

    def kernel(self) -> Kernel:
        return RBFNetworkKernel(self.unit_variance, self.centre_variance, self.weight_variance, self.bias_variance)

    def hidden_size(self, dimension: int) -> int:
        return dimension * self.width

    def features(self, hidden: Tensor, x: Tensor) -> Tensor:
        centres = hidden.unflatten(-1, (-1, self.width)) * (self.centre_variance / self.unit_variance) ** 0.5
        x = x / self.unit_variance**0.5
        # One product of extended vectors gives xᵀμ − ‖μ‖²/2 − ‖x‖²/2.
        pad = torch.nn.functional.pad
        left = torch.cat([pad(x, (0, 1), value=1.0), -x.square().sum(-1, keepdim=True) / 2], -1)
        right = pad(torch.cat([centres, -centres.square().sum(-2, keepdim=True) / 2], -2), (0, 0, 0, 1), value=1.0)
        # The floor keeps products of far units out of the slow denormal range.
        units = (left @ right).clamp_min(-200).exp()
        return pad(units * (self.weight_variance / self.width) ** 0.5, (0, 1), value=self.bias_variance**0.5)
