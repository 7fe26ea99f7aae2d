"""The density that both samplers explore: whitened weights with an N(0, I) prior, times a likelihood."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pipeline.errors import InputError
from pipeline.inference.mcmc.output_layer import LogMarginal, OutputLayer
from pipeline.models.kernel_models import as_model
from pipeline.models.likelihoods import Bernoulli, Gaussian, Likelihood
from pipeline.models.network import Network
from pipeline.tensors import as_training_data


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums round differently with the thread count, and a chain amplifies that. Small tensors gain little anyway."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class Density:
    """If `collapsed`, a position holds the hidden weights alone, and the output layer is integrated out."""

    model: Network
    x: Tensor
    y: Tensor
    likelihood: Likelihood
    collapsed: bool

    @classmethod
    def of(cls, model: Any, x: Any, y: Any, likelihood: Likelihood, integrate_output: bool) -> "Density":
        model = as_model(model).network()
        if not isinstance(likelihood, Gaussian | Bernoulli):
            raise InputError(f"the likelihood must be Gaussian(…) or Bernoulli(), not {likelihood!r}")
        x, y = as_training_data(x, y)
        return cls(
            model, x, likelihood.targets(y), likelihood, integrate_output and likelihood.noise_variance is not None
        )

    @property
    def size(self) -> int:
        return (self.model.hidden_size if self.collapsed else self.model.weight_count)(self.x.shape[1])

    @property
    def _noise(self) -> float:
        assert self.likelihood.noise_variance is not None
        return self.likelihood.noise_variance

    def output_layer(self, hidden: Tensor) -> OutputLayer:
        return OutputLayer(self.model.features(hidden, self.x), self.y, self._noise)

    def log_likelihood(self, positions: Tensor) -> Tensor:
        if self.collapsed:
            return LogMarginal.apply(self.model.features(positions, self.x), self.y, self._noise)
        return self.likelihood.log_density(self.model.function(positions, self.x), self.y).sum(-1)

    @torch.enable_grad()
    def gradient(self, positions: Tensor) -> Tensor:
        """The gradient of the log likelihood, without the cost of its value."""
        positions = positions.detach().requires_grad_()
        if not self.collapsed:
            return torch.autograd.grad(self.log_likelihood(positions).sum(), positions)[0]
        features = self.model.features(positions, self.x)
        layer = OutputLayer(features.detach(), self.y, self._noise)
        return torch.autograd.grad(features, positions, layer.gradient())[0]

    def all_weights(self, positions: Tensor, generator: torch.Generator) -> Tensor:
        """Complete each position with a draw of the output layer, if that was integrated out."""
        if not self.collapsed:
            return positions
        return torch.cat([positions, self.output_layer(positions).sample(generator)], -1)
