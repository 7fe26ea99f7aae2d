"""What a kernel looks like before any target is seen: its diagonal, and its tie to distance."""

import numpy as np
import torch
from gpytorch.kernels import Kernel
from scipy.stats import spearmanr
from sklearn.isotonic import IsotonicRegression
from torch import Tensor

from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.kernels.standard import gram
from pipeline.models.kernel_models import as_kernel
from pipeline.plots.fields import draw_field
from pipeline.plots.grid import BLUE, ORANGE, dots, panel_grid, set_titles, shared_legend, wrapped
from pipeline.plots.map_panels import map_bounds, map_grid, model_panels
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import rows
from pipeline.support.errors import MismatchError

_STD_RATIO = Quantity("prior_std_ratio", "largest over smallest prior σ")
_STD_BY_NORM = Quantity("prior_std_by_norm", "prior σ at the norm 10 over that at 1")
_STD_BY_ANGLE = Quantity("prior_std_by_angle", "change of the prior σ around a circle")
_KERNEL_BY_ANGLE = Quantity("kernel_by_angle", "change of k(x, x′) around a circle")
_CORRELATION = Quantity("rank_correlation")
_UNEXPLAINED = Quantity("unexplained_share", "unexplained share of variance")
_UNEXPLAINED_WITHIN = Quantity("unexplained_within_class", "unexplained share within a class")


def _on_circles(kernel: Kernel) -> dict[Quantity, float]:
    """A share of 0 means that the angle does not matter."""
    angles = torch.linspace(0, 2 * torch.pi, 73, dtype=torch.float64)
    circle = torch.stack([angles.cos(), angles.sin()], 1)

    def varying_share(values: Tensor) -> float:
        return float((values.max() - values.min()) / values.abs().max())

    return {
        _STD_BY_NORM: float((kernel(10 * circle, diag=True).mean() / kernel(circle, diag=True).mean()).sqrt()),
        _STD_BY_ANGLE: varying_share(kernel(5 * circle, diag=True).sqrt()),
        _KERNEL_BY_ANGLE: varying_share(gram(kernel, 5 * circle[:1], 5 * circle)),
    }


def prior_spread(context: Context, grid: int, name: str) -> StageResult:
    """Maps of √k(x, x), and the ratio of its largest to its smallest value."""
    dataset = context.dataset()
    if dataset.dimension != 2:
        raise MismatchError("maps of the prior need a two-dimensional dataset; use dataset=gmm")
    points = map_grid(dataset, grid)
    figure, axes = panel_grid(wrapped(len(context.models), 3))
    about = "How the prior σ varies on the map. A change is the range on a circle of radius 5, over the largest value."
    result = StageResult(tables={name: Table(about, [_STD_RATIO, _STD_BY_NORM, _STD_BY_ANGLE, _KERNEL_BY_ANGLE])})
    for ax, (model, prior) in zip(axes, context.models.items(), strict=True):
        std = as_kernel(prior)(points, diag=True).sqrt()
        draw_field(ax, std, map_bounds(dataset) * 2, r"$\sqrt{k(x_*, x_*)}$")
        result.metrics.append(_STD_RATIO.of(float(std.max() / std.min()), model=model))
        result.metrics += rows(_on_circles(as_kernel(prior)), model=model, is_detail=True)
        result.arrays[f"{model}_prior_std"] = std
    set_titles(axes, [prior.label for prior in context.models.values()])
    caption = "The prior's standard deviation. Each colour bar has its own scale."
    result.figures[name] = Picture(figure, caption, model_panels(axes, context.models))
    return result


def _falling_fit(distances: Tensor, values: Tensor) -> tuple[np.ndarray, float]:
    """The best falling function of the distance, and the share of the values' variance that it leaves."""
    falling = IsotonicRegression(increasing=False).fit_transform(distances, values)
    return falling, float((values.numpy() - falling).var() / values.numpy().var())


def kernel_against_distance(context: Context, name: str) -> StageResult:
    """k(x, x′) against ‖x − x′‖ for pairs of training points, and how far the best falling function misses it.

    Any kernel is far larger within two clusters than between them, which hides all else. So pairs of one class are
    measured apart too.
    """
    dataset = context.dataset()
    x, y = dataset.x_train[:200], dataset.y_train[:200]
    first, second = torch.triu_indices(len(x), len(x), 1)
    distances = torch.pdist(x)
    is_within = y[first] == y[second]
    figure, axes = panel_grid(wrapped(len(context.models), 3), (3.7, 2.9))
    caption = "Rank correlation of kernel and distance, and the variance that the best falling function leaves."
    result = StageResult(tables={name: Table(caption, [_CORRELATION, _UNEXPLAINED, _UNEXPLAINED_WITHIN])})
    titles = []
    for ax, (model, prior) in zip(axes, context.models.items(), strict=True):
        values = gram(as_kernel(prior), x, x)[first, second]
        correlation = float(spearmanr(distances, values).statistic)
        ax.scatter(distances, values, s=dots(8), color=BLUE, alpha=0.6, linewidths=0)
        falling, unexplained = _falling_fit(distances, values)
        order = distances.argsort()
        ax.plot(distances[order], falling[order], color=ORANGE, label="best falling function")
        ax.set(xlabel=r"$\|x_q - x_p\|$", ylabel="$k(x_q, x_p)$")
        titles.append(f"{prior.label}\n{unexplained:.0%} of the variance unexplained")
        result.metrics.append(_CORRELATION.of(correlation, model=model))
        result.metrics.append(_UNEXPLAINED.of(unexplained, model=model, is_detail=True))
        if is_within.sum() > 2:
            within = _falling_fit(distances[is_within], values[is_within])[1]
            result.metrics.append(_UNEXPLAINED_WITHIN.of(within, model=model, is_detail=True))
    set_titles(axes, titles)
    shared_legend(figure)
    caption = "Kernel values of pairs of training points against their distance."
    result.figures[name] = Picture(figure, caption, model_panels(axes, context.models))
    return result
