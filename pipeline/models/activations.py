"""Activation functions, each with the expectation that gives its NNGP kernel."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.kernels import expectations
from pipeline.kernels.expectations import Expectation, Function
from pipeline.kernels.quadrature import TOLERANCE_OF_SLOPES, Quadrature
from pipeline.support.errors import require_choice, require_count


@dataclass(frozen=True)
class Activation:
    label: str
    function: Function
    expectation: Expectation
    # The same for its slope, which the tangent kernel needs.
    of_slopes: Expectation = field(compare=False)
    # gradient ⊙ h′(z), from the gradient, z and h(z). It may overwrite the first two. None leaves it to autograd.
    pullback: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None

    def by_monte_carlo(self, draws: int, seed: int = 0) -> "Activation":
        """The same activation, with the paper's sampled estimate of its expectation."""
        require_count("draws", draws)
        return replace(self, expectation=partial(expectations.by_monte_carlo, self.function, draws, seed))


def _erf_pullback(gradient: Tensor, z: Tensor, h: Tensor) -> Tensor:
    # The cap keeps the slope out of the slow denormal range.
    return z.square_().clamp_max_(60).neg_().exp_().mul_(gradient).mul_(2 / math.sqrt(math.pi))


_ATEN = torch.ops.aten
ACTIVATIONS = {
    "relu": Activation(
        "ReLU",
        torch.relu,
        expectations.relu,
        expectations.relu_slopes,
        lambda g, z, h: _ATEN.threshold_backward(g, h, 0),
    ),
    "gelu": Activation(
        "GELU", functional.gelu, expectations.gelu, expectations.gelu_slopes, lambda g, z, h: _ATEN.gelu_backward(g, z)
    ),
    "silu": Activation(
        "SiLU", functional.silu, expectations.silu, expectations.silu_slopes, lambda g, z, h: _ATEN.silu_backward(g, z)
    ),
    "erf": Activation("erf", torch.erf, expectations.erf, expectations.erf_slopes, _erf_pullback),
    "cosine": Activation(
        "cosine", torch.cos, expectations.cosine, expectations.cosine_slopes, lambda g, z, h: z.neg_().sin_().mul_(g)
    ),
    "tanh": Activation(
        "tanh", torch.tanh, expectations.tanh, expectations.tanh_slopes, lambda g, z, h: _ATEN.tanh_backward(g, h)
    ),
    "sigmoid": Activation(
        "sigmoid",
        torch.sigmoid,
        expectations.sigmoid,
        expectations.sigmoid_slopes,
        lambda g, z, h: _ATEN.sigmoid_backward(g, h),
    ),
}


def as_activation(activation: str | Function | Activation) -> Activation:
    """A built-in by name, or any elementwise torch function, whose kernel then comes by quadrature."""
    if isinstance(activation, Activation):
        return activation
    if callable(activation):
        named = getattr(activation, "func", activation)
        label = getattr(named, "__name__", type(named).__name__)
        of_slopes = Quadrature(partial(expectations.slope_of, activation), TOLERANCE_OF_SLOPES)
        return Activation(label, activation, Quadrature(activation), of_slopes)
    require_choice("activation", activation, ACTIVATIONS)
    return ACTIVATIONS[activation]
