"""The kernel of an infinitely wide network of radial basis functions."""

import math
from typing import Any

from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.kernels.standard import squared_distances, squared_norms
from pipeline.support.errors import MismatchError


class RBFNetworkKernel(Kernel):
    """k = σb² + σw² (σe/σμ)ᵈ exp(−(‖x‖² + ‖x′‖²)/2σm² − ‖x − x′‖²/2σs²) (Eq. 7).

    Here 1/σe² = 2/σg² + 1/σμ², σs² = 2σg² + σg⁴/σμ² and σm² = 2σμ² + σg².
    """

    def __init__(
        self, unit_variance: float, centre_variance: float, weight_variance: float, bias_variance: float
    ) -> None:
        super().__init__()
        self.unit_variance = unit_variance
        self.centre_variance = centre_variance
        self.weight_variance = weight_variance
        self.bias_variance = bias_variance

    def without_bias(self, x1: Tensor, x2: Tensor, diag: bool = False) -> Tensor:
        unit = self.unit_variance
        centre = self.centre_variance
        dimension = x1.shape[-1]
        log_amplitude = math.log(self.weight_variance) - dimension / 2 * math.log1p(2 * centre / unit)
        if log_amplitude < math.log(1e-12):
            raise MismatchError(
                f"in {dimension} dimensions the RBF network's kernel has amplitude "
                f"1e{log_amplitude / math.log(10):.0f}, so its prior is a constant; "
                "raise unit_variance, lower centre_variance, or use model=rbf"
            )
        if diag:
            norms = squared_norms(x1) + squared_norms(x2)
            distances = squared_norms(x1 - x2)
        else:
            norms = squared_norms(x1)[..., :, None] + squared_norms(x2)[..., None, :]
            distances = squared_distances(x1, x2)
        decay = norms / (2 * centre + unit) + distances / (2 * unit + unit**2 / centre)
        return (log_amplitude - decay / 2).exp()

    def decaying_part(self, x1: Tensor, x2: Tensor) -> tuple[float, Tensor, Tensor]:
        return self.bias_variance, self.without_bias(x1, x2), self.without_bias(x1, x1, diag=True)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return self.bias_variance + self.without_bias(x1, x2, diag)
