"""The density that both samplers explore: whitened weights with an N(0, I) prior, times a likelihood."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pipeline.core.tensors import as_float64, as_training_data
from pipeline.inference.mcmc.noise import Noise, noise_of
from pipeline.inference.mcmc.output_layer import OutputLayer
from pipeline.inference.mcmc.span import Span, placed
from pipeline.models.form import Form
from pipeline.models.kernel_models import as_model
from pipeline.models.likelihoods import Likelihood, require_likelihood
from pipeline.models.model import Network
from pipeline.support.errors import MismatchError, require_positive
from pipeline.support.memory import require_memory


class Precision(NamedTuple):
    """Of the passes through the network, and of the output layer's solve."""

    network: torch.dtype
    solve: torch.dtype


DOUBLE = Precision(torch.float64, torch.float64)
# The cheapest first.
PRECISIONS = [Precision(torch.float32, torch.float32), Precision(torch.float32, torch.float64), DOUBLE]


@dataclass(frozen=True)
class Density:
    """If `collapsed`, a position holds the hidden weights alone, and the output layer is integrated out.

    A learned noise comes first in a position. With a `span`, x and the first layer's weights are in its coordinates.
    The form's temperature is in the model's prior, and the likelihood is raised to its inverse here.
    """

    model: Network
    x: Tensor
    y: Tensor
    likelihood: Likelihood
    form: Form
    collapsed: bool
    span: Span | None = None

    @classmethod
    def of(
        cls,
        model: Any,
        x: Any,
        y: Any,
        likelihood: Likelihood,
        integrate_output: bool,
        in_span: bool = False,
        temperature: float = 1.0,
    ) -> "Density":
        model = as_model(model)
        model.require_weights()
        require_likelihood(likelihood)
        require_positive("temperature", temperature)
        x = as_float64("x", x)
        input_form = Form(tuple(model.input_shape or x.shape[1:] or [1]))
        if input_form.dimension != math.prod(x.shape[1:]):
            raise MismatchError(f"input_shape is {input_form.input_shape}, and an input has {tuple(x.shape[1:])}")
        x, y = as_training_data(input_form.inputs(x), y)
        y = likelihood.targets(y)
        integrates = integrate_output and likelihood.is_regression
        form = Form(input_form.input_shape, tuple(y.shape[1:]), float(temperature), integrates)
        network = model.network_for(form)
        network.check_inputs(x)
        span = Span.of(network, x) if in_span else None
        collapsed = integrates and network.has_output_layer and network.hidden_size(x.shape[1]) > 0
        return cls(network, placed(x, span), y, likelihood, form, collapsed, span)

    @classmethod
    def for_modes(cls, model: Any, x: Any, y: Any, likelihood: Likelihood) -> "Density":
        """For a method that descends to a mode. In the scales or the noise, that lies far from the posterior's mass."""
        density = cls.of(model, x, y, likelihood, integrate_output=False)
        if density.model.is_hierarchical or likelihood.learns_noise:
            unhonoured = "a learned noise" if likelihood.learns_noise else "a hierarchical scale"
            raise MismatchError(
                f"this method descends to a mode, and so cannot honour {unhonoured}; "
                "use inference=hmc, nuts, sghmc or vi"
            )
        return density

    @property
    def features(self) -> int:
        """Of the inputs as they were given."""
        return self.form.dimension

    @cached_property
    def noise(self) -> Noise:
        return noise_of(self.likelihood, self.form.temperature)

    @property
    def size(self) -> int:
        """The length of a position."""
        return self.noise.size + self.model.hidden_size(self.x.shape[1]) if self.collapsed else self.draw_size

    @property
    def draw_size(self) -> int:
        """The length of a position with its output layer."""
        return self.noise.size + self.model.weight_count(self.x.shape[1])

    def in_float32(self) -> "Density":
        """For a descent on random gradients, whose noise dwarfs the rounding."""
        return replace(self, x=self.x.float(), y=self.y.float())

    def output_layer(self, positions: Tensor) -> OutputLayer:
        features = self.model.features(self.noise.without(positions), self.x)
        return self.noise.output_layer(features, self.y, positions)

    def log_likelihood(self, positions: Tensor) -> Tensor:
        if self.collapsed:
            return self.noise.log_marginal(self.output_layer(positions), positions)
        return self.noise.log_likelihood(self.model.function(self.noise.without(positions), self.x), self.y, positions)

    @cached_property
    def _data(self) -> dict[torch.dtype, tuple[Tensor, Tensor]]:
        return {dtype: (self.x.to(dtype), self.y.to(dtype)) for dtype in (torch.float32, torch.float64)}

    def gradient(self, positions: Tensor, precision: Precision = DOUBLE) -> Tensor:
        """The gradient of the log likelihood, without the cost of its value."""
        x, y = self._data[precision.network]
        positions = positions.to(precision.network)
        if not self.collapsed:
            return self._with_output_layer(positions, x, y)[1]
        features, pullback = self.model.features_and_pullback(self.noise.without(positions), x)
        return self.noise.marginal_gradient(
            features.to(precision.solve), self._data[precision.solve][1], positions, pullback
        )

    def _with_output_layer(self, positions: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """f, and the gradient in all weights."""
        f, pullback = self.model.function_and_pullback(self.noise.without(positions), x)
        return f, self.noise.gradient(f, y, positions, pullback)

    def batch_gradient(self, positions: Tensor, size: int, generator: torch.Generator) -> Tensor:
        """An unbiased estimate of the log likelihood's gradient in all weights, from this many random points."""
        rows = torch.randperm(len(self.x), generator=generator)[:size]
        return self._with_output_layer(positions, self.x[rows], self.y[rows])[1].mul_(len(self.x) / len(rows))

    def value_and_gradient(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        if not self.collapsed:
            f, gradient = self._with_output_layer(positions, self.x, self.y)
            return self.noise.log_likelihood(f, self.y, positions), gradient
        features, pullback = self.model.features_and_pullback(self.noise.without(positions), self.x)
        layer = self.noise.output_layer(features, self.y, positions)
        return self.noise.log_marginal(layer, positions), self.noise.layer_gradient(layer, positions, pullback)

    def require_room(self, draws: int) -> None:
        # Storing and caching the draws takes two more copies.
        size = 3 * 8 * draws * self.draw_size
        require_memory(size, f"keeping {draws:,} draws of this network", "Lower its width, the chains or the draws.")

    def all_weights(self, positions: Tensor, generator: torch.Generator) -> Tensor:
        """Complete each position with a draw of the output layer, if it lacks that."""
        if self.collapsed:
            return torch.cat([positions, self.output_layer(positions).sample(generator)], -1)
        return positions
