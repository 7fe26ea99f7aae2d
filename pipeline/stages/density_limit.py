"""Sections C and E.2: how near 1 − σ² comes to the inputs' density, with more data and in more dimensions."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from pipeline.analysis.density_estimate import certainty_log_density, kernel_log_density, total_variation
from pipeline.core.tensors import normal, seeded
from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.plots.grid import draw_line, panel_grid, set_titles, shared_legend
from pipeline.stages.common.context import Context
from pipeline.support.errors import MismatchError, require_count, require_positive

_DISTANCE = Quantity("total_variation", "distance from the true density")
_ESTIMATES = {"certainty": "1 − σ² of the GP", "kde": "kernel density estimate"}
# Section F's mixture, in any dimension.
_OFFSET = 2.0
_VARIANCE = 0.5


def _draws(count: int, dimension: int, generator: torch.Generator) -> Tensor:
    signs = 1 - 2 * (torch.arange(count) % 2)
    return _OFFSET * signs[:, None] + math.sqrt(_VARIANCE) * normal(generator, count, dimension)


def _least_distances(
    size: int, dimension: int, draws: int, lengthscales: Sequence[float], noise: float, seed: int
) -> dict[str, float]:
    """Each estimate gets the length scale that the true density favours, which no user could know."""
    generator = seeded(seed)
    x = _draws(draws, dimension, generator)
    x_train = _draws(size, dimension, generator)
    centres = _OFFSET * x.new_tensor([[1], [-1]]).expand(2, dimension)
    truth = kernel_log_density(centres, x, math.sqrt(_VARIANCE))
    return {
        "certainty": min(
            total_variation(certainty_log_density(x_train, x, scale, noise), truth) for scale in lengthscales
        ),
        "kde": min(total_variation(kernel_log_density(x_train, x, scale), truth) for scale in lengthscales),
    }


def density_limit(
    context: Context,
    sizes: Sequence[int],
    dimensions: Sequence[int],
    size: int,
    lengthscales: Sequence[float],
    draws: int,
    name: str,
) -> StageResult:
    """Each of the `sizes` is tried in two dimensions, and each of the `dimensions` with `size` training points."""
    noise = context.likelihood.noise_variance
    if noise is None:
        raise MismatchError("this stage needs GP regression; use likelihood=gaussian")
    for count in (*sizes, *dimensions, size, draws):
        require_count("a size or a dimension", count)
    for lengthscale in lengthscales:
        require_positive("a length scale", lengthscale)
    for key in ("dataset", "model", "inference"):
        context.without_effect(key, "this stage has its own mixture and the RBF kernel")
    caption = "Total variation from the true density, at the best length scale: 0 is exact, and 1 is no overlap."
    result = StageResult(
        tables={name: Table(caption, [_DISTANCE], ("setting",), across="inference")}, labels={"inference": _ESTIMATES}
    )
    series = {
        "training points": (sizes, {f"{count} points": (count, 2) for count in sizes}),
        "dimensions": (dimensions, {f"{count} dimensions": (size, count) for count in dimensions}),
    }
    figure, axes = panel_grid([2], (4.2, 3.2))
    for ax, (axis, (counts, problems)) in zip(axes, series.items(), strict=True):
        distances = {
            setting: _least_distances(*problem, draws, lengthscales, noise, context.seed)
            for setting, problem in problems.items()
        }
        for index, (estimate, label) in enumerate(_ESTIMATES.items()):
            result.metrics += [
                _DISTANCE.of(found[estimate], inference=estimate, setting=setting)
                for setting, found in distances.items()
            ]
            draw_line(ax, index, counts, [found[estimate] for found in distances.values()], label)
        ax.set(xscale="log", xlabel=axis, ylabel=_DISTANCE.heading, ylim=(0, 1.04))
        ax.set_xticks(counts, map(str, counts))
        ax.minorticks_off()
    set_titles(axes, ["in two dimensions", f"with {size} training points"])
    shared_legend(figure)
    result.figures[name] = Picture(figure, caption)
    return result
