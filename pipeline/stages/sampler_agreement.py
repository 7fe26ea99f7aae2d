"""Two samplers on the same posterior."""

from dataclasses import replace

import torch
from torch import Tensor

from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.inference.mcmc.convergence import ess
from pipeline.inference.posterior import Posterior
from pipeline.models.likelihoods import Likelihood
from pipeline.plots.fields import draw_field, draw_training_points
from pipeline.plots.grid import BLUE, dots, mark_unconverged, panel_grid, scaled, set_titles, shared_legend
from pipeline.plots.map_panels import map_bounds, map_grid
from pipeline.stages.common.context import Context, probes_for
from pipeline.stages.common.evaluation import (
    CONVERGENCE,
    convergence_rows,
    is_converged,
    labelled,
    relative_distance,
    rows,
)
from pipeline.support.errors import MismatchError

_LARGEST_Z = Quantity("largest_z")
_DISTANCE = Quantity("distance")


def _estimates(posterior: Posterior, probes: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of f at each probe, and their squared Monte Carlo errors."""
    f = posterior.function_draws(probes)
    values = torch.cat([f, (f - f.mean((0, 1))).square()], -1)
    return values.mean((0, 1)), values.var((0, 1)) / ess(values)


def largest_z(first: Posterior, second: Posterior, probes: Tensor) -> float:
    """The largest difference of a mean or a variance, in Monte Carlo standard errors."""
    a, a_error = _estimates(first, probes)
    b, b_error = _estimates(second, probes)
    return float(((a - b).abs() / (a_error + b_error).sqrt()).max())


def sampler_agreement(context: Context, likelihoods: dict[str, Likelihood], grid: int, name: str) -> StageResult:
    dataset = context.dataset()
    samplers = list(context.inferences)
    if len(samplers) != 2 or any(context.method(name).is_closed_form for name in samplers) or dataset.dimension != 2:
        raise MismatchError(
            "this stage compares two different samplers on a two-dimensional dataset; "
            "use dataset=gmm model=cosine inference=hmc +inference@inferences.nuts=nuts"
        )
    model, network = context.only_model()
    points = map_grid(dataset, grid)
    titles = []
    figure, axes = panel_grid([3] * len(likelihoods))
    caption = "Largest difference of a mean or variance in standard errors, and relative distance of the σ maps."
    result = StageResult(tables={name: Table(caption, [_LARGEST_Z, _DISTANCE]), "convergence": CONVERGENCE})
    for row, (setting, likelihood) in enumerate(likelihoods.items()):
        fits = [replace(context, likelihood=likelihood).fit(network, dataset, sampler) for sampler in samplers]
        maps = [context.sketch(posterior, points).std for posterior in fits]
        top = float(torch.stack(maps).max())
        for ax, sampler, posterior, std in zip(axes[3 * row :], samplers, fits, maps, strict=False):
            draw_field(ax, std, map_bounds(dataset) * 2, r"$\sigma(f_*)$", vmin=0, vmax=top)
            draw_training_points(ax, dataset)
            if not is_converged(posterior):
                mark_unconverged(ax)
            titles.append(f"{network.label}\n{setting}, {sampler.upper()}")
            result.metrics += labelled(convergence_rows(posterior), model=model, inference=sampler, setting=setting)
        ax = axes[3 * row + 2]
        ax.scatter(maps[0], maps[1], s=dots(4), color=BLUE, alpha=0.4, linewidths=0, rasterized=True)
        ax.axline((0, 0), slope=1, color="grey", linewidth=scaled(0.8))
        ax.set(xlabel=f"σ, {samplers[0].upper()}", ylabel=f"σ, {samplers[1].upper()}")
        titles.append(f"point by point\n{setting}")
        values = {_LARGEST_Z: largest_z(fits[0], fits[1], probes_for(dataset)), _DISTANCE: relative_distance(*maps)}
        result.metrics += rows(values, model=model, setting=setting, converged=all(map(is_converged, fits)))
    set_titles(axes, titles)
    shared_legend(figure)
    caption = "Two samplers on the same posteriors."
    panels = {ax: {"setting": setting} for ax, setting in zip(axes[2::3], likelihoods, strict=True)}
    result.figures[name] = Picture(figure, caption, panels)
    return result
