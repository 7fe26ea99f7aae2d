"""The thought experiment of Fig. 1b: a prior of two functions, and no uncertainty left anywhere."""

import torch
from torch import Tensor

from pipeline.core.types import Picture, Predictive, Quantity, StageResult
from pipeline.plots.fields import draw_bands, draw_regression_data
from pipeline.plots.grid import ORANGE, panel_grid, set_titles, shared_legend
from pipeline.plots.map_panels import map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import rows
from pipeline.support.errors import MismatchError

_LARGEST_STD = Quantity("largest_std", "largest σ")
_PROBABILITY_OF_TRUTH = Quantity("probability_of_truth")


def two_hypotheses(context: Context, grid: int, name: str) -> StageResult:
    """The true function g, and h = g + 2 + cos 2x, which nowhere meets it. p(g | D) ∝ ½ p(D | g)."""
    dataset = context.dataset()
    truth = dataset.function
    if truth is None or dataset.dimension != 1:
        raise MismatchError(
            "the two hypotheses need a one-dimensional dataset with a known function; use dataset=periodic"
        )

    def hypotheses(x: Tensor) -> Tensor:
        return torch.stack([truth(x), truth(x) + 2 + torch.cos(2 * x[:, 0])])

    points = map_grid(dataset, grid)
    curves = hypotheses(points)
    log_likelihoods = context.likelihood.log_density(hypotheses(dataset.x_train), dataset.y_train).sum(-1)
    figure, axes = panel_grid([2], (5.0, 3.5))
    result = StageResult(labels={"model": {"two_hypotheses": "two hypotheses"}})
    log_weights = {"prior": torch.zeros(2), "posterior": log_likelihoods}
    for ax, setting in zip(axes, log_weights, strict=True):
        weights = log_weights[setting].double().softmax(0)
        mean = weights @ curves
        variance = weights @ (curves - mean).square()
        draw_bands(ax, points, Predictive(mean, variance, variance), "mean")
        ax.plot(points[:, 0], curves[1], color=ORANGE, linestyle="-.", label="other hypothesis h")
        draw_regression_data(ax, points, dataset, slice(None if setting == "posterior" else 0))
        values = {_LARGEST_STD: variance.max().sqrt(), _PROBABILITY_OF_TRUTH: weights[0]}
        result.metrics += rows(values, model="two_hypotheses", inference="exact", setting=setting)
    axes[1].set_ylim(axes[0].get_ylim())
    set_titles(axes, ["prior: two equally likely functions", "posterior: certain everywhere"])
    shared_legend(figure)
    caption = "With only two hypotheses, the data settle the matter, and uncertainty vanishes on OOD inputs too."
    result.figures[name] = Picture(figure, caption, {axes[1]: {"model": "two_hypotheses"}})
    return result
