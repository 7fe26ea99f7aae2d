"""The ridgelet prior of Matsubara, Oates and Briol: a tanh network that imitates a GP on an interval."""

import math
from dataclasses import dataclass

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.core.naming import StablyNamed
from pipeline.core.tensors import normal, sample_normal, seeded
from pipeline.kernels.standard import gram
from pipeline.support.errors import require_count, require_positive

# Beyond this |ψ| is below 1e-15, and its exponential underflows slowly.
_PSI_REACH = 9


def psi(z: Tensor) -> Tensor:
    """ψ(z) = exp(π²/8)/2π · d²/dz² [exp(−z²/2) sin(πz/2)], the ridgelet function that goes with tanh."""
    a = math.pi / 2
    second_derivative = torch.exp(-z * z / 2) * ((z * z - 1 - a * a) * torch.sin(a * z) - 2 * a * z * torch.cos(a * z))
    return math.exp(math.pi**2 / 8) / (2 * math.pi) * second_derivative


@dataclass(frozen=True)
class RidgeletPrior(StablyNamed):
    """f(x) = Σᵢ (Ψg)ᵢ tanh(wᵢx + bᵢ), with g a draw of the target GP on D nodes xⱼ of [−S, S], and

    Ψᵢⱼ = (√(2π) σw σb / N) (2S/D) ψ(wᵢxⱼ + bᵢ), wᵢ ~ N(0, σw²), bᵢ ~ N(0, σb²). S is `reach`.
    """

    stable_name = "RidgeletPrior"

    width: int = 3000
    reach: float = 6.0
    nodes: int = 200
    weight_std: float = 3.0
    bias_std: float = 12.0

    def __post_init__(self) -> None:
        require_count("width", self.width)
        require_count("nodes", self.nodes, 2)
        for name in ("reach", "weight_std", "bias_std"):
            require_positive(name, getattr(self, name))

    def sample(self, target: Kernel, x: Tensor, draws: int, seed: int = 0) -> Tensor:
        """Functions at x of shape (points, 1), each with a hidden layer of its own."""
        generator = seeded(seed)
        nodes = torch.linspace(-self.reach, self.reach, self.nodes, dtype=torch.float64)
        scale = math.sqrt(2 * math.pi) * self.weight_std * self.bias_std / self.width * 2 * self.reach / self.nodes
        functions = x.new_empty(draws, len(x))
        for index, values in enumerate(sample_normal(gram(target, nodes, nodes), draws, generator)):
            weights = self.weight_std * normal(generator, self.width)
            biases = self.bias_std * normal(generator, self.width)
            # The rounding of float32 is far below the noise of a finite width.
            sums = torch.addr(biases.float()[:, None], weights.float(), nodes.float())
            output = scale * (psi(sums.clamp_(-_PSI_REACH, _PSI_REACH)) @ values.float()).double()
            functions[index] = torch.tanh(x * weights + biases) @ output
        return functions
