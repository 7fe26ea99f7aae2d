"""The rivals on patches: PatchCore (Roth et al., 2022), and the plain distance to the nearest kept patch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from pipeline.core.storage import Tensors
from pipeline.detection.patch_store import Patches
from pipeline.detection.reading import patches_of
from pipeline.detection.scorers.patches import coreset, highest_mean, kept_patches
from pipeline.detection.scorers.scorer import Scorer


@dataclass
class NearestPatch(Scorer):
    """As our GP on patches, with the distance to the nearest kept patch in its place."""

    stable_name = "nearest_patch"
    label = "nearest patch"
    reads_patches = has_patches = True

    def takes(self, reading: Any) -> Patches:
        return patches_of(reading)

    def learn(self, features: Any, y: Tensor | None, seed: int) -> Tensors:
        return {"patches": kept_patches(features, seed)}

    def _distances(self, grid: Tensor) -> Tensor:
        """From each patch to each kept one."""
        return torch.cdist(grid.flatten(0, 1), self.state["patches"])

    def _grids(self, patches: Patches) -> Iterator[Tensor]:
        return (self._distances(grid).amin(1).view(grid.shape[:2]) for grid in patches)

    def patch_scores(self, reading: Any) -> Iterator[Tensor]:
        return self._grids(self.takes(reading))

    def score(self, features: Any) -> Tensor:
        return torch.stack(list(map(highest_mean, self._grids(features)))).double()


@dataclass
class PatchCore(NearestPatch):
    """Each patch is averaged over a `window`, and a greedy coreset keeps this `share` of all training patches.

    A picture scores (1 − exp s / Σₘ exp ‖p − m‖)·s. Here p is its patch with the largest distance s to its nearest
    kept one, and m runs over the kept patches that are that one's nearest `neighbours`.
    """

    stable_name = "patchcore"
    label = "PatchCore"

    window: int = 3
    share: float = 0.01
    neighbours: int = 9

    def _averaged(self, grid: Tensor) -> Tensor:
        averaged = avg_pool2d(grid.movedim(2, 0), self.window, 1, self.window // 2, count_include_pad=False)
        return averaged.movedim(0, 2)

    def learn(self, features: Any, y: Tensor | None, seed: int) -> Tensors:
        pool = torch.cat([self._averaged(grid).flatten(0, 1) for grid in features])
        return {"patches": pool[coreset(pool, math.ceil(self.share * len(pool)))]}

    def _distances(self, grid: Tensor) -> Tensor:
        return super()._distances(self._averaged(grid))

    def _of_picture(self, grid: Tensor) -> Tensor:
        kept = self.state["patches"]
        distances = self._distances(grid)
        of_farthest = distances[distances.amin(1).argmax()]
        distance, nearest = of_farthest.min(0)
        around = (kept - kept[nearest]).norm(dim=1).topk(min(self.neighbours, len(kept)), largest=False).indices
        return (1 - (distance - of_farthest[around].logsumexp(0)).exp()) * distance

    def score(self, features: Any) -> Tensor:
        return torch.stack(list(map(self._of_picture, features))).double()
