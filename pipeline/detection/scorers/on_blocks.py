"""Scorers that hold another, and give it an embedding of a network's activations."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.detection.reading import NetworkReading
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.mahalanobis import Mahalanobis, RelativeMahalanobis
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.scorer import Needs, Scorer

# A local GP searches all the rows that it keeps. More gained nothing on validation images.
MOST_ROWS = 5000
# Of the log of a block's length, beside its direction's total sd of one.
_LENGTH_SD = 0.5
_MOST_USUAL_ENERGY = 0.99


@dataclass
class OnBlocks(Scorer):
    """The `inner` scorer on the reading's features, or on all its blocks, each centred and given a total sd of one.

    With `directions`, each is first scaled to length one. `lengths` adds the logarithms of those lengths.
    With a `block`, it reads the one at that place alone.
    """

    stable_name = "on_blocks"
    network_presets = {
        "knn": {"inner": NearestNeighbours(None), "label": NearestNeighbours.label},
        "mahalanobis": {"inner": Mahalanobis(), "directions": False, "label": Mahalanobis.label},
        "normalised_mahalanobis": {"inner": Mahalanobis(), "label": "Mahalanobis, normalised"},
        "relative_mahalanobis": {"inner": RelativeMahalanobis(), "label": RelativeMahalanobis.label},
        "block_knn": {
            "inner": NearestNeighbours(5, averaged=True),
            "needs": Needs.BLOCKS,
            "label": "nearest neighbours, all blocks",
        },
    }

    inner: Scorer
    needs: Needs = Needs.FEATURES
    directions: bool = True
    lengths: bool = False
    label: str = ""
    block: int | None = None

    def takes(self, reading: NetworkReading) -> NetworkReading:
        return reading

    def _parts(self, reading: NetworkReading) -> list[tuple[Tensor, float]]:
        """The parts of the embedding, each with the total sd that it is to have."""
        blocks = reading.blocks if self.needs == Needs.BLOCKS else [reading.features]
        if self.block is not None:
            blocks = [blocks[self.block]]
        parts = [(normalize(block) if self.directions else block, 1.0) for block in blocks]
        if self.lengths:
            parts += [(block.norm(dim=1, keepdim=True).clamp_min(1e-6).log(), _LENGTH_SD) for block in blocks]
        return parts

    def _embedded(self, reading: NetworkReading, state: Tensors) -> Tensor:
        return (torch.cat([part for part, _ in self._parts(reading)], 1) - state["centre"]) * state["scale"]

    def learn(self, features: Any, y: Tensor | None, seed: int) -> Tensors:
        centres, scales = [], []
        for part, wanted_sd in self._parts(features):
            # Layer norm may leave a block's length constant but for rounding.
            sd = part.var(0, correction=0).sum().sqrt().clamp_min(1e-3)
            centres.append(part.mean(0))
            scales.append((wanted_sd / sd).expand(part.shape[1]))
        state = {"centre": torch.cat(centres), "scale": torch.cat(scales)}
        return state | prefixed("inner", self.inner.learn(self._embedded(features, state), y, seed))

    def prepare(self) -> None:
        self._fitted = self.inner.with_state(section("inner", self.state))

    def score(self, features: Any) -> Tensor:
        return self._fitted.score(self._embedded(features, self.state))


@dataclass
class FeatureGP(OnBlocks):
    """log s − log softplus(min(e, ē)): s is the local GP's score on each block's direction and log length.

    e = log Σ exp(logits) is the network's own evidence for a class. It grows without limit far from the data, so it
    counts only up to ē, which 99% of the training inputs stay below. Without logits, the score is log s.
    """

    stable_name = "feature_gp"
    network_presets = {"feature_gp": {"needs": Needs.BLOCKS, "lengths": True, "label": "local GP on features"}}

    inner: Scorer = field(default_factory=lambda: LocalGPScorer(noise_variance=0.1, reach=1.0))

    def learn(self, features: Any, y: Tensor | None, seed: int) -> Tensors:
        if features.logits is None:
            return super().learn(features, y, seed)
        most_evidence = features.logits.logsumexp(1).quantile(_MOST_USUAL_ENERGY)
        return super().learn(features, y, seed) | {"most_evidence": most_evidence}

    def score(self, features: Any) -> Tensor:
        local = super().score(features).clamp_min(1e-300).log()
        if features.logits is None:
            return local
        evidence = features.logits.logsumexp(1).clamp_max(self.state["most_evidence"])
        # Far below zero, log softplus(e) is e, and softplus itself underflows.
        log_evidence = softplus(evidence).log().where(evidence > -30, evidence)
        return local - log_evidence
