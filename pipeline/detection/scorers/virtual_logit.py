"""Virtual-logit matching (Wang et al., 2022)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.core.tensors import cpu_float64
from pipeline.detection.reading import NetworkReading
from pipeline.detection.scorers.on_logits import logits_of
from pipeline.detection.scorers.scorer import Needs, Scorer
from pipeline.support.errors import require_count

_DIMENSIONS = 64


@dataclass
class VirtualLogit(Scorer):
    """α‖r‖ − log Σ exp(logits), where r is what the principal `dimensions` leave of the last features.

    The features are taken from the point at which the head gives zeros. α makes the mean of α‖r‖ in training that of
    the largest logit. By default there are 64 dimensions, which did better than the authors' 512 or 1,000 on
    validation tasks with a few thousand training inputs.
    """

    stable_name = "vim"
    label = "ViM"
    needs = Needs.LOGITS
    network_presets = {"vim": {}}

    dimensions: int | None = None

    def __post_init__(self) -> None:
        if self.dimensions is not None:
            require_count("dimensions", self.dimensions)

    def takes(self, reading: NetworkReading) -> NetworkReading:
        logits_of(reading, self)
        return reading

    @staticmethod
    def _residuals(reading: NetworkReading, state: Tensors) -> Tensor:
        centred = reading.blocks[-1] - state["origin"]
        return (centred - centred @ state["principal"] @ state["principal"].T).norm(dim=1)

    def learn(self, features: Any, y: Tensor | None, seed: int) -> Tensors:
        last = features.blocks[-1]
        head = features.head
        origin = last.new_zeros(last.shape[1])
        if head is not None and head.bias is not None:
            origin = -torch.linalg.pinv(cpu_float64(head.weight.detach())) @ cpu_float64(head.bias.detach())
        vectors = torch.linalg.eigh((last - origin).T @ (last - origin)).eigenvectors
        # The training inputs must leave a residual.
        count = self.dimensions or max(1, min(_DIMENSIONS, min(last.shape) // 2))
        state = {"origin": origin, "principal": vectors[:, -count:].contiguous()}
        residual = self._residuals(features, state).mean().clamp_min(1e-12)
        return state | {"scale": features.logits.amax(1).mean().abs() / residual}

    def score(self, features: Any) -> Tensor:
        return self.state["scale"] * self._residuals(features, self.state) - features.logits.logsumexp(1)
