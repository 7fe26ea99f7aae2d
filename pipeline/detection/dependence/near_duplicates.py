"""Find the sets of inputs that lie far closer to each other than chance explains, from their features alone.

Let r_k be the distance to the k-th neighbour. Among independent points of dimension d, (r_k/r_m)^d ~ Beta(k, m − k).
An input has k twins if r_k/r_m, with m = 2k + 2, is both small and unlikely under that law.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.special import betaincinv
from torch import Tensor

_FEWEST_INPUTS = 40
_PROBED_INPUTS = 300
_MOST_NEIGHBOURS = 256
_FEWEST_IN_BLOCK, _MOST_IN_BLOCK = 512, 4096
_ROWS_AT_ONCE = 64
# Each way of cutting many inputs into blocks parts a few twins.
_CUTS = 3
_LARGEST_RATIO = 0.7
# The chance that an independent input has a twin: while it is open whether there are any sets, and once there are.
_STRICT_CHANCE = 0.02
_LENIENT_CHANCE = 0.3
_MOST_IN_SMALL_SET = 16
# Shares of the inputs that their twins hide. Independent inputs have 0.05, and ordinary clusters add large sets.
_HIDDEN_IN_SMALL_SETS = 0.17
_HIDDEN_BEHIND_GAPS = 0.7
_PLAINLY_HIDDEN = 0.9
_FARTHEST_SHARE = 0.05
# A gap is this many times the usual spacing. Without one, a stretch of a curve would pass for a set.
_GAP = 8
_SPACING_ON_A_CURVE = 0.4
# Fewer large sets than this are kinds of input, which will come again.
_FEWEST_LARGE_SETS = 15


class _Hidden(NamedTuple):
    """The shares of inputs that are close to their twins, and beyond those farther from all than 95% of inputs are.

    `behind_gaps` counts the sets of any size that a gap surrounds. Each set has so many members: `sizes`.
    """

    in_small_sets: float
    in_large_sets: float
    behind_gaps: float
    sizes: np.ndarray

    @property
    def in_any(self) -> float:
        return self.in_small_sets + self.in_large_sets

    def shows_sets(self, inputs: int) -> bool:
        """Among so many `inputs`, of which these shares are a sample."""
        if self.in_small_sets - self.in_large_sets / 2 >= _HIDDEN_IN_SMALL_SETS:
            return True
        return self.behind_gaps >= _HIDDEN_BEHIND_GAPS and inputs >= _FEWEST_LARGE_SETS * np.median(self.sizes)


def _blocks(points: Tensor, most: int, random: np.random.Generator) -> Iterator[Tensor]:
    """Rows, halved along random directions until few are left. Searching each block alone takes linear time."""
    waiting = [torch.arange(len(points))]
    while waiting:
        rows = waiting.pop()
        if len(rows) <= most:
            yield rows
            continue
        direction = torch.from_numpy(random.normal(size=points.shape[1]))
        order = np.argpartition((points[rows] @ direction).numpy(), len(rows) // 2)
        waiting += rows[order].tensor_split(2)


def _squared_distances(queries: Tensor, points: Tensor) -> Tensor:
    squares = torch.addmm(points.square().sum(1), queries, points.T, alpha=-2)
    return squares.add_(queries.square().sum(1, keepdim=True))


def _nearest_in(block: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The squared distances and places of each row's `count` nearest, in parts that stay in the processor's cache."""
    norms = block.square().sum(1)
    squares, places = [], []
    for rows in block.split(_ROWS_AT_ONCE):
        # A row's own norm does not change the order of its neighbours, so it is added last.
        nearest = torch.addmm(norms, rows, block.T, alpha=-2).topk(count, largest=False)
        squares.append(nearest.values)
        places.append(nearest.indices)
    return torch.cat(squares) + norms[:, None], torch.cat(places)


