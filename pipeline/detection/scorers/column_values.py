"""The values that each feature took in training: how a new value ranks among them, and how lonely it is."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pipeline.core.storage import Tensors

_NEAREST = 8
# In sds. Nearer values than this count as equal.
_BLUR = 0.001
_CELLS_AT_ONCE = 2**16


@dataclass(frozen=True)
class ColumnValues:
    """Each feature has a row of its `sizes` distinct `values` in order, padded with infinity, and of their `counts`."""

    values: Tensor
    counts: Tensor
    normal: Tensor
    sizes: Tensor
    sd: Tensor

    @classmethod
    def of(cls, features: Tensor) -> "ColumnValues":
        # NumPy sorts several times as fast as torch.
        ordered = torch.from_numpy(np.sort(features.T.contiguous().numpy()))
        places = torch.nn.functional.pad((ordered.diff() > 0).cumsum(1), (1, 0))
        sizes = places[:, -1:] + 1
        shape = len(ordered), int(sizes.max())
        values = ordered.new_full(shape, torch.inf).scatter_(1, places, ordered)
        counts = ordered.new_zeros(shape).scatter_add_(1, places, torch.ones_like(ordered))
        middle_ranks = (counts.cumsum(1) - counts / 2) / len(features)
        sd = ordered.std(1, correction=0, keepdim=True)
        return cls(values, counts, torch.special.ndtri(middle_ranks), sizes, sd.where(sizes > 1, 1.0))

    def state(self) -> Tensors:
        return vars(self)

    def normal_scores(self, features: Tensor) -> Tensor:
        """Φ⁻¹(rank), linear between the training values. Beyond them it rises by one for each sd."""
        x = features.T.contiguous()
        places = torch.searchsorted(self.values, x)
        below = (places - 1).clamp_min(0)
        above = places.minimum(self.sizes - 1)
        low, high = self.values.gather(1, below), self.values.gather(1, above)
        start, end = self.normal.gather(1, below), self.normal.gather(1, above)
        slopes = ((end - start) / (high - low)).where(above > below, 1 / self.sd)
        return (start + slopes * (x - low)).T.contiguous()

    def loneliness(self, features: Tensor) -> Tensor:
        """log(d + 0.001 sd) − log(r), where d is the mean distance to the column's eight nearest training cells.

        r is the share of rows that hold their values. As in the local GP, a value that training held once is not
        its own neighbour.
        """
        size = max(1, _CELLS_AT_ONCE // features.shape[1])
        return torch.cat([self._loneliness(rows.T.contiguous()).T for rows in features.split(size)])

    def _loneliness(self, x: Tensor) -> Tensor:
        last = self.sizes - 1
        start = torch.searchsorted(self.values, x).minimum(last)
        is_itself = (self.values.gather(1, start) == x) & (self.counts.gather(1, start) == 1) & (self.sizes > 1)
        start += (self.values.gather(1, start) < x).long()
        left, right = start - 1, start + is_itself
        distances = torch.zeros_like(x)
        rows = torch.zeros_like(x)
        # Walk outwards from each value, always to the nearer side, until enough rows have been passed.
        for _ in range(_NEAREST):
            to_left = (x - self.values.gather(1, left.clamp_min(0))).masked_fill_(left < 0, torch.inf)
            to_right = (self.values.gather(1, right.minimum(last)) - x).masked_fill_(right > last, torch.inf)
            goes_left = to_left <= to_right
            nearer = to_left.minimum(to_right)
            is_needed = (rows < _NEAREST) & (nearer < torch.inf)
            held = self.counts.gather(1, left.where(goes_left, right).clamp_min(0)) * is_needed
            distances += nearer.where(is_needed, 0.0) * held.minimum(_NEAREST - rows)
            rows += held
            left = left - goes_left.long()
            right = right + (~goes_left).long()
        shares = rows / self.counts.sum(1, keepdim=True)
        return ((distances / rows.clamp_max(_NEAREST) + _BLUR * self.sd) / shares).log()
