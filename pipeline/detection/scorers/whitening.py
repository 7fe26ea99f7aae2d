"""A scorer that holds another, and shrinks the features' main directions for it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.core.tensors import random_rows
from pipeline.detection.scorers.scorer import Scorer

_MOST_ROWS = 2000
_MOST_DIRECTIONS = 512


def _whitened(features: Tensor, state: Tensors) -> Tensor:
    """x + V diag(changes) Vᵀx, for the principal directions V."""
    directions = state["directions"]
    return torch.addmm(features, (features @ directions).mul_(state["changes"]), directions.T)


@dataclass
class Whitened(Scorer):
    """Each principal direction is scaled by √(λ̄/(λ + λ̄)), with λ its variance and λ̄ a feature's mean variance.

    Beyond the first 512 directions, all share the scale of the next one, so that wide features cost little more.
    """

    stable_name = "whitened"

    inner: Scorer

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        sample = features[random_rows(len(features), _MOST_ROWS, seed)]
        sample = (sample - sample.mean(0)) / len(sample) ** 0.5
        mean_variance = float(sample.square().sum() / sample.shape[1]) or 1.0
        # With more features than rows, the Gram matrix is the smaller one, and has the same eigenvalues.
        is_wide = sample.shape[1] > len(sample)
        variances, vectors = torch.linalg.eigh(sample @ sample.T if is_wide else sample.T @ sample)
        variances = variances.flip(0).clamp_min(0)
        vectors = vectors.flip(1)[:, :_MOST_DIRECTIONS]
        directions = torch.nn.functional.normalize(sample.T @ vectors, dim=0) if is_wide else vectors
        next_variance = variances[_MOST_DIRECTIONS] if len(variances) > _MOST_DIRECTIONS else 0.0
        changes = ((next_variance + mean_variance) / (variances[:_MOST_DIRECTIONS] + mean_variance)).sqrt() - 1
        state = {"directions": directions.contiguous(), "changes": changes}
        return state | prefixed("inner", self.inner.learn(_whitened(features, state), y, seed))

    def prepare(self) -> None:
        self._fitted = self.inner.with_state(section("inner", self.state))

    def score(self, features: Tensor) -> Tensor:
        return self._fitted.score(_whitened(features, self.state))
