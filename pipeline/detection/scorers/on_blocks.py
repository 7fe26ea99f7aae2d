"""Scorers of a network's readings: the blocks of these `widths` side by side, and then the logits."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.mahalanobis import Mahalanobis
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.scorer import Scorer

# Of the log of a block's length, beside its direction's total sd of one.
_LENGTH_SD = 0.5
_MOST_USUAL_ENERGY = 0.99


@dataclass
class BlockScorer(Scorer):
    widths: Sequence[int]

    def split(self, features: Tensor) -> tuple[list[Tensor], Tensor]:
        *blocks, logits = features.split([*self.widths, features.shape[1] - sum(self.widths)], 1)
        return blocks, logits

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        return {}


class Energy(BlockScorer):
    """−log Σ exp(logits)."""

    stable_name = "energy"

    def score(self, features: Tensor) -> Tensor:
        return -self.split(features)[1].logsumexp(1)


class Confidence(BlockScorer):
    """log((1 − p)/p) for the largest class probability p, which does not round as p does."""

    stable_name = "confidence"

    def score(self, features: Tensor) -> Tensor:
        logits = self.split(features)[1].sort(1).values
        return logits[:, :-1].logsumexp(1) - logits[:, -1]


class _Embedded(BlockScorer):
    """An `inner` scorer on an embedding of the blocks, whose `parts` are each centred and given a total sd."""

    @property
    @abstractmethod
    def inner(self) -> Scorer: ...

    def parts(self, blocks: list[Tensor]) -> list[tuple[Tensor, float]]:
        return [(normalize(block), 1.0) for block in blocks]

    def _embedded(self, features: Tensor, state: Tensors) -> Tensor:
        return (torch.cat([part for part, _ in self.parts(self.split(features)[0])], 1) - state["centre"]) * state[
            "scale"
        ]

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        parts = self.parts(self.split(features)[0])
        # Layer norm may leave a block's length constant but for rounding.
        scales = [
            (sd / part.var(0, correction=0).sum().sqrt().clamp_min(1e-3)).expand(part.shape[1]) for part, sd in parts
        ]
        state = {"centre": torch.cat([part.mean(0) for part, _ in parts]), "scale": torch.cat(scales)}
        return state | prefixed("inner", self.inner.learn(self._embedded(features, state), y, seed))

    def prepare(self) -> None:
        self._fitted = self.inner.with_state(section("inner", self.state))

    def score(self, features: Tensor) -> Tensor:
        return self._fitted.score(self._embedded(features, self.state))


class FeatureGP(_Embedded):
    """log s − log softplus(min(e, ē)): s is the local GP's score on each block's direction and log length.

    e = log Σ exp(logits) is the network's own evidence for a class. It grows without limit far from the data, so it
    counts only up to ē, which 99% of the training inputs stay below.
    """

    stable_name, inner = "feature_gp", LocalGPScorer(noise_variance=0.1, reach=1.0)

    def parts(self, blocks: list[Tensor]) -> list[tuple[Tensor, float]]:
        lengths = [(block.norm(dim=1, keepdim=True).clamp_min(1e-6).log(), _LENGTH_SD) for block in blocks]
        return super().parts(blocks) + lengths

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        most = self.split(features)[1].logsumexp(1).quantile(_MOST_USUAL_ENERGY)
        return super().learn(features, y, seed) | {"most_evidence": most}

    def score(self, features: Tensor) -> Tensor:
        evidence = self.split(features)[1].logsumexp(1).clamp_max(self.state["most_evidence"])
        # Far below zero, log softplus(e) is e, and softplus itself underflows.
        return super().score(features).clamp_min(1e-300).log() - softplus(evidence).log().where(
            evidence > -30, evidence
        )


class BlockNeighbours(_Embedded):
    """The mean distance to five neighbours, on the directions of all blocks."""

    stable_name, inner = "block_knn", NearestNeighbours(5, averaged=True)


class NormalisedMahalanobis(_Embedded):
    """The Mahalanobis distance of the last features' direction."""

    stable_name, inner = "normalised_mahalanobis", Mahalanobis()

    def parts(self, blocks: list[Tensor]) -> list[tuple[Tensor, float]]:
        return super().parts(blocks[-1:])


class LastNeighbours(NormalisedMahalanobis):
    """The distance to the 50th neighbour, on the last features' direction."""

    stable_name, inner = "last_knn", NearestNeighbours(50)  # type: ignore[assignment]


class LastMahalanobis(NormalisedMahalanobis):
    """The Mahalanobis distance of the last features as they are."""

    stable_name = "last_mahalanobis"

    def parts(self, blocks: list[Tensor]) -> list[tuple[Tensor, float]]:
        return [(blocks[-1], 1.0)]


# The rows that the classifier table gains from the blocks.
COMPARED: list[type[BlockScorer]] = [NormalisedMahalanobis, BlockNeighbours, FeatureGP]
# A local GP searches all the rows that it keeps. More gained nothing on validation images.
MOST_ROWS = 5000
