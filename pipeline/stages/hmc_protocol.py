"""Section F's HMC protocol against a sampler that has converged."""

from pipeline.analysis.quantities import ESS, R_HAT
from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.plots.fields import draw_field, draw_training_points
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend
from pipeline.plots.map_panels import map_bounds, map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import is_converged, relative_distance
from pipeline.support.errors import MismatchError

_DISTANCE = Quantity("distance_from_reference", "distance from the reference's σ map")


def hmc_protocol(context: Context, tested: str, grid: int, name: str) -> StageResult:
    """The run's inference is the reference. Whether the `tested` one converges is a result here, and no caveat."""
    dataset = context.dataset()
    samplers = {context.inference: "reference", tested: "Section F's protocol"}
    if dataset.dimension != 2 or len(samplers) != 2 or any(context.method(key).is_closed_form for key in samplers):
        raise MismatchError(
            "this stage compares two samplers on a two-dimensional dataset; use experiment=hmc_protocol"
        )
    points = map_grid(dataset, grid)
    figure, axes = panel_grid([2] * len(context.models))
    about = "The worst R-hat and ESS of f, and the relative distance of the σ maps."
    result = StageResult(tables={name: Table(about, [R_HAT, ESS, _DISTANCE])}, labels={"inference": samplers})
    titles = []
    panels = {}
    for row, (model, network) in enumerate(context.models.items()):
        fits = {sampler: context.fit(network, dataset, sampler) for sampler in samplers}
        maps = {sampler: context.sketch(posterior, points).std for sampler, posterior in fits.items()}
        top = max(float(std.max()) for std in maps.values())
        for ax, (sampler, posterior) in zip(axes[2 * row :], fits.items(), strict=False):
            draw_field(ax, maps[sampler], map_bounds(dataset) * 2, r"$\sigma(f_*)$", vmin=0, vmax=top)
            draw_training_points(ax, dataset)
            if not is_converged(posterior):
                mark_unconverged(ax)
            titles.append(f"{network.label}, {network.size_label}\n{samplers[sampler]}")
            panels[ax] = {"model": model, "inference": sampler}
            measures = posterior.diagnostics.measures
            result.metrics += [quantity.of(measures[quantity.name], **panels[ax]) for quantity in (R_HAT, ESS)]
        distance = relative_distance(maps[tested], maps[context.inference])
        converged = is_converged(fits[context.inference])
        result.metrics.append(_DISTANCE.of(distance, model=model, inference=tested, converged=converged))
    set_titles(axes, titles)
    shared_legend(figure)
    result.figures[name] = Picture(figure, "The posterior's σ by our adapted HMC, and by Section F's protocol.", panels)
    return result
