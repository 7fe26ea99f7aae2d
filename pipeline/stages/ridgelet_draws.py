"""Draws of a GP beside draws of the network whose ridgelet prior imitates it."""

import torch

from pipeline.core.tensors import sample_normal, seeded
from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.kernels.standard import gram
from pipeline.models.kernel_models import as_kernel
from pipeline.models.ridgelet import RidgeletPrior
from pipeline.plots.fields import grid_points
from pipeline.plots.grid import draw_line, panel_grid, scaled, set_titles, shared_legend
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import mean_row
from pipeline.support.errors import require_count

_INCREMENT_VARIANCE = Quantity("increment_variance")


def ridgelet(context: Context, prior: RidgeletPrior, draws: int, name: str) -> StageResult:
    """Compares Var[f(x + 1) − f(x)], which ignores the random offset that finite width adds."""
    require_count("draws", draws, 2)
    model, target = context.only_model()
    kernel = as_kernel(target)
    reach = prior.reach
    seed = context.cache.seed(prior, target.as_given())
    points = grid_points((-4 * reach, 4 * reach), 1, 600)
    shown = {
        f"target GP: {target.label}": sample_normal(gram(kernel, points, points), 4, seeded(seed)),
        f"tanh network of width {prior.width}, ridgelet prior": prior.sample(kernel, points, 4, seed),
    }
    figure, axes = panel_grid([2], (5.2, 3.2))
    for ax, functions in zip(axes, shown.values(), strict=True):
        for index, function in enumerate(functions):
            draw_line(ax, index, points[:, 0], function, "_draw", markers=False, linestyle="-", linewidth=scaled(1))
        for edge in (-reach, reach):
            ax.axvline(edge, color="black", linestyle=":", label="edge of the matched domain")
        ax.set(xlabel="$x$", ylabel="$f(x)$", xlim=(-4 * reach, 4 * reach))
    set_titles(axes, list(shown))
    shared_legend(figure)

    caption = "Variance of f(x + 1) − f(x): at x = 0, inside the domain, and at twice its edge."
    finding = "The ridgelet prior imitates the GP inside its domain, and goes flat outside."
    result = StageResult(
        tables={name: Table(caption, [_INCREMENT_VARIANCE])},
        figures={name: Picture(figure, finding, {axes[1]: {"model": "ridgelet"}})},
        labels={"model": {"ridgelet": "ridgelet prior"}},
    )
    pairs = torch.tensor([[0.0], [1.0], [2 * reach], [2 * reach + 1]], dtype=torch.float64)
    covariance = gram(kernel, pairs, pairs)
    functions = prior.sample(kernel, pairs, draws, seed)
    for setting, at in (("inside", 0), ("outside", 2)):
        exact = covariance[at, at] + covariance[at + 1, at + 1] - 2 * covariance[at, at + 1]
        steps = functions[:, at + 1] - functions[:, at]
        squares = (steps - steps.mean()).square() * draws / (draws - 1)
        result.metrics.append(_INCREMENT_VARIANCE.of(float(exact), model=model, setting=setting))
        result.metrics.append(mean_row(_INCREMENT_VARIANCE, squares, model="ridgelet", setting=setting))
    return result
