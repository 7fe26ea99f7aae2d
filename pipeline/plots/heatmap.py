"""A table of percentages as a picture."""

import pandas as pd
import seaborn as sns
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.plots.grid import plain, scaled

# In inches: of one row, and of the slanted names of the columns.
_ROW_HEIGHT = 0.22
_FOOT_HEIGHT = 1.7


def percentage_map(shares: pd.DataFrame, xlabel: str, colour_label: str) -> tuple[Figure, Axes]:
    """Each cell is a share from 0 to 1, and is also written out."""
    size = rcParams["figure.figsize"][0], scaled(_ROW_HEIGHT * len(shares) + _FOOT_HEIGHT)
    figure = Figure(figsize=size, layout="constrained")
    ax = figure.add_subplot()
    sns.heatmap(
        100 * shares.rename(index=plain, columns=plain),
        ax=ax,
        vmin=0,
        vmax=100,
        cmap="cividis",
        annot=True,
        fmt=".0f",
        annot_kws={"fontsize": "small"},
        xticklabels=True,
        yticklabels=True,
        cbar_kws={"label": colour_label},
    )
    ax.set(xlabel=xlabel, ylabel="")
    ax.set_xticklabels(ax.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")
    return figure, ax
