"""The kernel of an infinitely wide, fully connected network."""

from typing import Any

import torch
from gpytorch.kernels import Kernel
from torch import Tensor, nn

from pipeline.kernels.expectations import Expectation, cosine
from pipeline.kernels.quadrature import Quadrature
from pipeline.kernels.standard import squared_norms


class LayeredKernel(Kernel):
    """The kernel of a network whose weights have the variance σw²/fan-in, and its biases σb²."""

    # Its parameters are logarithms, which a search must keep within reason.
    largest_parameter = 8.0

    def __init__(self, weight_variance: float, bias_variance: float) -> None:
        super().__init__()
        self.log_weight_variance = nn.Parameter(torch.tensor(weight_variance, dtype=torch.float64).log())
        self.log_bias_variance = nn.Parameter(torch.tensor(bias_variance, dtype=torch.float64).log())

    @property
    def weight_variance(self) -> Tensor:
        return self.log_weight_variance.exp()

    @property
    def bias_variance(self) -> Tensor:
        return self.log_bias_variance.exp()

    def _linear_layer(self, second_moment: Tensor) -> Tensor:
        return self.bias_variance + self.weight_variance * second_moment

    def variances(self) -> dict[str, float]:
        return {"weight_variance": float(self.weight_variance), "bias_variance": float(self.bias_variance)}


class NNGPKernel(LayeredKernel):
    """k⁰ = σb² + σw² xᵀx′/d, and kˡ = σb² + σw² E[h(u) h(v)] with (u, v) ~ N(0, Kˡ⁻¹) (Eq. 4)."""

    def __init__(self, expectation: Expectation, depth: int, weight_variance: float, bias_variance: float) -> None:
        super().__init__(weight_variance, bias_variance)
        self.expectation = expectation
        self.depth = depth

    def input_layer(self, x1: Tensor, x2: Tensor, diag: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """k⁰(x, x), k⁰(x′, x′) and k⁰(x, x′), shaped to broadcast."""
        if diag:
            p = squared_norms(x1)
            q = squared_norms(x2)
            g = (x1 * x2).sum(-1)
            if x1 is x2:
                p = q = g
        else:
            p = squared_norms(x1)[..., :, None]
            q = squared_norms(x2)[..., None, :]
            g = x1 @ x2.mT
        dimension = x1.shape[-1]
        return (
            self._linear_layer(p / dimension),
            self._linear_layer(q / dimension),
            self._linear_layer(g / dimension),
        )

    def decaying_part(self, x1: Tensor, x2: Tensor) -> tuple[float, Tensor, Tensor] | None:
        if self.expectation is not cosine or self.depth != 1:
            return None
        p, q, g = self.input_layer(x1, x2)
        excess = self.weight_variance * torch.exp(-2 * p[:, 0]) / 2
        return float(self.bias_variance), self.weight_variance * cosine(p, q, g), excess

    def integration_error(self, x: Tensor) -> float | None:
        """That of its quadrature at these inputs, as a share of its size. None if it has a closed form."""
        if not isinstance(self.expectation, Quadrature):
            return None
        variances = self.input_layer(x, x, diag=True)[0]
        error = 0.0
        for _ in range(self.depth):
            error += self.expectation.error(variances)
            variances = self._linear_layer(self.expectation(variances, variances, variances))
        return error

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        p, q, g = self.input_layer(x1, x2, diag)
        for _ in range(self.depth - 1):
            g = self._linear_layer(self.expectation(p, q, g))
            p = self._linear_layer(self.expectation(p, p, p))
            q = self._linear_layer(self.expectation(q, q, q))
        return self._linear_layer(self.expectation(p, q, g))


def integration_error(kernel: Kernel, x: Tensor) -> float | None:
    """The largest among the parts of a `kernel`. None if none comes by quadrature."""
    errors = [part.integration_error(x) for part in kernel.modules() if isinstance(part, NNGPKernel)]
    return max((error for error in errors if error is not None), default=None)
