"""A scorer that holds another, and shrinks the features' main directions for it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.core.tensors import random_rows
from pipeline.detection.scorers.scorer import Scorer

_MOST_ROWS, _MOST_DIRECTIONS = 2000, 512


@dataclass
class Whitened(Scorer):
    """Each principal direction is scaled by √(λ̄/(λ + λ̄)), with λ its variance and λ̄ a feature's mean variance.

    Beyond the first 512 directions, all share the scale of the next one, so that wide features cost little more.
    """

    stable_name = "whitened"

    inner: Scorer

    @staticmethod
    def _seen(features: Tensor, state: Tensors) -> Tensor:
        return torch.addmm(features, (features @ state["directions"]).mul_(state["changes"]), state["directions"].T)

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        some = features[random_rows(len(features), _MOST_ROWS, seed)]
        some = (some - some.mean(0)) / len(some) ** 0.5
        is_wide, mean = some.shape[1] > len(some), float(some.square().sum() / some.shape[1]) or 1.0
        values, vectors = torch.linalg.eigh(some @ some.T if is_wide else some.T @ some)
        values, vectors = values.flip(0).clamp_min(0), vectors.flip(1)[:, :_MOST_DIRECTIONS]
        rest = values[_MOST_DIRECTIONS] if len(values) > _MOST_DIRECTIONS else 0.0
        directions = torch.nn.functional.normalize(some.T @ vectors, dim=0) if is_wide else vectors
        changes = ((rest + mean) / (values[:_MOST_DIRECTIONS] + mean)).sqrt() - 1
        state = {"directions": directions.contiguous(), "changes": changes}
        return state | prefixed("inner", self.inner.learn(self._seen(features, state), y, seed))

    def prepare(self) -> None:
        self._fitted = self.inner.with_state(section("inner", self.state))

    def score(self, features: Tensor) -> Tensor:
        return self._fitted.score(self._seen(features, self.state))
