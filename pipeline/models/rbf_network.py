"""A network of radial basis functions with Gaussian centres."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.kernels.rbf_limit import RBFNetworkKernel
from pipeline.models.model import Network, Pullback
from pipeline.support.errors import require_count, require_positive

# Keeps products of far units out of the slow denormal range.
_FLOORS = {torch.float64: -200.0, torch.float32: -30.0}


@dataclass(frozen=True, kw_only=True)
class RBFNetwork(Network):
    """A network of Gaussian bumps at random centres, f(x) = Σⱼ wⱼ exp(−‖x − μⱼ‖² / 2σg²) + b.

    Parameters
    ----------
    width : int
        The number of bumps, in the finite network.
    unit_variance : float
        σg², the squared width of a bump.
    centre_variance : float
        σμ². The centres μⱼ are N(0, σμ² I).
    weight_variance : float
        σw². The weights wⱼ have the variance σw²/width.
    bias_variance : float
        σb², the prior variance of each bias.
    """

    stable_name = "RBFNetwork"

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

    def arguments(self) -> dict[str, Any]:
        return asdict(self)

    def hidden_size(self, dimension: int) -> int:
        return dimension * self.width

    def weight_scales(self, dimension: int) -> Tensor:
        centres = [self.centre_variance] * self.hidden_size(dimension)
        outputs = [self.weight_variance / self.width] * self.width
        return torch.tensor([*centres, *outputs, self.bias_variance], dtype=torch.float64).sqrt()

    def features(self, hidden: Tensor, x: Tensor) -> Tensor:
        centres = hidden.unflatten(-1, (-1, self.width)) * (self.centre_variance / self.unit_variance) ** 0.5
        x = x / self.unit_variance**0.5
        # Passes over the (points, width) result dominate sampling. So a single product of extended vectors
        # gives xᵀμ − ‖μ‖²/2 − ‖x‖²/2 with the log of the prior's scale, and in its last column log σb.
        ones = torch.ones_like(centres[:, :1])
        offsets = (math.log(self.weight_variance / self.width) - centres.square().sum(-2, keepdim=True)) / 2
        bias = centres.new_zeros(len(centres), x.shape[-1] + 2, 1)
        bias[:, -2] = math.log(self.bias_variance) / 2 if self.bias_variance else _FLOORS[x.dtype]
        left = torch.cat([x, torch.ones_like(x[..., :1]), -x.square().sum(-1, keepdim=True) / 2], -1)
        right = torch.cat([torch.cat([centres, offsets, ones], -2), bias], -1)
        exponents = torch.bmm(left.expand(len(centres), -1, -1), right)
        exponents.detach().clamp_min_(_FLOORS[x.dtype])
        return exponents.exp_()

    def features_and_pullback(self, hidden: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        """∂φⱼ/∂μⱼ = φⱼ (x − μⱼ)/σg², and μ = σμ z."""
        features = self.features(hidden, x)
        spread = self.centre_variance**0.5

        def pullback(gradient: Tensor) -> Tensor:
            extended = torch.nn.functional.pad(x, (0, 1), value=1.0).mT.expand(len(hidden), -1, -1)
            sums = torch.bmm(extended, gradient.mul_(features))[..., :-1]
            pull = torch.addcmul(sums[:, :-1], sums[:, -1:], hidden.unflatten(-1, (-1, self.width)), value=-spread)
            return pull.mul_(spread / self.unit_variance).flatten(1)

        return features, pullback
