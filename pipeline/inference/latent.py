"""Gaussian beliefs about a network's outputs, and the class probabilities that follow from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pipeline.core.tensors import normal, seeded
from pipeline.support.errors import InputError, require_count

_LOGITS_AT_ONCE = 2**17


def as_logits(outputs: Tensor) -> Tensor:
    """A single logit f stands for the two classes' logits (0, f)."""
    return torch.nn.functional.pad(outputs, (1, 0)) if outputs.shape[-1] == 1 else outputs


@dataclass(frozen=True)
class Latent:
    """f ~ N(mean, U diag(spread) Uᵀ) for each input. The orthogonal `basis` U is the identity if None."""

    mean: Tensor
    spread: Tensor
    basis: Tensor | None = None

    @staticmethod
    def join(parts: Sequence["Latent"]) -> "Latent":
        mean = torch.cat([part.mean for part in parts])
        spread = torch.cat([part.spread for part in parts])
        return Latent(mean, spread, parts[0].basis)

    @property
    def variance(self) -> Tensor:
        return self.spread if self.basis is None else self.spread @ self.basis.square().T

    def widened(self, variance: Tensor) -> "Latent":
        """Add one independent variance to all outputs of each input, which is the same in every basis."""
        return replace(self, spread=self.spread + variance[:, None])

    def probit_logits(self) -> Tensor:
        """The generalised probit: E softmax(f) ≈ softmax(m / √(1 + πv/8))."""
        return as_logits(self.mean * (1 + math.pi / 8 * self.variance).rsqrt())

    def monte_carlo(self, draws: int, seed: int) -> Tensor:
        """The mean of softmax(f). All inputs share the normal draws, so none depends on its batch."""
        require_count("draws", draws)
        noise = normal(seeded(seed), self.mean.shape[1], draws)
        parts = []
        rows = max(1, _LOGITS_AT_ONCE // noise.numel())
        for mean, spread in zip(self.mean.split(rows), self.spread.split(rows), strict=True):
            deviations = spread.sqrt()[:, :, None] * noise
            if self.basis is not None:
                deviations = self.basis @ deviations
            logits = deviations.add_(mean[:, :, None])
            parts.append(as_logits(logits.mT).mT.softmax(1).mean(2))
        return torch.cat(parts)

    def cross_entropy_to_uniform(self) -> Tensor:
        """−Σ_c log p_c / C by the probit, as a mean over inputs."""
        return -self.probit_logits().log_softmax(1).mean()

    def negative_log_likelihood(self, y: Tensor, noise_variance: float | None) -> Tensor:
        """The mean over inputs: by the probit for classes, or exact for Gaussian noise of this variance."""
        if noise_variance is None:
            logits = self.probit_logits()
            return torch.nn.functional.cross_entropy(logits, as_classes(y, logits.shape[1]))
        if y.numel() != self.mean.numel():
            raise InputError(f"y has shape {tuple(y.shape)}, but the outputs have shape {tuple(self.mean.shape)}")
        variance = self.variance + noise_variance
        squared_errors = (y.view_as(self.mean) - self.mean).square()
        losses = (squared_errors / variance + (2 * math.pi * variance).log()) / 2
        return losses.sum(1).mean()


def as_classes(y: Tensor, classes: int) -> Tensor:
    labels = y.squeeze(1) if y.ndim == 2 else y
    if classes == 2 and (labels.double().abs() == 1).all():
        labels = labels > 0
    labels = labels.double()
    if labels.ndim != 1 or (labels != labels.round()).any() or labels.min() < 0 or labels.max() >= classes:
        raise InputError(
            f"y must be a vector of class indices from 0 to {classes - 1}; for regression, pass likelihood=Gaussian(…)"
        )
    return labels.long()


def require_one_class(y: Tensor | None, classes: int) -> None:
    """Rows of class probabilities, one-hot or soft, will do."""
    if y is None or y.ndim != 2 or y.shape[1] != classes or classes < 2:
        return
    if ((y.double().sum(1) - 1).abs() > 1e-2).any():
        raise InputError(
            "the targets are multi-label, and a softmax would make the labels compete. To detect, use NetworkDetector "
            "with its default scorer; for regression, give last_layer_laplace likelihood=Gaussian(…)"
        )


def joined_targets(targets: Sequence[Tensor | None]) -> Tensor:
    if any(y is None for y in targets):
        raise InputError(
            "validation data need targets: pass an (x, y) pair, a dict with labels, or a DataLoader of those"
        )
    return torch.cat([y.cpu() for y in targets if y is not None])
