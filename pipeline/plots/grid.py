"""Panel grids, and the colours that all figures share."""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PALETTE = sns.color_palette("colorblind")
BLUE, ORANGE, _, RED = PALETTE[:4]
MARKERS = "osD^vP*Xph"


def plain(text: object) -> str:
    """Keep Matplotlib from reading users' text as mathematics."""
    return str(text).replace("$", r"\$")


def panel_grid(row_lengths: Sequence[int], size: tuple[float, float] = (3.7, 3.15)) -> tuple[Figure, list[Axes]]:
    """A figure outside pyplot's global state, and its panels in reading order."""
    columns = max(row_lengths)
    figure = Figure(figsize=(size[0] * columns, size[1] * len(row_lengths)), layout="constrained")
    cells = figure.add_gridspec(len(row_lengths), columns, wspace=0.07)
    axes = [figure.add_subplot(cells[row, column]) for row, n in enumerate(row_lengths) for column in range(n)]
    for ax in axes:
        ax.tick_params(labelsize=8)
    return figure, axes


def wrapped(count: int, columns: int) -> list[int]:
    """Row lengths for `count` panels."""
    return [min(columns, count - start) for start in range(0, count, columns)]


def set_titles(axes: Sequence[Axes], titles: Sequence[str]) -> None:
    for index, (ax, title) in enumerate(zip(axes, titles, strict=True)):
        letter = f"({ascii_lowercase[index]}) " if 1 < len(axes) <= len(ascii_lowercase) else ""
        ax.set_title(letter + plain(title), fontsize=10)


def shared_legend(figure: Figure, columns: int = 5) -> None:
    """One legend under the panels, with each label once."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        columns = min(columns, max(1, int(figure.get_figwidth() / 1.8)))
        figure.legend(
            list(entries.values()), list(entries), loc="outside lower center", ncols=columns, frameon=False, fontsize=9
        )


def mark_unconverged(ax: Axes) -> None:
    box = {"facecolor": "white", "edgecolor": RED}
    ax.text(0.5, 0.93, "not converged", transform=ax.transAxes, ha="center", va="top", color=RED, bbox=box)


def draw_line(
    ax: Axes, index: int, x: object, y: object, label: str, spread: object = None, markers: bool = True
) -> None:
    """Series differ in marker or dashes too, so that colour is never the only cue."""
    x, y, colour = np.asarray(x), np.asarray(y), PALETTE[index % len(PALETTE)]
    style = {"marker": MARKERS[index % len(MARKERS)]} if markers else {"linestyle": ["-", "--", "-.", ":"][index % 4]}
    ax.plot(x, y, color=colour, markersize=4, label=plain(label), **style)  # type: ignore[arg-type]
    if spread is not None:
        ax.fill_between(x, y - np.asarray(spread), y + np.asarray(spread), color=colour, alpha=0.15, linewidth=0)
    ax.grid(alpha=0.25)
