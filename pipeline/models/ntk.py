"""An MLP's neural tangent kernel, as a prior."""

from dataclasses import asdict, dataclass
from typing import Any

from gpytorch.kernels import Kernel

from pipeline.kernels.expectations import Function
from pipeline.kernels.tangent import TangentKernel
from pipeline.models.activations import as_activation
from pipeline.models.mlp import MLP
from pipeline.models.model import Model


@dataclass(frozen=True)
class NTK(Model):
    """The neural tangent kernel of an infinitely wide `MLP`, as a prior.

    Θ(x, x′) = ∇f(x)ᵀ∇f(x′) in the whitened weights. Its GP is the posterior of that network linearised at a draw of
    its prior, with a N(0, I) prior on the step.

    Parameters
    ----------
    activation : str or callable
        relu, gelu, silu, erf, cosine, tanh, sigmoid, or an elementwise torch function.
    depth : int
        The number of hidden layers.
    weight_variance : float
        σw². Weights have the variance σw²/fan-in.
    bias_variance : float
        σb², the prior variance of each bias.
    """

    stable_name = "ntk"
    limit_label = "infinite width"
    presets = {"ntk": {}}

    activation: str | Function = "relu"
    depth: int = 1
    weight_variance: float = 1.0
    bias_variance: float = 1.0

    def __post_init__(self) -> None:
        self._network()

    def _network(self) -> MLP:
        return MLP(self.activation, self.depth, weight_variance=self.weight_variance, bias_variance=self.bias_variance)

    @property
    def label(self) -> str:
        return f"NTK of {self._network().label}"

    def kernel(self) -> Kernel:
        activation = as_activation(self.activation)
        variances = self.weight_variance, self.bias_variance
        return TangentKernel(activation.expectation, activation.of_slopes, self.depth, *variances)

    def hyperparameters(self, kernel: Kernel) -> dict[str, float]:
        return kernel.variances()

    def arguments(self) -> dict[str, Any] | None:
        return asdict(self) if isinstance(self.activation, str) else None
