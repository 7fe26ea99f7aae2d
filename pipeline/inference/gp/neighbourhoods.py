"""Distinct training inputs, the nearest of them to a new one, and what those explain of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pipeline.core.tensors import normal, seeded
from pipeline.inference.gp.neighbour_search import NeighbourSearch
from pipeline.kernels.standard import squared_norms
from pipeline.support.errors import InputError

_ENTRIES_AT_ONCE = 2**19
# Inputs this close are the same, as a share of their spread. Float32 or a printed number may lose as much.
_SAME = 1e-5
# What breaks ties among neighbours, as a share of the spread too.
_NUDGE = 1e-8


def distinct_rows(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct rows, each row's place among them, and their counts."""
    # Adding zero turns −0 into 0, so that equal rows have equal bytes.
    x = x + 0.0
    rows = x.contiguous().numpy().view(f"V{8 * x.shape[1]}")[:, 0]
    _, first, places, counts = np.unique(rows, return_index=True, return_inverse=True, return_counts=True)
    return x[torch.from_numpy(first)], torch.from_numpy(places), torch.from_numpy(counts).double()


def rbf_correlations(x: Tensor, near: Tensor, lengthscale: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """exp(−‖a − b‖²/2l²) among each input's neighbours; the same from them to it, over its peak; and the log peak.

    As in the exact GP, rows scaled to a peak of one cannot underflow. Overwrites `near`, the largest tensor.
    """
    if lengthscale.numel() > 1:
        x = x / lengthscale
        near = near.div_(lengthscale)
        lengthscale = lengthscale.new_ones(())
    # Centred on a neighbour, so that neither an offset nor a far input costs them their digits.
    origin = near[:, :1].clone()
    x = x - origin
    near.sub_(origin)
    products = near @ near.mT
    halves = products.diagonal(0, 1, 2)[..., None] / 2
    scale = float(lengthscale) ** -2
    log_cross = scale * (near @ x.mT - halves - squared_norms(x)[..., None] / 2).clamp_max(0)
    matrix = products.sub_(halves).sub_(halves.mT).mul_(scale)
    peak = log_cross.detach().amax((1, 2))
    return matrix.clamp_min_(-200).exp_(), (log_cross - peak[:, None, None]).clamp_min(-200).exp(), peak


def whitened_by(matrix: Tensor, noise: Tensor, columns: Tensor) -> Tensor:
    """L⁻¹ `columns`, where LLᵀ is the `matrix` with `noise` on its diagonal. Overwrites the matrix."""
    matrix.diagonal(0, 1, 2).add_(noise)
    factor, failed = torch.linalg.cholesky_ex(matrix)
    if failed.any():
        raise InputError("a kernel matrix is not positive definite; rescale x, or raise the likelihood's variance")
    return torch.linalg.solve_triangular(factor, columns, upper=False)


@dataclass(frozen=True)
class Neighbourhoods:
    """Training held each row of `x` `counts` times."""

    x: Tensor
    counts: Tensor
    neighbours: int

    @cached_property
    def _centre_and_spread(self) -> tuple[Tensor, float]:
        sample = self.x[:: max(1, len(self.x) // 1000)]
        centre = sample.median(0).values
        return centre, float((sample - centre).norm(dim=1).median())

    @cached_property
    def _search(self) -> NeighbourSearch:
        centre, spread = self._centre_and_spread
        # A fixed nudge decides among equally near inputs. Rounding would, and that depends on the batch.
        nudged = normal(seeded(0), *self.x.shape).mul_(_NUDGE * spread).add_(self.x).sub_(centre)
        return NeighbourSearch(nudged)

    @property
    def inputs_at_once(self) -> int:
        return max(1, _ENTRIES_AT_ONCE // (self.neighbours * max(self.neighbours, self.x.shape[1])))

    def nearest(self, x: Tensor, *, as_new: bool = False) -> Tensor:
        """The places of each input's neighbours. Taken `as_new`, a lone training input is not its own neighbour."""
        centre, spread = self._centre_and_spread
        x = x.detach()
        count = min(self.neighbours + 1 if as_new else self.neighbours, len(self.x))
        places = self._search.nearest(x - centre, count)
        if not as_new or count == 1:
            return places
        is_itself = ((x - self.x[places[:, 0]]).norm(dim=1) <= _SAME * spread) & (self.counts[places[:, 0]] == 1)
        return torch.where(is_itself[:, None], places[:, 1:], places[:, :-1])

    def at(self, nearest: Tensor) -> Tensor:
        """The training inputs at these places, in the shape (inputs, neighbours, features)."""
        return self.x.index_select(0, nearest.flatten()).view(*nearest.shape, self.x.shape[1])
