"""The figure and metrics of confidence against the scale α, which two stages share."""

import math

from pipeline.analysis.far_confidence import SCALES
from pipeline.core.storage import Tensors
from pipeline.core.types import Metric, Picture, Quantity, StageResult, Table
from pipeline.plots.grid import draw_line, panel_grid, shared_legend

LABELS = {"map": "MAP", "laplace": "Laplace", "rgpr_input": "RGPR, input", "rgpr": "RGPR, input and hidden"}
_CURVES = LABELS | {"laplace_evidence": "Laplace, by evidence"}
LIMIT = Quantity("limit_confidence", "confidence far away")
_FAR_LESS_NEAR = Quantity("far_less_near", "confidence far away less that on test inputs")
_KEPT = Quantity("overconfidence_kept", "share of MAP's overconfidence")


def _methods(curves: Tensors) -> list[str]:
    return [name for name in _CURVES if name in curves]


def share_kept(confidence: float, of_map: float, classes: int) -> float:
    """(c − 1/C) over the same for MAP."""
    excess_of_map = of_map - 1 / classes
    return (confidence - 1 / classes) / excess_of_map if excess_of_map else math.nan


def limit_rows(curves: Tensors, classes: int) -> list[Metric]:
    """Each method's confidence c far away; c less that on the test inputs; and its `share_kept`."""
    metrics = []
    for name in _methods(curves):
        near, far = float(curves[name][0]), float(curves[name][-1])
        kept = share_kept(far, float(curves["map"][-1]), classes)
        metrics += [
            LIMIT.of(far, inference=name),
            _FAR_LESS_NEAR.of(far - near, inference=name, is_detail=True),
            _KEPT.of(kept, inference=name, is_detail=True),
        ]
    return metrics


def scaling_result(curves: Tensors, classes: int) -> StageResult:
    figure, (ax,) = panel_grid([1], (5.8, 4.0))
    for index, name in enumerate(_methods(curves)):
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
        tables={"limit": Table(about, [LIMIT, _FAR_LESS_NEAR, _KEPT], ("inference",))},
        figures={"confidence_against_scale": Picture(figure, caption, {ax: {"metric": LIMIT.name}})},
        arrays={f"confidence_{name}": curve for name, curve in curves.items()},
    )
