"""The size and type of all figures."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import matplotlib as mpl

from pipeline.support.errors import require_positive


@dataclass(frozen=True)
class Style:
    """A figure is at most `width` inches wide. Its lines and marks grow with `font_size`, in points."""

    width: float = 6.75
    font_size: float = 7.0

    def __post_init__(self) -> None:
        require_positive("width", self.width)
        require_positive("font_size", self.font_size)

    def applied(self) -> AbstractContextManager[None]:
        """Figures must be drawn and saved within it."""
        points = {
            "font.size": 1,
            "axes.titlesize": 1,
            "axes.titlepad": 0.5,
            "axes.labelpad": 0.25,
            "axes.linewidth": 0.08,
            "legend.fontsize": 0.95,
            "lines.linewidth": 0.15,
            "lines.markersize": 0.42,
            "grid.linewidth": 0.07,
            "hatch.linewidth": 0.08,
            "patch.linewidth": 0.1,
        }
        for tick in ("xtick", "ytick"):
            points |= {f"{tick}.labelsize": 0.86, f"{tick}.major.size": 0.3, f"{tick}.minor.size": 0.17}
            points |= {f"{tick}.major.pad": 0.25, f"{tick}.major.width": 0.08, f"{tick}.minor.width": 0.06}
        sizes = {name: share * self.font_size for name, share in points.items()}
        # Type 42 is TrueType. Journals refuse Matplotlib's default, Type 3.
        others = {"figure.figsize": (self.width, self.width), "pdf.fonttype": 42, "savefig.dpi": 1500 / self.font_size}
        return mpl.rc_context(sizes | others)  # type: ignore[arg-type]
