"""The likelihood's part of a density, to the power 1/T: with the noise that it was given, or with a learned one."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.inference.mcmc.output_layer import OutputLayer, marginal_gradient
from pipeline.models.likelihoods import NOISE_LOG_SD, NOISE_MEDIAN, Likelihood
from pipeline.models.model import Pullback


@dataclass(frozen=True)
class Noise:
    """A given one. A `pullback` turns a gradient in f, or in the features, into one in the network's weights.

    N(y | f, σ²)^(1/T) ∝ N(y | f, Tσ²), so the output layer still integrates out.
    """

    likelihood: Likelihood
    temperature: float
    # How many places it takes in a position.
    size = 0

    def without(self, positions: Tensor) -> Tensor:
        """The network's weights."""
        return positions

    def started(self, positions: Tensor, y: Tensor) -> Tensor:
        """Draws of the prior, as chains should start from them."""
        return positions

    def mean_variance(self, positions: Tensor) -> float | None:
        return self.likelihood.noise_variance

    def log_likelihood(self, f: Tensor, y: Tensor, positions: Tensor) -> Tensor:
        return self.likelihood.log_density(f, y).sum(-1) / self.temperature

    def gradient(self, f: Tensor, y: Tensor, positions: Tensor, pullback: Pullback) -> Tensor:
        slope = self.likelihood.slope(f, y)
        return pullback(slope if self.temperature == 1 else slope / self.temperature)

    @property
    def _tempered_variance(self) -> float:
        assert self.likelihood.noise_variance is not None
        return self.temperature * self.likelihood.noise_variance

    def output_layer(self, features: Tensor, y: Tensor, positions: Tensor) -> OutputLayer:
        return OutputLayer(features, y, self._tempered_variance)

    def log_marginal(self, layer: OutputLayer, positions: Tensor) -> Tensor:
        return layer.log_marginal()

    def layer_gradient(self, layer: OutputLayer, positions: Tensor, pullback: Pullback) -> Tensor:
        return pullback(layer.gradient().to(positions.dtype))

    def marginal_gradient(self, features: Tensor, y: Tensor, positions: Tensor, pullback: Pullback) -> Tensor:
        """The same, where the layer is not needed."""
        return pullback(marginal_gradient(features, y, self._tempered_variance).to(positions.dtype))


class LearnedNoise(Noise):
    """log σ² = log m + s√T u, where u ~ N(0, 1) comes first in a position, and m and s are those of its prior.

    N(y | f, σ²)^(1/T) ∝ N(y | f, Tσ²) · (σ²)^((1 − 1/T)/2) for each point.
    """

    size = 1

    @property
    def _log_sd(self) -> float:
        return NOISE_LOG_SD * math.sqrt(self.temperature)

    def variances(self, positions: Tensor) -> Tensor:
        """Of shape (…, 1)."""
        return NOISE_MEDIAN * (self._log_sd * positions[..., :1]).exp()

    def whitened(self, variances: Tensor) -> Tensor:
        return (variances / NOISE_MEDIAN).log() / self._log_sd

    def without(self, positions: Tensor) -> Tensor:
        return positions[..., 1:]

    def started(self, positions: Tensor, y: Tensor) -> Tensor:
        """With a noise that explains all of y. Under a small one, a chain that starts far off is stuck on a cliff."""
        positions[..., 0] = self.whitened(1 + y.square().mean())
        return positions

    def mean_variance(self, positions: Tensor) -> float:
        return float(self.variances(positions).mean())

    def log_likelihood(self, f: Tensor, y: Tensor, positions: Tensor) -> Tensor:
        variances = self.variances(positions)
        return -((y - f).square() / variances + (2 * math.pi * variances).log()).sum(-1) / (2 * self.temperature)

    def gradient(self, f: Tensor, y: Tensor, positions: Tensor, pullback: Pullback) -> Tensor:
        slope = (y - f) / (self.temperature * self.variances(positions))
        in_log_variance = (slope * (y - f) - 1 / self.temperature).sum(-1, keepdim=True) / 2
        return torch.cat([self._log_sd * in_log_variance, pullback(slope)], 1)

    def output_layer(self, features: Tensor, y: Tensor, positions: Tensor) -> OutputLayer:
        return OutputLayer(features, y, self.temperature * self.variances(positions.to(features.dtype)))

    def _power_of_variance(self, layer: OutputLayer) -> float:
        return len(layer.y) * (1 - 1 / self.temperature) / 2

    def log_marginal(self, layer: OutputLayer, positions: Tensor) -> Tensor:
        return layer.log_marginal() + self._power_of_variance(layer) * self.variances(positions).log()[:, 0]

    def layer_gradient(self, layer: OutputLayer, positions: Tensor, pullback: Pullback) -> Tensor:
        in_log_variance = (layer.noise_slope() + self._power_of_variance(layer)).to(positions.dtype)
        return torch.cat([self._log_sd * in_log_variance, super().layer_gradient(layer, positions, pullback)], 1)

    def marginal_gradient(self, features: Tensor, y: Tensor, positions: Tensor, pullback: Pullback) -> Tensor:
        return self.layer_gradient(self.output_layer(features, y, positions), positions, pullback)


def noise_of(likelihood: Likelihood, temperature: float) -> Noise:
    return (LearnedNoise if likelihood.learns_noise else Noise)(likelihood, temperature)
