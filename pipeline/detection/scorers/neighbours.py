"""The distance to a near training row."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.targets import regression_outputs
from pipeline.errors import require_count
from pipeline.storage import Tensors

_PAIRS_AT_ONCE = 16_000_000


@dataclass
class NearestNeighbours(Scorer):
    """The Euclidean distance to the k-th nearest training row. It predicts the mean target of those k."""

    stable_name = "knn"

    neighbours: int = 5
    unit_length: bool = False

    def __post_init__(self) -> None:
        require_count("neighbours", self.neighbours)

    def _placed(self, features: Tensor) -> Tensor:
        return torch.nn.functional.normalize(features).float() if self.unit_length else features

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        return {"x": self._placed(features), "y": regression_outputs(y, len(features))}

    def prepare(self) -> None:
        self._count = min(self.neighbours, len(self.state["x"]))
        if not self.unit_length:
            self._index = NearestNeighbors(n_neighbors=self._count).fit(self.state["x"].numpy())

    def _search(self, features: Tensor) -> tuple[Tensor, Tensor]:
        if not self.unit_length:
            distances, indices = self._index.kneighbors(features.numpy())
            return torch.from_numpy(distances[:, -1].copy()), torch.from_numpy(indices)
        # On the sphere float32 finds the neighbours, in half the time of scikit-learn's float64.
        x, queries = self.state["x"], self._placed(features)
        offsets, size = -x.square().sum(1) / 2, max(1, min(len(queries), _PAIRS_AT_ONCE // len(x)))
        nearest, closeness = torch.empty(len(queries), self._count, dtype=torch.long), x.new_empty(size, len(x))
        for rows, found in zip(queries.split(size), nearest.split(size), strict=True):
            found.copy_(torch.addmm(offsets, rows, x.T, out=closeness[: len(rows)]).topk(self._count).indices)
        return (queries - x[nearest[:, -1]]).norm(dim=1).double(), nearest

    def score(self, features: Tensor) -> Tensor:
        return self._search(features)[0]

    def outputs(self, features: Tensor) -> tuple[Tensor, Tensor]:
        distances, indices = self._search(features)
        return self.state["y"][indices].mean(1), distances

    def on_embeddings(self) -> Self:
        return replace(self, unit_length=True)

    def estimator_arguments(self) -> dict[str, Any]:
        return {"model": self} if self.unit_length else {"model": self.stable_name, "neighbours": self.neighbours}
