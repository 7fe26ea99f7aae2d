"""The first paper's recipe on a picture's patches: the uncertainty of a GP with a local kernel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.core.storage import Tensors
from pipeline.core.tensors import random_rows, seeded
from pipeline.detection.patch_store import Patches
from pipeline.detection.reading import patches_of
from pipeline.detection.scorers.scorer import Needs, Scorer
from pipeline.inference.gp.neighbourhoods import whitened_by

_KEPT_PATCHES = 2000
# The kept ones are chosen among so many, from at most so many pictures.
_CANDIDATES = 20_000
_MOST_PICTURES = 1000
_CONTENDERS = 512
_NEIGHBOURS = 16
_NOISE_VARIANCE = 0.1
_REACH = 0.7
_LEAST_SQUARED_DISTANCE = 1e-4
# A picture scores the mean of this share of its patches, the highest.
_HIGHEST_SHARE = 0.01


def candidates(patches: Patches, count: int, seed: int) -> Tensor:
    """About so many, as many from each of some random pictures."""
    chosen = patches.at(random_rows(len(patches), _MOST_PICTURES, seed).numpy())
    generator = seeded(seed)
    from_each = math.ceil(count / len(chosen))
    rows = (grid.flatten(0, 1) for grid in chosen)
    return torch.cat([row[torch.randperm(len(row), generator=generator)[:from_each]] for row in rows])


def coreset(x: Tensor, count: int) -> Tensor:
    """Places of rows, each the farthest from those before it: the greedy k-centre rule.

    Picks are made among the farthest rows for as long as no other can be farther. One product then updates all.
    """
    count = min(count, len(x))
    squares = x.square().sum(1)
    distances = (x - x[0]).square().sum(1)
    distances[0] = -1
    picks = [0]
    while len(picks) < count:
        largest, rows = distances.topk(min(_CONTENDERS, len(x) - len(picks)))
        contenders = largest.numpy().copy()
        between = torch.cdist(x[rows], x[rows]).square().numpy()
        first, floor = len(picks), float(largest[-1])
        while len(picks) < count and contenders.max() >= floor:
            place = contenders.argmax()
            picks.append(int(rows[place]))
            np.minimum(contenders, between[place], out=contenders)
            contenders[place] = -1
        new = picks[first:]
        nearest_new = torch.addmm(squares[new], x, x[new].T, alpha=-2).amin(1).add_(squares).clamp_min_(0)
        distances = torch.minimum(distances, nearest_new)
        distances[new] = -1
    return torch.tensor(picks)


def kept_patches(patches: Patches, seed: int) -> Tensor:
    """A coreset of a random draw of them."""
    pool = candidates(patches, _CANDIDATES, seed)
    return pool[coreset(pool, _KEPT_PATCHES)]


def highest_mean(grid: Tensor) -> Tensor:
    """A picture's score, from those of its patches."""
    return grid.flatten().topk(math.ceil(_HIGHEST_SHARE * grid.numel())).values.mean()


@dataclass
class PatchGP(Scorer):
    """A patch scores −log(k*ᵀA⁻¹k*) under an RBF kernel, on its 16 nearest in a coreset of training patches.

    A picture scores the mean of its highest hundredth. Unless it is given, the length scale is 0.7 times the median
    distance to the √n-th nearest of the n kept patches.
    """

    stable_name = "patch_gp"
    needs = Needs.BLOCKS
    reads_patches = True

    lengthscale: float | None = None

    def takes(self, reading: Any) -> Patches:
        return patches_of(reading)

    def learn(self, features: Any, y: Tensor | None, seed: int) -> Tensors:
        kept = kept_patches(features, seed)
        lengthscale = self.lengthscale
        if lengthscale is None:
            cosines = (kept @ kept.T).topk(min(len(kept), 1 + math.isqrt(len(kept)))).values[:, -1]
            lengthscale = _REACH * max(2 - 2 * float(cosines.median()), _LEAST_SQUARED_DISTANCE) ** 0.5
        return {"patches": kept.half(), "lengthscale": torch.tensor(lengthscale, dtype=torch.float64)}

    def twin(self) -> "PatchGP":
        return replace(self, lengthscale=float(self.state["lengthscale"]))

    def prepare(self) -> None:
        self._kept = normalize(self.state["patches"].float())
        vars(self).pop("_cosines", None)

    @cached_property
    def _cosines(self) -> Tensor:
        return self._kept @ self._kept.T

    def _of_patches(self, x: Tensor) -> Tensor:
        """On the sphere, ‖a − b‖²/2 = 1 − cos. Correlations are scaled to a peak of one, and so cannot underflow."""
        scale = float(self.state["lengthscale"]) ** -2
        cosines, nearest = (normalize(x) @ self._kept.T).topk(min(_NEIGHBOURS, len(self._kept)))
        among = self._cosines[nearest[:, :, None], nearest[:, None]].double()
        log_cross = scale * (cosines.double() - 1)
        cross = (log_cross - log_cross[:, :1]).clamp_min(-200).exp()
        matrix = (scale * (among - 1)).clamp(-200, 0).exp()
        whitened = whitened_by(matrix, torch.tensor(_NOISE_VARIANCE), cross[..., None])
        return -2 * log_cross[:, 0] - whitened.square().sum((1, 2)).log()

    def grids(self, patches: Patches) -> Iterator[Tensor]:
        """For each picture, its patches' scores as (rows, columns)."""
        return (self._of_patches(grid.flatten(0, 1)).view(grid.shape[:2]) for grid in patches)

    def score(self, features: Any) -> Tensor:
        return torch.tensor(list(map(highest_mean, self.grids(features))), dtype=torch.float64)
