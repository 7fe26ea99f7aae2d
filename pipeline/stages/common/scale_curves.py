"""The figure and metrics of confidence against the scale α, which two stages share."""

from pipeline.analysis.far_confidence import SCALES
from pipeline.core.storage import Tensors
from pipeline.core.types import Metric, Picture, StageResult, Table
from pipeline.plots.grid import draw_line, panel_grid, shared_legend

LABELS = {"map": "MAP", "laplace": "Laplace", "rgpr_input": "RGPR, input", "rgpr": "RGPR, input and hidden"}


def limit_rows(curves: Tensors) -> list[Metric]:
    return [Metric("limit_confidence", float(curves[name][-1]), inference=name) for name in LABELS]


def scaling_result(curves: Tensors, classes: int) -> StageResult:
    figure, (ax,) = panel_grid([1], (5.8, 4.0))
    for index, (name, label) in enumerate(LABELS.items()):
        draw_line(ax, index, SCALES, curves[name], label)
    ax.axhline(1 / classes, color="black", linestyle=":", label="uniform, 1/C")
    ax.set(xscale="log", xlabel="scale α of the test inputs", ylabel="mean confidence (probit)", ylim=(0, 1.04))
    shared_legend(figure)
    caption = "Confidence at αx. With RGPR alone it tends to 1/C."
    return StageResult(
        tables={"limit": Table("Mean confidence at α = 1e12, by the probit.", ["limit_confidence"], ("inference",))},
        figures={"confidence_against_scale": Picture(figure, caption, {ax: {"metric": "limit_confidence"}})},
        arrays={f"confidence_{name}": curves[name] for name in LABELS},
    )
