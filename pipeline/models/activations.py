"""Activation functions, each with the expectation that gives its NNGP kernel."""

from dataclasses import dataclass, replace
from functools import partial

import torch

from pipeline.errors import require_choice, require_count
from pipeline.kernels import expectations
from pipeline.kernels.expectations import Expectation, Function


@dataclass(frozen=True)
class Activation:
    label: str
    function: Function
    expectation: Expectation

    def by_monte_carlo(self, draws: int, seed: int = 0) -> "Activation":
        """The same activation, with the paper's sampled estimate of its expectation."""
        require_count("draws", draws)
        return replace(self, expectation=partial(expectations.by_monte_carlo, self.function, draws, seed))


_BUILT_IN = {
    "relu": Activation("ReLU", torch.relu, expectations.relu),
    "erf": Activation("erf", torch.erf, expectations.erf),
    "cosine": Activation("cosine", torch.cos, expectations.cosine),
    "tanh": Activation("tanh", torch.tanh, expectations.tanh),
    "sigmoid": Activation("sigmoid", torch.sigmoid, expectations.sigmoid),
}


def as_activation(activation: str | Function | Activation) -> Activation:
    """A built-in by name, or any elementwise torch function, whose kernel then comes by quadrature."""
    if isinstance(activation, Activation):
        return activation
    if callable(activation):
        named = getattr(activation, "func", activation)
        label = getattr(named, "__name__", type(named).__name__)
        return Activation(label, activation, partial(expectations.by_quadrature, activation))
    require_choice("activation", activation, _BUILT_IN)
    return _BUILT_IN[activation]
