"""How a finite network's uncertainty approaches that of its kernel as the width grows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.inference.gp.exact import exact_gp
from pipeline.plots.grid import draw_line, panel_grid, ring_unconverged, shared_legend
from pipeline.plots.map_panels import map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import CONVERGENCE, convergence_rows, is_converged, labelled, relative_distance
from pipeline.support.errors import MismatchError

_DISTANCE = Quantity("distance")


def width_limit(context: Context, widths: Sequence[int], grid: int, name: str) -> StageResult:
    """The distance is ‖σ_finite − σ_kernel‖ / ‖σ_kernel‖ over the map's grid."""
    if context.method().works_on != "weights":
        raise MismatchError("finite widths need a sampled network; use model=relu inference=hmc")
    networks: dict[str, Any] = {key: model.network() for key, model in context.models.items()}
    dataset = context.dataset()
    points = map_grid(dataset, grid)
    figure, (ax,) = panel_grid([1], (5.6, 4.0))
    caption = "Relative distance between the σ maps of a finite network and of its kernel."
    result = StageResult(tables={name: Table(caption, [_DISTANCE]), "convergence": CONVERGENCE})
    for index, (model, network) in enumerate(networks.items()):
        limit = exact_gp(network, dataset.x_train, dataset.y_train, context.likelihood).predict(points).std
        distances = []
        for width in widths:
            posterior = context.fit(replace(network, width=width), dataset)
            distances.append(relative_distance(context.sketch(posterior, points).std, limit))
            metrics = [_DISTANCE.of(distances[-1], converged=is_converged(posterior)), *convergence_rows(posterior)]
            result.metrics += labelled(metrics, model=model, inference=context.inference, setting=f"width {width}")
            if not is_converged(posterior):
                ring_unconverged(ax, width, distances[-1])
        draw_line(ax, index, widths, distances, network.label)
    ax.set(xscale="log", yscale="log", xlabel="width", ylabel="relative distance of the σ map from its limit")
    ax.set_xticks(widths, map(str, widths))
    shared_legend(figure)
    result.figures[name] = Picture(figure, caption + " Monte Carlo error sets a floor under it.", {ax: {}})
    return result
