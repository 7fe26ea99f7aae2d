"""Panel grids, and the colours that all figures share."""

import io
import math
import textwrap
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.plots.undrawn import Undrawn, are_drawn

PALETTE = sns.color_palette("colorblind")
BLUE, ORANGE, _, RED = PALETTE[:4]
MARKERS = "osD^vP*Xph<>d"
_DASHES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (1, 3)), (0, (3, 3)), (0, (8, 2, 1, 2))]
# Sizes of panels and marks are given for type of this size.
_POINTS = 10
_NARROWEST_SHARE = 0.6
_LAYOUT_ROUNDS = 5
# In inches.
_MARGIN = 0.02


class ShownFigure(Figure):
    """A notebook shows a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def marker(index: int) -> str:
    """No two series share one: when the shapes run out, numbers follow."""
    return MARKERS[index] if index < len(MARKERS) else f"${index - len(MARKERS) + 1}$"


def scaled(length: float) -> float:
    return length * rcParams["font.size"] / _POINTS


def dots(area: float) -> float:
    return scaled(scaled(area))


def plain(text: object) -> str:
    """Keep Matplotlib from reading users' text as mathematics."""
    return str(text).replace("$", r"\$")


def panel_grid(
    row_lengths: Sequence[int], size: tuple[float, float] = (3.7, 3.15), kind: type[Figure] = Figure
) -> tuple[Figure, list[Axes]]:
    """A figure of the style's width outside pyplot's global state, and its panels in reading order.

    Panels keep the shape of `size`. Rows wrap where they would be too narrow, and a single column is not stretched.
    """
    if not are_drawn():
        nothing: Any = Undrawn
        return nothing(), [nothing() for _ in range(sum(row_lengths))]
    width = rcParams["figure.figsize"][0]
    natural = scaled(size[0])
    most_columns = max(1, int(width / (_NARROWEST_SHARE * natural)))
    rows = []
    for length in row_lengths:
        lines = math.ceil(length / most_columns)
        rows += wrapped(length, math.ceil(length / lines))
    columns = max(rows)
    width = min(width, natural) if columns == 1 else width
    # Titles and labels keep their height in a narrow panel.
    height = width / columns * size[1] / size[0] + 0.2 * max(0, natural - width / columns)
    figure = kind(figsize=(width, height * len(rows)), layout="constrained")
    cells = figure.add_gridspec(len(rows), columns, wspace=0.03, hspace=0.05)
    axes = []
    for row, length in enumerate(rows):
        axes += [figure.add_subplot(cells[row, column]) for column in range(length)]
    return figure, axes


def wrapped(count: int, columns: int) -> list[int]:
    """Row lengths for `count` panels."""
    return [min(columns, count - start) for start in range(0, count, columns)]


def _label_outer(axes: Sequence[Axes]) -> None:
    """Where all panels have the same axes, those on the left and at the bottom name them."""
    if len({(ax.get_xlabel(), ax.get_ylabel(), ax.get_xlim(), ax.get_ylim()) for ax in axes}) > 1:
        return
    places = [divmod(ax.get_subplotspec().num1, ax.get_gridspec().ncols) for ax in axes]  # type: ignore[union-attr]
    for ax, (row, column) in zip(axes, places, strict=True):
        if column:
            ax.set_ylabel("")
            ax.tick_params(labelleft=False)
        if (row + 1, column) in places:
            ax.set_xlabel("")


def set_titles(axes: Sequence[Axes], titles: Sequence[str]) -> None:
    """Each axes takes its letter as its label."""
    if not are_drawn():
        return
    _label_outer(axes)
    for index, (ax, title) in enumerate(zip(axes, titles, strict=True)):
        letter = ascii_lowercase[index] if 1 < len(axes) <= len(ascii_lowercase) else ""
        ax.set_label(letter)
        inches = ax.figure.get_figwidth() / ax.get_gridspec().ncols  # type: ignore[union-attr]
        # A letter is about 0.57 of the type's size wide, and the axis labels take their share.
        line_length = max(12, int((inches * 72 / rcParams["font.size"] - 2) / 0.57))
        heading = f"({letter}) {title}" if letter else str(title)
        ax.set_title(plain("\n".join(textwrap.fill(line, line_length) for line in heading.split("\n"))))


def shared_legend(figure: Figure, columns: int = 5) -> None:
    """One legend under the panels, with each label once."""
    if not are_drawn():
        return
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        em = rcParams["font.size"] / 72
        columns = min(columns, max(1, int(figure.get_figwidth() / em / (0.52 * max(map(len, entries)) + 4))))
        figure.set_figheight(figure.get_figheight() + em * (0.8 + 1.5 * math.ceil(len(entries) / columns)))
        options: dict[str, Any] = {"ncols": columns, "frameon": False, "columnspacing": 1.2, "handletextpad": 0.5}
        figure.legend(list(entries.values()), list(entries), loc="outside lower center", **options)


def settle_layout(figure: Figure) -> None:
    """Lay it out once for all formats. With square panels, Matplotlib's own two rounds may leave a label outside."""
    # Small text is narrower at a screen's resolution than in the saved picture.
    if rcParams["savefig.dpi"] != "figure":
        figure.set_dpi(rcParams["savefig.dpi"])
    for _ in range(_LAYOUT_ROUNDS):
        figure.draw_without_rendering()
        inked = figure.get_tightbbox()
        if inked.x0 > _MARGIN and inked.x1 < figure.get_figwidth() - _MARGIN:
            break
    figure.set_layout_engine(None)


def mark_unconverged(ax: Axes) -> None:
    box = {"facecolor": "white", "edgecolor": RED}
    ax.text(0.5, 0.93, "not converged", transform=ax.transAxes, ha="center", va="top", color=RED, bbox=box)


def ring_unconverged(ax: Axes, x: Any, y: Any) -> None:
    """For a curve, which a box would hide."""
    ax.scatter(x, y, s=dots(130), facecolors="none", edgecolors="black", label="not converged", zorder=4)


def draw_line(
    ax: Axes, index: int, x: object, y: object, label: str, spread: object = None, markers: bool = True, **options: Any
) -> None:
    """Series differ in marker or dashes too, so that colour is never the only cue."""
    x = np.asarray(x)
    y = np.asarray(y)
    colour = PALETTE[index % len(PALETTE)]
    style = {"marker": marker(index)} if markers else {"linestyle": _DASHES[index % len(_DASHES)]}
    ax.plot(x, y, color=colour, label=plain(label), **(style | options))  # type: ignore[arg-type]
    if spread is not None:
        ax.fill_between(x, y - np.asarray(spread), y + np.asarray(spread), color=colour, alpha=0.15, linewidth=0)
    ax.grid(alpha=0.25)
