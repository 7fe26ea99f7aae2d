"""Trace and rank plots of a sampler's chains."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import rankdata
from torch import Tensor

from pipeline.plots.grid import ShownFigure, panel_grid, scaled, set_titles
from pipeline.plots.style import Style

_BINS = 20
_TALLEST_BAR = 0.9


def least_mixed(draws: Tensor) -> np.ndarray:
    """Of f as (chains, draws, …), the value whose half chains differ most in their mean rank."""
    values = draws.flatten(2).numpy()
    ranks = rankdata(values.reshape(-1, values.shape[2]), axis=0).reshape(values.shape)
    means = np.concatenate([half.mean(1) for half in np.array_split(ranks, 2, axis=1)])
    return values[..., means.var(0).argmax()]


def _draw(trace_ax: Axes, rank_ax: Axes, values: np.ndarray) -> None:
    chains, draws = values.shape
    bins = min(_BINS, draws)
    ranks = rankdata(values).reshape(values.shape)
    edges = np.linspace(0.5, values.size + 0.5, bins + 1)
    counts = np.array([np.histogram(chain, edges)[0] for chain in ranks])
    unit = _TALLEST_BAR / counts.max()
    for index, colour in enumerate(colormaps["viridis"](np.linspace(0, 0.85, chains))):
        trace_ax.plot(np.arange(1, draws + 1), values[index], color=colour, linewidth=scaled(0.5), alpha=0.8)
        base = index + 1
        rank_ax.stairs(base + unit * counts[index], edges, baseline=base, fill=True, color=colour, alpha=0.6)
        rank_ax.axhline(base + unit * draws / bins, color="black", linestyle=":", linewidth=scaled(0.6))
    trace_ax.set(xlabel="draw", ylabel="f", xlim=(1, draws))
    rank_ax.set(xlabel="rank among all draws", ylabel="chain", xlim=edges[[0, -1]], ylim=(1, chains + 1))
    rank_ax.yaxis.set_major_locator(MaxNLocator(10, integer=True, prune="upper"))


def chains_figure(traces: Sequence[tuple[str, np.ndarray]], kind: type[Figure] = Figure) -> Figure:
    """A row for each title, and its values of the shape (chains, draws)."""
    figure, axes = panel_grid([2] * len(traces), (4.6, 2.3), kind)
    for row, (_, values) in enumerate(traces):
        _draw(axes[2 * row], axes[2 * row + 1], values)
    set_titles(axes, [text for title, _ in traces for text in (title, "its ranks in each chain")])
    return figure


def plot_chains(posterior: Any, x: Any, *, axes: Sequence[Axes] | None = None) -> Figure:
    """Draw the trace and the rank plot of f, at the input where the chains agree least.

    Chains that have mixed overlap in the trace, and the bars of each are as high as its dotted line.

    Parameters
    ----------
    posterior : Posterior
        From `hmc`, `nuts`, `sghmc` or `from_draws`.
    x : array of shape (points, features)
        The inputs to choose among.
    axes : two matplotlib.axes.Axes, optional
        Draw here, in place of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    values = least_mixed(posterior.function_draws(x))
    if axes is not None:
        trace_ax, rank_ax = axes
        _draw(trace_ax, rank_ax, values)
        return cast(Figure, trace_ax.figure)
    with Style(font_size=10).applied():
        return chains_figure([("f at the least mixed input", values)], ShownFigure)
