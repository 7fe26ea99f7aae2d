"""Exact nearest neighbours."""

import torch
from scipy.spatial import KDTree
from torch import Tensor

_MOST_TREE_DIMENSIONS = 15
_QUERIES_AT_ONCE = 128
_ROWS_AT_ONCE = 16384


class NeighbourSearch:
    """By a tree in few dimensions, and else by matrix products in the precision of x.

    scikit-learn's own products would work out the rows' lengths anew in each call, which dwarfs one query.
    """

    def __init__(self, x: Tensor) -> None:
        self._x = x
        self._offsets = -x.square().sum(1) / 2
        # A tree pays once the rows far outnumber the corners of their space.
        has_tree = x.shape[1] <= _MOST_TREE_DIMENSIONS and len(x) > min(8 * 2 ** x.shape[1], _ROWS_AT_ONCE)
        self._tree = KDTree(x.numpy(), leafsize=32, balanced_tree=False) if has_tree else None

    def _by_products(self, queries: Tensor, count: int) -> Tensor:
        best = []
        for start in range(0, len(self._x), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            closeness = torch.addmm(self._offsets[block], queries, self._x[block].T)
            values, places = closeness.topk(min(count, closeness.shape[1]))
            best.append((values, places + start))
        if len(best) == 1:
            return places
        values, places = (torch.cat(parts, 1) for parts in zip(*best, strict=True))
        return places.gather(1, values.topk(count).indices)

    def nearest(self, queries: Tensor, count: int) -> Tensor:
        """The places of each query's `count` neighbours, the nearest first."""
        if self._tree is not None:
            return torch.from_numpy(self._tree.query(queries.numpy(), count)[1]).view(len(queries), count)
        places = torch.empty(len(queries), count, dtype=torch.long)
        for rows, block in zip(queries.split(_QUERIES_AT_ONCE), places.split(_QUERIES_AT_ONCE), strict=True):
            block.copy_(self._by_products(rows, count))
        return places
