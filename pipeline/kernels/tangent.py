"""The neural tangent kernel of an infinitely wide, fully connected network."""

from typing import Any

from torch import Tensor

from pipeline.kernels.expectations import Expectation
from pipeline.kernels.nngp import NNGPKernel


class TangentKernel(NNGPKernel):
    """Θ⁰ = k⁰, and Θˡ = kˡ + σw² E[h′(u) h′(v)] Θˡ⁻¹, with kˡ the NNGP kernel and (u, v) ~ N(0, Kˡ⁻¹)."""

    def __init__(
        self, expectation: Expectation, of_slopes: Expectation, depth: int, weight_variance: float, bias_variance: float
    ) -> None:
        super().__init__(expectation, depth, weight_variance, bias_variance)
        self.of_slopes = of_slopes

    def decaying_part(self, x1: Tensor, x2: Tensor) -> None:
        """It grows with the inputs, under every activation."""

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        p, q, g = self.input_layer(x1, x2, diag)
        tangent = g
        for _ in range(self.depth):
            slopes = self.of_slopes(p, q, g)
            g = self._linear_layer(self.expectation(p, q, g))
            p = self._linear_layer(self.expectation(p, p, p))
            q = self._linear_layer(self.expectation(q, q, q))
            tangent = g + self.weight_variance * slopes * tangent
        return tangent
