"""The density that both samplers explore: whitened weights with an N(0, I) prior, times a likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pipeline.core.tensors import as_training_data
from pipeline.inference.mcmc.output_layer import LogMarginal, OutputLayer, marginal_gradient
from pipeline.inference.mcmc.span import Span, placed
from pipeline.models.kernel_models import as_model
from pipeline.models.likelihoods import Likelihood, require_likelihood
from pipeline.models.logits import with_outputs
from pipeline.models.model import Network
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

    With a `span`, x and the first layer's weights are in its coordinates.
    """

    model: Network
    x: Tensor
    y: Tensor
    likelihood: Likelihood
    collapsed: bool
    span: Span | None = None

    @classmethod
    def of(
        cls, model: Any, x: Any, y: Any, likelihood: Likelihood, integrate_output: bool, in_span: bool = False
    ) -> "Density":
        model = as_model(model).network()
        require_likelihood(likelihood)
        x, y = as_training_data(x, y)
        y = likelihood.targets(y)
        span = Span.of(model, x) if in_span else None
        collapsed = integrate_output and likelihood.noise_variance is not None and model.hidden_size(x.shape[1]) > 0
        return cls(with_outputs(model, y.shape[1:]), placed(x, span), y, likelihood, collapsed, span)

    @property
    def features(self) -> int:
        """Of the inputs as they were given."""
        return len(self.span.basis) if self.span else self.x.shape[1]

    @property
    def size(self) -> int:
        """The length of a position."""
        dimension = self.x.shape[1]
        return self.model.hidden_size(dimension) if self.collapsed else self.model.weight_count(dimension)

    @property
    def _noise(self) -> float:
        assert self.likelihood.noise_variance is not None
        return self.likelihood.noise_variance

    def in_float32(self) -> "Density":
        """For a descent on random gradients, whose noise dwarfs the rounding."""
        return replace(self, x=self.x.float(), y=self.y.float())

    def output_layer(self, hidden: Tensor) -> OutputLayer:
        return OutputLayer(self.model.features(hidden, self.x), self.y, self._noise)

    def log_likelihood(self, positions: Tensor) -> Tensor:
        if self.collapsed:
            return LogMarginal.apply(self.model.features(positions, self.x), self.y, self._noise)
        return self.likelihood.log_density(self.model.function(positions, self.x), self.y).sum(-1)

    @cached_property
    def _data(self) -> dict[torch.dtype, tuple[Tensor, Tensor]]:
        return {dtype: (self.x.to(dtype), self.y.to(dtype)) for dtype in (torch.float32, torch.float64)}

    def gradient(self, positions: Tensor, precision: Precision = DOUBLE) -> Tensor:
        """The gradient of the log likelihood, without the cost of its value."""
        x, y = self._data[precision.network]
        positions = positions.to(precision.network)
        if self.collapsed:
            features, pullback = self.model.features_and_pullback(positions, x)
            pull = marginal_gradient(features.to(precision.solve), self._data[precision.solve][1], self._noise)
            return pullback(pull.to(precision.network))
        return self._with_output_layer(positions, x, y)[1]

    def _with_output_layer(self, positions: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """f, and the gradient in all weights."""
        f, pullback = self.model.function_and_pullback(positions, x)
        return f, pullback(self.likelihood.slope(f, y))

    def batch_gradient(self, positions: Tensor, size: int, generator: torch.Generator) -> Tensor:
        """An unbiased estimate of the log likelihood's gradient in all weights, from this many random points."""
        rows = torch.randperm(len(self.x), generator=generator)[:size]
        return self._with_output_layer(positions, self.x[rows], self.y[rows])[1].mul_(len(self.x) / len(rows))

    def value_and_gradient(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        if not self.collapsed:
            f, gradient = self._with_output_layer(positions, self.x, self.y)
            return self.likelihood.log_density(f, self.y).sum(-1), gradient
        features, pullback = self.model.features_and_pullback(positions, self.x)
        layer = OutputLayer(features, self.y, self._noise)
        return layer.log_marginal(), pullback(layer.gradient())

    def require_room(self, draws: int) -> None:
        # Storing and caching the draws takes two more copies.
        size = 3 * 8 * draws * self.model.weight_count(self.x.shape[1])
        require_memory(size, f"keeping {draws:,} draws of this network", "Lower its width, the chains or the draws.")

    def all_weights(self, positions: Tensor, generator: torch.Generator) -> Tensor:
        """Complete each position with a draw of the output layer, if it lacks that."""
        if self.collapsed:
            return torch.cat([positions, self.output_layer(positions).sample(generator)], -1)
        return positions
