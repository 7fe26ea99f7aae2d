"""The error of estimating an NNGP kernel by sampling, and what it does to the posterior."""

from collections.abc import Sequence

import numpy as np
import torch

from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.inference.gp.exact import exact_gp
from pipeline.models.kernel_models import as_kernel
from pipeline.plots.grid import draw_line, panel_grid, scaled, set_titles, shared_legend
from pipeline.plots.map_panels import map_grid
from pipeline.stages.common.context import Context
from pipeline.support.errors import require_count
from pipeline.support.progress import progress

_KERNEL_ERROR = Quantity("kernel_error")
_SLOPE = Quantity("error_slope")
_STD_ERROR = Quantity("posterior_std_error", "relative error of σ")


def monte_carlo_error(context: Context, draws: Sequence[int], repeats: int, name: str) -> StageResult:
    """Relative error of k(x, x) for each number of draws, and of the posterior's σ for the largest."""
    require_count("the number of entries in draws", len(draws), 2)
    require_count("repeats", repeats, 2)
    for model in context.models.values():
        model.with_estimated_kernel(min(draws), 0)
    dataset = context.dataset()
    points = map_grid(dataset, 7)
    figure, axes = panel_grid([2], (4.6, 3.6))
    columns = [_SLOPE, _STD_ERROR]
    tables = {
        name: Table("Relative error of k(x, x): mean ± sd of repeated estimates.", [_KERNEL_ERROR]),
        "convergence": Table("Slope of log error on log draws, and mean relative error of the posterior σ.", columns),
    }
    result = StageResult(tables=tables)
    for index, (label, model) in enumerate(progress(context.models.items(), name)):
        exact = as_kernel(model)(points, diag=True)
        errors = torch.zeros(len(draws), repeats)
        for row, count in enumerate(draws):
            for repeat in range(repeats):
                estimate = as_kernel(model.with_estimated_kernel(count, context.cache.seed(model, count, repeat)))
                errors[row, repeat] = (estimate(points, diag=True) / exact - 1).abs().mean()
            mean, spread = float(errors[row].mean()), float(errors[row].std())
            result.metrics.append(_KERNEL_ERROR.of(mean, spread=spread, model=label, setting=f"{count} draws"))
        draw_line(axes[0], index, draws, errors.mean(1), model.label)

        std, estimated_std = (
            exact_gp(prior, dataset.x_train, dataset.y_train, context.likelihood).predict(points).std
            for prior in (model, model.with_estimated_kernel(max(draws), context.cache.seed(model)))
        )
        draw_line(axes[1], index, std, estimated_std, model.label, linestyle="none")
        slope = np.polyfit(np.log(draws), errors.mean(1).log(), 1)[0]
        std_error = float((estimated_std / std - 1).abs().mean())
        result.metrics += [_SLOPE.of(slope, model=label), _STD_ERROR.of(std_error, model=label)]
    axes[0].set(xscale="log", yscale="log", xlabel="draws N", ylabel="mean relative error of $k(x_*, x_*)$")
    axes[1].axline((0, 0), slope=1, color="grey", linewidth=scaled(0.8), zorder=0)
    axes[1].set(xlabel=r"$\sigma(f_*)$, closed form", ylabel=r"$\sigma(f_*)$, estimated kernel")
    set_titles(axes, ["kernel", f"posterior, N = {max(draws):,}"])
    shared_legend(figure)
    caption = "Monte Carlo estimates of NNGP kernels against their closed forms."
    panels = {ax: {"metric": quantity.name} for ax, quantity in zip(axes, columns, strict=True)}
    result.figures[name] = Picture(figure, caption, panels)
    return result
