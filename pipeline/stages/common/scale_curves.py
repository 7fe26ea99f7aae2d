"""The figure and metrics of confidence against the scale α, which two stages share."""

import math

from pipeline.analysis.far_confidence import SCALES
from pipeline.core.storage import Tensors
from pipeline.core.types import Metric, Picture, StageResult, Table
from pipeline.plots.grid import draw_line, panel_grid, shared_legend

LABELS = {"map": "MAP", "laplace": "Laplace", "rgpr_input": "RGPR, input", "rgpr": "RGPR, input and hidden"}
_CURVES = LABELS | {"laplace_evidence": "Laplace, by evidence"}
_LIMIT_METRICS = ["limit_confidence", "far_less_near", "overconfidence_kept"]


def limit_rows(curves: Tensors, classes: int) -> list[Metric]:
    """Each method's confidence c far away; c less that on the test inputs; and (c − 1/C) over the same for MAP."""
    metrics, most = [], float(curves["map"][-1]) - 1 / classes
    for name, curve in ((name, curves[name].tolist()) for name in _CURVES if name in curves):
        values = curve[-1], curve[-1] - curve[0], (curve[-1] - 1 / classes) / most if most else math.nan
        found = zip(_LIMIT_METRICS, values, strict=True)
        metrics += [Metric(own, value, inference=name, is_detail=own != "limit_confidence") for own, value in found]
    return metrics


def scaling_result(curves: Tensors, classes: int) -> StageResult:
    figure, (ax,) = panel_grid([1], (5.8, 4.0))
    for index, name in enumerate(name for name in _CURVES if name in curves):
        draw_line(ax, index, SCALES, curves[name], _CURVES[name])
    ax.axhline(1 / classes, color="black", linestyle=":", label="uniform, 1/C")
    ax.set(xscale="log", xlabel="scale α of the test inputs", ylabel="mean confidence (probit)", ylim=(0, 1.04))
    shared_legend(figure)
    caption = "Confidence at αx. With RGPR alone it tends to 1/C."
    about = (
        "Mean confidence at α = 1e12, by the probit; the same less that at α = 1; and its excess over uniform, "
        "as a share of MAP's."
    )
    return StageResult(
        tables={"limit": Table(about, _LIMIT_METRICS, ("inference",))},
        figures={"confidence_against_scale": Picture(figure, caption, {ax: {"metric": "limit_confidence"}})},
        arrays={f"confidence_{name}": curve for name, curve in curves.items()},
    )
