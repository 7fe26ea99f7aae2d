"""The distance to a near training row."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.targets import regression_outputs
from pipeline.inference.gp.search import NeighbourSearch
from pipeline.support.errors import require_count


@dataclass
class NearestNeighbours(Scorer):
    """The Euclidean distance to the k-th nearest training row, or `averaged` over k. It predicts their mean target."""

    stable_name = "knn"

    neighbours: int = 5
    unit_length: bool = False
    averaged: bool = False

    def __post_init__(self) -> None:
        require_count("neighbours", self.neighbours)

    def _placed(self, features: Tensor) -> Tensor:
        # On the sphere float32 finds the neighbours, in half the time.
        return torch.nn.functional.normalize(features).float() if self.unit_length else features

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        return {"x": self._placed(features), "y": regression_outputs(y, len(features))}

    def prepare(self) -> None:
        # Centred, so that an offset costs the products no digits.
        self._centre = self.state["x"].median(0).values
        self._index = NeighbourSearch(self.state["x"] - self._centre)

    def _search(self, features: Tensor) -> tuple[Tensor, Tensor]:
        x, queries = self.state["x"], self._placed(features)
        nearest = self._index.nearest(queries - self._centre, min(self.neighbours, len(x)))
        counted = nearest.T if self.averaged else nearest.T[-1:]
        return torch.stack([(queries - x[rows]).norm(dim=1) for rows in counted]).mean(0).double(), nearest

    def score(self, features: Tensor) -> Tensor:
        return self._search(features)[0]

    def outputs(self, features: Tensor) -> tuple[Tensor, Tensor]:
        distances, indices = self._search(features)
        return self.state["y"][indices].mean(1), distances

    def on_embeddings(self) -> Self:
        return replace(self, unit_length=True)

    def estimator_arguments(self) -> dict[str, Any]:
        is_special = self.unit_length or self.averaged
        return {"model": self} if is_special else {"model": self.stable_name, "neighbours": self.neighbours}
