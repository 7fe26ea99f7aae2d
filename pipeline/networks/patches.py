"""A picture's patches, from the activations of some of an encoder's blocks."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from pipeline.networks.activations import TappedNetwork
from pipeline.networks.arguments import Inputs
from pipeline.networks.hooks import Tap

# Tokens that stand for no patch come first: a class token, and any registers.
_MOST_OTHER_TOKENS = 8
_LONGEST_STRIDE = 64
# The side of a grid that is fine enough to show a place, and the most that is kept.
_FINE_SIDE = 12
_LONGEST_SIDE = 32
# How far along the way to the last fine grid the blocks lie.
_DEPTHS = (0.25, 0.75, 1)


def _token_grid(tokens: int, height: int, width: int) -> tuple[int, int] | None:
    """The rows and columns that some stride cuts from such a picture, and that leave the fewest tokens over."""
    grids = [(height // stride, width // stride) for stride in range(1, _LONGEST_STRIDE + 1)]
    fitting = [grid for grid in grids if min(grid) > 0 and 0 <= tokens - grid[0] * grid[1] <= _MOST_OTHER_TOKENS]
    return fitting[0] if fitting else None


def as_grid(tapped: TappedNetwork, tap: Tap, activations: Tensor, x: Inputs) -> Tensor | None:
    """Of shape (pictures, channels, rows, columns). None if these activations have no places."""
    if tap not in tapped.poolings or activations.ndim not in (3, 4):
        return None
    channels_first = activations.movedim(tapped.poolings[tap].axis, 1)
    if activations.ndim == 4:
        return channels_first
    grid = _token_grid(channels_first.shape[2], *x.first.shape[-2:])
    return None if grid is None else channels_first[..., -grid[0] * grid[1] :].unflatten(2, grid)


def patch_taps(tapped: TappedNetwork, example: Inputs) -> list[Tap]:
    """The last block with a fine grid, and one or two on the way to it. Without a fine grid, any counts."""
    sides = {}
    widths = {}

    def measure(tap: Tap, activations: Tensor) -> None:
        grid = as_grid(tapped, tap, activations, example)
        if grid is not None and grid.shape[2:].numel() > 1:
            sides[tap] = min(grid.shape[2:])
            widths[tap] = grid.shape[1]

    tapped.run(example, tapped.hidden_taps("auto", example), measure)
    taps = [tap for tap, side in sides.items() if side >= _FINE_SIDE] or list(sides)
    if not taps:
        return []
    early, late, last = (taps[int(depth * (len(taps) - 1))] for depth in _DEPTHS)
    # A transformer's early block keeps fine marks that later ones pass over. A ResNet's narrower one adds nothing.
    return list(dict.fromkeys([early, late, last] if widths[early] == widths[last] else [late, last]))


def joined_grids(grids: Sequence[Tensor]) -> Tensor:
    """Directions of shape (pictures, rows, columns, channels), on the last grid, in float16.

    Each block counts alike. If all have one width they are added, as a transformer's share their coordinates.
    """
    size = [min(side, _LONGEST_SIDE) for side in grids[-1].shape[2:]]
    pooled = [grid if list(grid.shape[2:]) == size else adaptive_avg_pool2d(grid, size) for grid in grids]  # type: ignore[arg-type]
    parts = [normalize(grid.movedim(1, -1), dim=-1) for grid in pooled]
    have_one_width = len({part.shape[-1] for part in parts}) == 1
    joined = torch.stack(parts).sum(0) if have_one_width else torch.cat(parts, -1)
    return normalize(joined, dim=-1).half().contiguous()
