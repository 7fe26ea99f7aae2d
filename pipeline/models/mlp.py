"""A fully connected network with a prior over its weights."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from typing import Any

import torch
from gpytorch.kernels import Kernel
from torch import Tensor, nn

from pipeline.core.naming import ADDED_LATER, StablyNamed
from pipeline.kernels.expectations import Function
from pipeline.kernels.nngp import NNGPKernel
from pipeline.models.activations import ACTIVATIONS, Activation, as_activation
from pipeline.models.classifiers import Dense
from pipeline.models.form import Form
from pipeline.models.model import Architecture, Network, Pullback
from pipeline.models.modules.forward import blank_copy
from pipeline.models.modules.network import ModuleNetwork
from pipeline.models.modules.perceptron import Perceptron
from pipeline.models.modules.prior import Distributions, WeightPrior
from pipeline.support.errors import MismatchError, require_choice, require_count


@dataclass(frozen=True)
class MLP(Network):
    """A fully connected network, by default with normal weights: hidden layers x ↦ h(Wx + b), and a linear output.

    The samplers and the approximations fit the finite network, and `exact_gp` its infinite-width limit.

    Parameters
    ----------
    activation : str or callable
        relu, gelu, silu, erf, cosine, tanh, sigmoid, or an elementwise torch function.
    depth : int
        The number of hidden layers.
    width : int
        The units of each hidden layer, in the finite network.
    weight_variance : float
        σw². See `prior`.
    bias_variance : float
        σb², the prior variance of each bias.
    prior : {"width_aware", "standard"}
        Weights have the variance σw²/fan-in, or σw². The standard prior has no infinite-width limit.
    distribution : {"normal", "laplace", "student_t"}, torch Distribution, or dict
        Of the weights, as for `BayesianNetwork`. The layers are named hidden.0, hidden.1, … and output.
    hierarchical : bool
        As for `BayesianNetwork`. Only normal weights without a hierarchy have an exact kernel.

    Examples
    --------
    >>> bo.MLP("erf", depth=2).label
    '2-layer erf'
    """

    stable_name = "MLP"
    presets = {name: {"activation": name} for name in ACTIVATIONS}

    activation: str | Function | Activation = "relu"
    depth: int = 1
    width: int = 100
    weight_variance: float = 1.0
    bias_variance: float = 1.0
    _: KW_ONLY
    prior: str = "width_aware"
    distribution: Distributions = field(default="normal", metadata=ADDED_LATER)
    hierarchical: bool = field(default=False, metadata=ADDED_LATER)

    def __post_init__(self) -> None:
        as_activation(self.activation)
        require_count("depth", self.depth)
        require_count("width", self.width)
        require_choice("prior", self.prior, ["width_aware", "standard"])
        layers = [*(f"hidden.{place}" for place in range(self.depth)), "output"]
        self._weight_prior.distributions([f"{layer}.{part}" for layer in layers for part in ("weight", "bias")])

    @property
    def _weight_prior(self) -> WeightPrior:
        by_fan_in = self.prior == "width_aware"
        return WeightPrior(self.distribution, self.weight_variance, self.bias_variance, self.hierarchical, by_fan_in)

    @property
    def label(self) -> str:
        parts = [f"{self.depth}-layer {as_activation(self.activation).label}", *self._weight_prior.words]
        if self.prior == "standard":
            parts.append("standard prior")
        return ", ".join(parts)

    def kernel(self) -> Kernel:
        if self.prior == "standard":
            raise MismatchError(
                "the standard prior has no infinite-width limit, as its variance grows with the width; "
                "use the width_aware prior, or sample the finite network with inference=hmc"
            )
        if not self._weight_prior.is_plain_normal:
            raise MismatchError(
                "the exact kernel is that of normal weights with a fixed scale; sample this network with inference=hmc"
            )
        expectation = as_activation(self.activation).expectation
        return NNGPKernel(expectation, self.depth, self.weight_variance, self.bias_variance)

    def network_for(self, form: Form) -> Network:
        if self._weight_prior.is_plain_normal:
            return super().network_for(form)
        with torch.random.fork_rng([]):
            module = Perceptron(self.activation, self.depth, self.width, math.prod(form.output_shape))
        return ModuleNetwork(blank_copy(module), self._weight_prior, form, self.label)

    def architecture(self) -> Architecture:
        self._weight_prior.require_plain_normal()
        return TrainedMLP(self)

    def with_estimated_kernel(self, draws: int, seed: int) -> "MLP":
        return replace(self, activation=as_activation(self.activation).by_monte_carlo(draws, seed))

    def started(self, kernel: Kernel, lengthscale: float, dimension: int) -> Kernel:
        """The 1-layer cosine kernel has l² = d/σw². The others have no length scale."""
        if (self.activation, self.depth) == ("cosine", 1):
            kernel.log_weight_variance.data.fill_(math.log(dimension / lengthscale**2))
        return kernel

    def hyperparameters(self, kernel: Kernel) -> dict[str, float]:
        return kernel.variances()

    def arguments(self) -> dict[str, Any] | None:
        return asdict(self) if isinstance(self.activation, str) and isinstance(self.distribution, str) else None

    def _fan_ins(self, dimension: int) -> list[int]:
        return [dimension] + [self.width] * (self.depth - 1)

    def _weight_scale(self, fan_in: int) -> float:
        return (self.weight_variance / (fan_in if self.prior == "width_aware" else 1)) ** 0.5

    def hidden_size(self, dimension: int) -> int:
        return sum((fan_in + 1) * self.width for fan_in in self._fan_ins(dimension))

    def weight_scales(self, dimension: int) -> Tensor:
        layers = [(fan_in, self.width) for fan_in in self._fan_ins(dimension)] + [(self.width, 1)]
        scales = []
        for fan_in, units in layers:
            scales += [self._weight_scale(fan_in)] * (fan_in * units) + [self.bias_variance**0.5] * units
        return torch.tensor(scales, dtype=torch.float64)

    def sending_units(self, dimension: int) -> Tensor:
        no_sender = torch.full((self.width,), -1)
        units = torch.arange(self.depth * self.width).view(self.depth, -1)
        # No hidden unit sends to the first layer, nor to any bias.
        senders = [no_sender.repeat(dimension + 1)]
        for layer in units[:-1]:
            senders += [layer.repeat_interleave(self.width), no_sender]
        return torch.cat([*senders, units[-1], no_sender[:1]])

    def _layers(self, hidden: Tensor, x: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """Each hidden layer's inputs, whitened weights, sums and activations."""
        function = as_activation(self.activation).function
        fan_ins = self._fan_ins(x.shape[-1])
        sizes = []
        for fan_in in fan_ins:
            sizes += [fan_in * self.width, self.width]
        blocks = hidden.split(sizes, -1)
        units = x.expand(len(hidden), -1, -1)
        for fan_in, weights, bias in zip(fan_ins, blocks[::2], blocks[1::2], strict=True):
            matrix = weights.unflatten(-1, (fan_in, self.width))
            # With beta = 0, baddbmm skips the bias, which is what a zero variance means.
            sums = torch.baddbmm(
                bias[:, None], units, matrix, beta=self.bias_variance**0.5, alpha=self._weight_scale(fan_in)
            )
            activations = function(sums)
            yield units, matrix, sums, activations
            units = activations

    def _as_features(self, units: Tensor) -> Tensor:
        # The bias's entry is divided first, so that one pass scales all.
        scale = self._weight_scale(self.width)
        bias = units.new_full((*units.shape[:-1], 1), self.bias_variance**0.5 / scale)
        return torch.cat([units, bias], -1).mul_(scale)

    def features(self, hidden: Tensor, x: Tensor) -> Tensor:
        # Each layer is let go as the next arrives.
        *_, activations = deque(self._layers(hidden, x), maxlen=1).pop()
        return self._as_features(activations)

    def features_and_pullback(self, hidden: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        through_activation = as_activation(self.activation).pullback
        if through_activation is None:
            return super().features_and_pullback(hidden, x)
        layers = list(self._layers(hidden, x))

        def pullback(gradient: Tensor) -> Tensor:
            # The weights' scales are carried along as one number, which spares passes over the units.
            gradient = gradient[..., :-1]
            scale = self._weight_scale(self.width)
            parts = []
            for depth, (inputs, matrix, sums, units) in reversed(list(enumerate(layers))):
                gradient = through_activation(gradient, sums, units)
                parts.append(gradient.sum(1).mul_(scale * self.bias_variance**0.5))
                scale *= self._weight_scale(inputs.shape[-1])
                parts.append(torch.baddbmm(matrix, inputs.mT, gradient, beta=0, alpha=scale).flatten(1))
                if depth:
                    gradient = torch.bmm(gradient, matrix.mT)
            return torch.cat(parts[::-1], 1)

        return self._as_features(layers[-1][-1]), pullback

    def input_scale(self, dimension: int) -> float:
        return self._weight_scale(dimension)


@dataclass(frozen=True)
class TrainedMLP(StablyNamed):
    """The depth, width and activation of an `MLP`. Weight decay takes the place of its prior."""

    stable_name = "TrainedMLP"

    model: MLP

    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        function = as_activation(self.model.activation).function
        width = self.model.width
        layers = [Dense(fan_in, width, function) for fan_in in self.model._fan_ins(math.prod(shape))]
        return nn.Sequential(*layers, nn.Linear(width, outputs))
