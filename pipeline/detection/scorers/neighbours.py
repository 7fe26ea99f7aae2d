"""The distance to a near training row."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.detection.reading import Reading
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inference.gp.neighbour_search import NeighbourSearch
from pipeline.inputs.tables.targets import regression_outputs
from pipeline.support.errors import require_count


def _on_sphere(features: Tensor) -> Tensor:
    """There float32 finds the neighbours, in half the time."""
    return torch.nn.functional.normalize(features).float()


@dataclass
class NearestNeighbours(Scorer):
    """The Euclidean distance to the k-th nearest training row, or `averaged` over k. It predicts their mean target.

    If it `skips_itself`, one training row that equals the input is passed over. Without a number of
    `neighbours`, k is a thousandth of the training rows, as in Sun et al. (2022).
    """

    stable_name = "knn"
    label = "nearest neighbours"
    presets = {"knn": {}}
    network_presets = {"nearest_cosine": {"neighbours": 1, "unit_length": True}}

    neighbours: int | None = 5
    unit_length: bool = False
    averaged: bool = False
    skips_itself: bool = False

    def __post_init__(self) -> None:
        if self.neighbours is not None:
            require_count("neighbours", self.neighbours)

    def takes(self, reading: Reading) -> Tensor:
        """A network's features are compared by their direction."""
        return _on_sphere(reading.features) if reading.is_directional and not self.unit_length else reading.features

    def _points(self, features: Tensor) -> Tensor:
        return _on_sphere(features) if self.unit_length else features

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        return {"x": self._points(features), "y": regression_outputs(y, len(features))}

    def prepare(self) -> None:
        # Centred, so that an offset costs the products no digits.
        self._centre = self.state["x"].median(0).values
        self._index = NeighbourSearch(self.state["x"] - self._centre)

    def _search(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's score, and the indices of its nearest training rows."""
        x = self.state["x"]
        queries = self._points(features)
        count = self.neighbours or max(1, round(len(x) / 1000))
        if self.skips_itself:
            count += 1
        nearest = self._index.nearest(queries - self._centre, min(count, len(x)))
        if self.skips_itself and len(x) > 1:
            is_itself = torch.isclose(queries, x[nearest[:, 0]]).all(1, keepdim=True)
            nearest = nearest[:, 1:].where(is_itself, nearest[:, :-1])
        counted = nearest.T if self.averaged else nearest.T[-1:]
        distances = torch.stack([(queries - x[rows]).norm(dim=1) for rows in counted])
        return distances.mean(0).double(), nearest

    def score(self, features: Tensor) -> Tensor:
        return self._search(features)[0]

    def outputs(self, features: Tensor) -> tuple[Tensor, Tensor]:
        distances, indices = self._search(features)
        return self.state["y"][indices].mean(1), distances
