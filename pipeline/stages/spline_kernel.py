"""A picture of the DSCS kernel."""

import numpy as np
import torch

from pipeline.core.tensors import sample_normal, seeded
from pipeline.core.types import Picture, Quantity, StageResult
from pipeline.kernels.dscs import DSCSKernel
from pipeline.kernels.standard import gram
from pipeline.plots.fields import draw_field, grid_points
from pipeline.plots.grid import BLUE, ORANGE, panel_grid, scaled, set_titles
from pipeline.stages.common.context import Context

_REACH = 3.0
_GROWTH = Quantity("growth_exponent")


def spline_kernel(context: Context, name: str) -> StageResult:
    kernel = DSCSKernel()
    x = grid_points((-_REACH, _REACH), 1, 121)
    matrix = gram(kernel, x, x)
    figure, (left, right) = panel_grid([2], (4.2, 3.3))
    draw_field(left, matrix.flatten(), (-_REACH, _REACH) * 2, "$k(x, x')$")
    left.set(xlabel="$x$", ylabel="$x'$")
    std = matrix.diagonal().sqrt()
    right.fill_between(x[:, 0], -2 * std, 2 * std, color=BLUE, alpha=0.2, linewidth=0, label="± 2 σ")
    lines = right.plot(x, sample_normal(matrix, 6, seeded(context.seed)).T, color=ORANGE, linewidth=scaled(1))
    lines[0].set_label("draws")
    right.set(xlabel="$x$", ylabel="$f(x)$", xlim=(-_REACH, _REACH))
    right.legend(loc="upper center", frameon=False)
    set_titles([left, right], ["double-sided cubic spline kernel", "its prior"])
    scales = torch.logspace(0, 6, 7, dtype=torch.float64)
    exponent = np.polyfit(scales.log(), kernel(scales[:, None], diag=True).log(), 1)[0]
    picture = Picture(
        figure, "The DSCS kernel vanishes at the origin, and its variance grows as the cube.", {right: {}}
    )
    return StageResult([_GROWTH.of(exponent, model="dscs")], figures={name: picture})
