"""Scores of in-distribution and OOD inputs, on one axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.plots.grid import BLUE, ORANGE

_STYLES: dict[str, dict[str, Any]] = {
    "in-distribution": {"color": BLUE, "alpha": 0.6},
    "OOD": {"color": ORANGE, "histtype": "step", "hatch": "////"},
}


def draw_scores(
    ax: Axes, inside: np.ndarray, outside: np.ndarray, bins: int = 20, others: Sequence[np.ndarray] = ()
) -> None:
    """The bins cover the `others` too, so that panels can be compared."""
    pooled = np.concatenate([inside, outside, *others])
    is_wide = pooled.min() > 0 and pooled.max() > 30 * pooled.min()
    edges = np.geomspace(pooled.min(), pooled.max(), bins + 1) if is_wide else np.histogram_bin_edges(pooled, bins)
    for scores, (label, style) in zip((inside, outside), _STYLES.items(), strict=True):
        ax.hist(scores, edges.tolist(), weights=np.full(len(scores), 1 / len(scores)), label=label, **style)
    ax.set(xscale="log" if is_wide else "linear", xlabel="score", ylabel="share of the set")
    ax.tick_params(which="minor", labelbottom=False)