def _count_of_neighbours(points: Tensor) -> int:
    return min(_MOST_NEIGHBOURS, len(points) // 3)


def _radii(squares: np.ndarray) -> np.ndarray:
    """From sorted squared distances, of which the first is an input's own."""
    return np.sqrt(squares[:, 1:].clip(1e-14 * max(squares.max(), 1e-280)))


def _dimensions(radii: np.ndarray) -> np.ndarray:
    """For each count of twins, that of the inputs just beyond them. Their number within r grows as r^d."""
    count = radii.shape[1]
    inner = (2 * np.arange(1, count // 2) + 2).clip(max=count // 2)
    outer = np.minimum(4 * inner, count)
    growth = np.median(np.log(radii[:, outer - 1] / radii[:, inner - 1]), 0)
    return (np.log(outer / inner) / growth.clip(1e-3)).clip(1)


def _twins(radii: np.ndarray, dimensions: np.ndarray, chance: float) -> np.ndarray:
    """The largest k for which each input has k twins, or zero."""
    counts = np.arange(1, radii.shape[1] // 2)
    beyond = 2 * counts + 2
    unlikely_ratios = betaincinv(counts, beyond - counts, chance / counts) ** (1 / dimensions[: len(counts)])
    has_twins = radii[:, counts - 1] < np.minimum(_LARGEST_RATIO, unlikely_ratios) * radii[:, beyond - 1]
    return np.where(has_twins, counts, 0).max(1)


def _probed_radii(points: Tensor, random: np.random.Generator) -> np.ndarray:
    """The distances from a sample of the points to their nearest neighbours."""
    count = _count_of_neighbours(points)
    squares = []
    for rows in _blocks(points, _MOST_IN_BLOCK, random):
        block = points[rows] - points[rows].mean(0)
        probe_count = math.ceil(_PROBED_INPUTS * len(rows) / len(points))
        probes = random.permutation(len(rows))[:probe_count]
        # NumPy selects several times as fast as torch.
        nearest = np.partition(_squared_distances(block[probes], block).numpy(), count)[:, : count + 1]
        squares.append(np.sort(nearest))
    return _radii(np.concatenate(squares))


def _hidden(radii: np.ndarray) -> _Hidden:
    """Here an input's set ends at the widest of its spacings, k log(r_k+1 / r_k), which by chance are exponential."""
    rows = np.arange(len(radii))
    counts = np.arange(1, radii.shape[1])
    spacings = counts * np.log(radii[:, 1:] / radii[:, :-1])
    most_twins = _twins(radii, _dimensions(radii), _STRICT_CHANCE)
    widest = np.where(counts <= most_twins[:, None], spacings, 0).argmax(1)
    twins = np.where(most_twins > 0, widest + 1, 0)

    # By the number of twins: the mean of the median spacings among them. Up to one twin there are none.
    usual_spacings = np.concatenate([[0, 0], np.median(spacings, 0).cumsum() / counts])[twins]
    has_gap = (twins > 0) & (spacings[rows, twins - 1] > _GAP * usual_spacings)
    may_be_curve = (usual_spacings > _SPACING_ON_A_CURVE) & ~has_gap
    is_hidden = radii[rows, twins] > np.quantile(radii[:, 0], 1 - _FARTHEST_SHARE)
    is_small = twins < _MOST_IN_SMALL_SET
    return _Hidden(
        in_small_sets=float(np.mean(is_hidden & is_small & ~may_be_curve)),
        in_large_sets=float(np.mean(is_hidden & ~is_small)),
        behind_gaps=float(np.mean(is_hidden & has_gap)),
        sizes=twins + 1,
    )


def _distinct(points: Tensor, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct point, and each row's place among those."""
    keys = (points.numpy() * random.normal(size=points.shape[1])).sum(1)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _hidden_by_chance(points: Tensor, random: np.random.Generator) -> float:
    """With each column shuffled by itself. Columns of few values keep the islands that their levels make."""
    shuffled = torch.from_numpy(random.permuted(points.numpy(), axis=0))
    shuffled = shuffled[_distinct(shuffled, random)[0]]
    return _hidden(_probed_radii(shuffled, random)).in_any if len(shuffled) >= _FEWEST_INPUTS else 1.0


def _links(points: Tensor, dimensions: np.ndarray, most_twins: int, random: np.random.Generator) -> list[np.ndarray]:
    """The two ends and the length of each link. Each end counts the other among its twins."""
    count = min(_count_of_neighbours(points), 2 * most_twins + 2)
    if len(points) <= _MOST_IN_BLOCK:
        cuts = 1
        size = _MOST_IN_BLOCK
    else:
        cuts = _CUTS
        size = max(_FEWEST_IN_BLOCK, 16 * count)
    links = []
    for _ in range(cuts):
        for rows in _blocks(points, size, random):
            squares, nearest = _nearest_in(points[rows] - points[rows].mean(0), count + 1)
            radii = _radii(squares.numpy())
            twins = _twins(radii, dimensions, _LENIENT_CHANCE)
            reach = np.where(twins > 0, radii[np.arange(len(rows)), twins - 1], 0)
            starts, ranks = np.nonzero(np.arange(count) < twins[:, None])
            ends = nearest.numpy()[starts, ranks + 1]
            lengths = radii[starts, ranks]
            is_mutual = lengths <= (1 + 1e-6) * reach[ends]
            links.append([rows.numpy()[starts[is_mutual]], rows.numpy()[ends[is_mutual]], lengths[is_mutual]])
    return [np.concatenate(part) for part in zip(*links, strict=True)]


def _components(count: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    graph = coo_matrix((np.ones(len(starts), bool), (starts, ends)), (count, count))
    return connected_components(graph, directed=False)[1]


def _unchained(count: int, starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, largest: int) -> np.ndarray:
    """The linked sets. Where links chain into one that is too large, the longest of them are cut."""
    while True:
        sets = _components(count, starts, ends)
        is_chained = np.bincount(sets)[sets[starts]] > largest
        if not is_chained.any():
            return sets
        is_kept = ~is_chained | (lengths < np.quantile(lengths[is_chained], 0.8))
        starts, ends, lengths = starts[is_kept], ends[is_kept], lengths[is_kept]


class _View:
    """The inputs under one kind of features."""

    def __init__(self, rows: Tensor, random: np.random.Generator) -> None:
        self.rows = rows
        self.random = random
        firsts, self.places = _distinct(rows, random)
        self.points = rows[firsts]

    @cached_property
    def _radii(self) -> np.ndarray:
        return _probed_radii(self.points, self.random)

    def most_twins(self) -> int:
        """The most twins that an input may have. Zero if chance explains what sets there seem to be."""
        hidden = _hidden(self._radii)
        if not hidden.shows_sets(len(self.points)):
            return 0
        if _hidden_by_chance(self.rows, self.random) - _FARTHEST_SHARE > hidden.in_any / 4:
            return 0
        if hidden.in_any >= _PLAINLY_HIDDEN:
            # The sets' sizes are plain to see, and more twins would only join neighbouring sets.
            return int(np.quantile(hidden.sizes, _PLAINLY_HIDDEN, method="higher")) - 1
        return _MOST_IN_SMALL_SET - 1 if hidden.in_large_sets < hidden.in_small_sets else _MOST_NEIGHBOURS // 2

    def sets(self, most_twins: int) -> np.ndarray:
        """A label for each row. Equal rows share one only if they have twins."""
        count = len(self.points)
        starts, ends, lengths = _links(self.points, _dimensions(self._radii), most_twins, self.random)
        largest = min(4 * (most_twins + 1), max(_MOST_IN_SMALL_SET, count // 8))
        sets = _unchained(count, starts, ends, lengths, largest)
        has_twins = np.bincount(sets)[sets] > 1
        return np.where(has_twins[self.places], sets[self.places], count + np.arange(len(self.rows)))


def near_duplicate_sets(views: Sequence[Tensor], copies: np.ndarray, seed: int) -> np.ndarray | None:
    """A label for each input, which its near-duplicates and its `copies` share. None if chance explains them.

    Each of the `views` has a row of features for each input. Once one of them shows sets, all add their links.
    """
    random = np.random.default_rng(seed)
    count = len(copies)
    searched = [_View(view.double(), random) for view in views]
    searched = [view for view in searched if len(view.points) >= _FEWEST_INPUTS]
    most_twins = max((view.most_twins() for view in searched), default=0)
    if not most_twins:
        return None
    labellings = [view.sets(most_twins) for view in searched]
    # Link each input to the first of its set, under every labelling.
    firsts = []
    for labels in (*labellings, copies):
        _, first, places = np.unique(labels, return_index=True, return_inverse=True)
        firsts.append(first[places])
    return _components(count, np.tile(np.arange(count), len(firsts)), np.concatenate(firsts))
