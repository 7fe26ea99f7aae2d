"""The slides' theory on a trained ReLU network: the binary bound, the orders in α, and the additive variance."""

from dataclasses import replace
from typing import Any

import torch
from matplotlib.axes import Axes
from torch import Tensor

from pipeline.analysis.far_confidence import SCALES
from pipeline.analysis.laplace_theory import exact_residual_variance, logit_bound
from pipeline.core.types import Dataset, Metric, Picture, Quantity, StageResult, Table
from pipeline.inference.trained.laplace import LastLayerLaplace
from pipeline.inference.trained.layer_kernels import INPUT, kernel_values
from pipeline.inference.trained.rgpr import rgpr
from pipeline.models.likelihoods import Bernoulli
from pipeline.plots.grid import PALETTE, dots, draw_line, marker, panel_grid, set_titles
from pipeline.plots.map_panels import map_grid
from pipeline.stages.common.context import Context
from pipeline.support.errors import MismatchError, require_positive

_ORDER = Quantity("order", "order in α")
_SHARE_OF_BOUND = Quantity("share_of_bound", "largest far logit over its bound")
_SD_ERROR = Quantity("additive_sd_error", "relative error of the additive σ")
_GRID = 21


def _far_away(laplace: LastLayerLaplace, dataset: Dataset, growth: Axes, bounded: Axes) -> list[Metric]:
    """Along the rays through the test inputs. An order is the slope between the two largest scales."""
    extended = rgpr(laplace, dataset.x_train, layers="input")
    curves: dict[str, list[Tensor]] = {"mean": [], "Laplace's variance": [], "RGPR's variance": []}
    logits = []
    for scale in SCALES.tolist():
        base, kernels = extended.parts(scale * dataset.x_test)
        widened = base.widened(kernels @ extended.variances)
        for curve, values in zip(curves.values(), (base.mean.abs(), base.variance, widened.variance), strict=True):
            curve.append(values.mean())
        logits.append(float(base.probit_logits().abs().max()))
    metrics = []
    for index, (setting, curve) in enumerate(curves.items()):
        metrics.append(
            _ORDER.of(float((curve[-1] / curve[-2]).log() / (SCALES[-1] / SCALES[-2]).log()), setting=setting)
        )
        draw_line(growth, index, SCALES, torch.stack(curve), setting, markers=False)
    growth.set(xscale="log", yscale="log", xlabel="scale α", ylabel="mean size over the test inputs")
    bound = logit_bound(laplace)
    draw_line(bounded, 0, SCALES, logits, "Laplace", markers=False)
    bounded.axhline(bound, color="black", linestyle=":", label="its bound")
    bounded.set(xscale="log", xlabel="scale α", ylabel="largest logit, by the probit")
    bounded.set_ylim(bottom=0)
    return [*metrics, _SHARE_OF_BOUND.of(logits[-1] / bound, setting="two classes")]


def _against_exact(laplace: LastLayerLaplace, dataset: Dataset, share: float, ax: Axes) -> list[Metric]:
    """The error is a mean over the map. The slides assume a residual that is next to nothing on the training data."""
    x = dataset.x_train
    points = map_grid(dataset, _GRID)
    unit = rgpr(laplace, x, layers="input")
    standardising = unit.statistics[INPUT]
    small = share * float(laplace.noise_variance or 0) / float(kernel_values(x, *standardising).mean())
    metrics = []
    for index, (setting, scale) in enumerate({"small residual": small, "σ² = 1": 1.0}.items()):
        additive = replace(unit, variances=scale * unit.variances).predict(points).std.flatten()
        exact = exact_residual_variance(laplace, x, points, standardising, scale).sqrt()
        metrics.append(_SD_ERROR.of(float((additive / exact - 1).abs().mean()), setting=setting))
        ax.scatter(exact, additive, s=dots(8), color=PALETTE[index], marker=marker(index), linewidths=0, label=setting)
    ax.set(xscale="log", yscale="log", xlabel="σ of the exact GP posterior", ylabel="RGPR's additive σ")
    ax.axline((1, 1), (2, 2), color="black", linestyle=":", label="equal")
    return metrics


def rgpr_theory(context: Context, residual_share: float, name: str) -> StageResult:
    """The labels are classified for the bound and the orders. They are regressed for the exact posterior.

    A small residual has a prior variance on the training inputs of `residual_share` times the noise's.
    """
    require_positive("residual_share", residual_share)
    model, prior = context.only_model()
    dataset = context.dataset()
    complaint = "this stage needs two classes in the plane, inference=laplace and likelihood=gaussian"
    if dataset.dimension != 2 or not dataset.has_labels or context.likelihood.noise_variance is None:
        raise MismatchError(complaint)
    regression: Any = context.fit(prior, dataset)
    if not isinstance(regression, LastLayerLaplace):
        raise MismatchError(complaint)
    classifier: Any = replace(context, likelihood=Bernoulli()).fit(prior, dataset)
    figure, axes = panel_grid([3], (3.7, 3.4))
    metrics = _far_away(classifier, dataset, axes[0], axes[1])
    metrics += _against_exact(regression, dataset, residual_share, axes[2])
    for ax in axes:
        ax.legend(frameon=False, fontsize="small")
    set_titles(axes, ["growth with the scale", "the binary bound", "additive against exact"])
    quantities = [_ORDER, _SHARE_OF_BOUND, _SD_ERROR]
    caption = "RGPR's theory on a trained ReLU network with a last-layer Laplace approximation."
    panels = {ax: {"metric": quantity.name} for ax, quantity in zip(axes, quantities, strict=True)}
    return StageResult(
        [replace(row, model=model) for row in metrics],
        {name: Table(caption, quantities, ("setting",))},
        {name: Picture(figure, caption, panels)},
    )
