"""OOD scores that need no Bayesian inference."""

from dataclasses import dataclass

import torch
from sklearn.covariance import ledoit_wolf
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

from pipeline.kernels.standard import squared_distances


def energy_score(logits: Tensor) -> Tensor:
    """−log Σ exp(logits)."""
    return -logits.logsumexp(1)


@dataclass(frozen=True)
class Mahalanobis:
    """min_c (x − μ_c)ᵀ Σ⁻¹ (x − μ_c), with one Ledoit-Wolf covariance Σ for all classes."""

    means: Tensor
    whitening: Tensor

    @classmethod
    def fit(cls, x: Tensor, labels: Tensor | None = None) -> "Mahalanobis":
        groups = torch.zeros(len(x), dtype=torch.long) if labels is None else labels.unique(return_inverse=True)[1]
        means = torch.stack([x[groups == group].mean(0) for group in groups.unique()])
        values, vectors = torch.linalg.eigh(
            torch.from_numpy(ledoit_wolf((x - means[groups]).numpy(), assume_centered=True)[0])
        )
        return cls(means, (vectors * values.clamp_min(1e-10 * (float(values.max()) or 1)).rsqrt()).contiguous())

    def distances(self, x: Tensor) -> Tensor:
        return squared_distances(x @ self.whitening, self.means @ self.whitening)

    def score(self, x: Tensor) -> Tensor:
        return self.distances(x).amin(1)


class NearestNeighbours:
    """The Euclidean distance to the k-th nearest training point."""

    def __init__(self, x: Tensor, neighbours: int) -> None:
        self.x, self.neighbours = x, min(neighbours, len(x))
        self._index = NearestNeighbors(n_neighbors=self.neighbours).fit(x.numpy())

    def search(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each input's score, and the indices of its neighbours."""
        distances, indices = self._index.kneighbors(x.numpy())
        return torch.from_numpy(distances[:, -1].copy()), torch.from_numpy(indices)
