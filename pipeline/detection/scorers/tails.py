"""A score as a surprise, log(1/p), so that scores of any scale can be joined."""

import math

import numpy as np
import torch
from torch import Tensor

from pipeline.core.storage import Tensors

# Beyond the score that this share of rows, and at least this many, exceed, a tail is continued smoothly.
_TAIL_SHARE = 0.02
_TAIL_ROWS = 5


def tail_of(scores: Tensor) -> Tensors:
    """log(1/p) at each distinct score, where p is the share of scores above it, and the scale of the highest ones."""
    knots, counts = scores.unique(return_counts=True)
    # Ties count as half above.
    shares_above = (len(scores) - counts.cumsum(0) + counts / 2 + 0.5) / (len(scores) + 1)
    surprises = -shares_above.double().log()
    tail_share = max(_TAIL_SHARE, _TAIL_ROWS / len(scores))
    kept = max(1, int((surprises < -math.log(tail_share)).sum()))
    excess = scores[scores > knots[kept - 1]] - knots[kept - 1]
    scale = (excess.median() if len(excess) else scores.new_ones(())).clamp_min(1e-3)
    return {"knots": knots[:kept], "surprises": surprises[:kept], "scale": scale}


def surprise(scores: Tensor, tail: Tensors) -> Tensor:
    """log(1/p). Beyond the last knot, p falls as 1 / (1 + excess / scale)."""
    within = torch.from_numpy(np.interp(scores, tail["knots"], tail["surprises"]))
    return within + ((scores - tail["knots"][-1]).clamp_min(0) / tail["scale"]).log1p()
