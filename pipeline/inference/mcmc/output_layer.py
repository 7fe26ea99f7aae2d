"""The output weights given the hidden ones: Bayesian linear regression, batched over draws."""

import math
from functools import cached_property

import torch
from torch import Tensor

from pipeline.core.tensors import normal


class OutputLayer:
    """v ~ N(0, I) and y ~ N(Φv, σ²I), for features Φ of shape (draws, points, units).

    It factors the smaller of A = ΦΦᵀ + σ²I and B = ΦᵀΦ + σ²I, using ΦᵀA⁻¹ = B⁻¹Φᵀ. All draws share σ², unless
    it has the shape (draws, 1).
    """

    def __init__(self, features: Tensor, y: Tensor, noise_variance: float | Tensor) -> None:
        self.features = features
        self.y = y
        self.noise = noise_variance
        self.is_wide = features.shape[-1] > features.shape[-2]
        matrix = features @ features.mT if self.is_wide else features.mT @ features
        matrix.diagonal(dim1=-2, dim2=-1).add_(noise_variance)
        self.factor, self.failed = torch.linalg.cholesky_ex(matrix)
        identity = torch.eye(matrix.shape[-1], dtype=matrix.dtype)
        # One small inverse and then products are several times as fast as batched solves.
        self.root = torch.linalg.solve_triangular(self.factor, identity, upper=False)
        inverse = self.root.mT @ self.root
        self.gain = inverse @ features if self.is_wide else features @ inverse
        self.mean = y @ self.gain
        self.alpha = inverse @ y if self.is_wide else (y - self._apply(self.mean)) / noise_variance

    def _apply(self, weights: Tensor) -> Tensor:
        return (self.features @ weights[..., None])[..., 0]

    def log_marginal(self) -> Tensor:
        """log N(y | 0, A), or −∞ where the weights are too extreme to factor it."""
        points = len(self.y)
        size = self.factor.shape[-1]
        log_noise = self.noise.log()[:, 0] if isinstance(self.noise, Tensor) else math.log(self.noise)
        constant = points * math.log(2 * math.pi) + (points - size) * log_noise
        half_log_determinant = self.factor.diagonal(dim1=-2, dim2=-1).log().sum(-1)
        value = -(self.alpha @ self.y + constant) / 2 - half_log_determinant
        return value.masked_fill(self.failed > 0, -math.inf)

    def gradient(self) -> Tensor:
        """∂ log N(y | 0, A) / ∂Φ = (ααᵀ − A⁻¹)Φ, with α = A⁻¹y."""
        return torch.baddbmm(self.gain, self.alpha[..., None], self.mean[:, None], beta=-1)

    def noise_slope(self) -> Tensor:
        """∂ log N(y | 0, A) / ∂ log σ² = σ² (αᵀα − tr A⁻¹)/2, of shape (draws, 1)."""
        unfactored = len(self.y) - self.factor.shape[-1]
        excess = self.alpha.square().sum(1) - self.root.square().sum((1, 2))
        return (self.noise * excess[:, None] - unfactored) / 2

    @cached_property
    def _readout(self) -> Tensor:
        """One product with this gives the mean, and the terms whose squares make the variance."""
        return torch.cat([self.mean[:, None], self.root @ self.features if self.is_wide else self.root], 1)

    def moments(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance of φᵀv at new features, in their precision."""
        products = features @ self._readout.to(features.dtype).mT
        mean = products[..., 0]
        squares = torch.linalg.vector_norm(products[..., 1:], dim=-1).square()
        if not self.is_wide:
            return mean, self.noise * squares
        return mean, (torch.linalg.vector_norm(features, dim=-1).square() - squares).clamp_min(0)

    def sample(self, generator: torch.Generator) -> Tensor:
        """v₀ + ΦᵀA⁻¹(y − Φv₀ − ε), with v₀ and ε from their priors (Matheron's rule)."""
        prior = normal(generator, *self.mean.shape)
        residual = self.y - self._apply(prior) - self.noise**0.5 * normal(generator, *self.alpha.shape)
        return prior + (residual[:, None] @ self.gain)[:, 0]


def marginal_gradient(features: Tensor, y: Tensor, noise_variance: float) -> Tensor:
    """`OutputLayer.gradient` alone. With fewer points than units, it takes one product with the features less."""
    if features.shape[-1] <= features.shape[-2]:
        return OutputLayer(features, y, noise_variance).gradient()
    matrix = torch.bmm(features, features.mT)
    matrix.diagonal(dim1=-2, dim2=-1).add_(noise_variance)
    factor, _ = torch.linalg.cholesky_ex(matrix)
    root = torch.linalg.solve_triangular(factor, torch.eye(len(y), dtype=y.dtype), upper=False)
    inverse = torch.bmm(root.mT, root)
    alpha = (inverse @ y)[..., None]
    return torch.bmm(inverse.baddbmm_(alpha, alpha.mT, beta=-1), features)
