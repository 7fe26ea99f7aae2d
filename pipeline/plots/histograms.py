"""Scores of in-distribution and OOD inputs, on one axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.plots.grid import BLUE, ORANGE

_STYLES: dict[str, dict[str, Any]] = {
    "in-distribution": {"color": BLUE, "alpha": 0.6, "histtype": "stepfilled"},
    "OOD": {"color": ORANGE, "histtype": "step", "hatch": "////"},
}


def _draw_shares(ax: Axes, inside: np.ndarray, outside: np.ndarray, edges: np.ndarray) -> None:
    for scores, (label, style) in zip((inside, outside), _STYLES.items(), strict=True):
        ax.hist(scores, edges.tolist(), weights=np.full(len(scores), 1 / len(scores)), label=label, **style)
    ax.set(xlabel="score", ylabel="share of the set")


def draw_scores(
    ax: Axes, inside: np.ndarray, outside: np.ndarray, bins: int = 20, others: Sequence[np.ndarray] = ()
) -> None:
    """The bins cover the `others` too, so that panels can be compared."""
    pooled = np.concatenate([inside, outside, *others])
    is_wide = pooled.min() > 0 and pooled.max() > 30 * pooled.min()
    edges = np.geomspace(pooled.min(), pooled.max(), bins + 1) if is_wide else np.histogram_bin_edges(pooled, bins)
    _draw_shares(ax, inside, outside, edges)
    ax.set_xscale("log" if is_wide else "linear")
    ax.tick_params(which="minor", labelbottom=False)


def draw_threshold(ax: Axes, inside: np.ndarray, outside: np.ndarray, threshold: float, bins: int = 24) -> None:
    """The range is that around the threshold, which far scores would squeeze into one bin. No bin straddles it."""
    mark = threshold if np.isfinite(threshold) else inside.max()
    low = min(inside.min(), np.quantile(outside, 0.02), mark)
    high = min(mark + 2 * (mark - low), max(inside.max(), outside.max(), mark))
    step = max((high - low) / bins, 1e-6 * abs(mark)) or 1.0
    edges = mark + step * np.arange(-np.ceil((mark - low) / step) - 1, np.ceil((high - mark) / step) + 2)
    _draw_shares(ax, inside.clip(low, high), outside.clip(low, high), edges)
    if np.isfinite(threshold):
        ax.axvline(threshold, color="black", linestyle="--", label="threshold")
    ax.locator_params(nbins=4)
