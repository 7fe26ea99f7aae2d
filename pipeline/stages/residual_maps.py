"""An exact or sampled posterior's σ, without and with RGPR on the input."""

from pipeline.analysis.quantities import AUROC
from pipeline.core.types import Picture, StageResult, Table
from pipeline.inference.trained.rgpr import rgpr
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend
from pipeline.plots.map_panels import draw_panel, map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import Predictions, evaluate, is_converged, labelled


def residual_maps(context: Context, residual_variance: float, grid: int, name: str) -> StageResult:
    model, network = context.only_model()
    dataset = context.dataset()
    points = map_grid(dataset, grid)
    base = context.fit(network, dataset)
    extended = rgpr(base, dataset.x_train, variances=residual_variance)
    base_map = context.sketch(base, points)
    has_layers = len(extended.layers) > 1
    extended_map = extended.predict(points) if has_layers else extended.widened(base_map, points)

    with_rgpr = f"{context.inference}_rgpr"
    fits = {context.inference: (base, base_map), with_rgpr: (extended, extended_map)}
    result = StageResult(
        tables={name: Table("AUROC. The setting names the score.", [AUROC], ("inference", "setting"))},
        labels={"inference": {with_rgpr: f"{context.method().label} + RGPR"}},
    )
    figure, axes = panel_grid([2])
    for ax, (inference, (posterior, drawn)) in zip(axes, fits.items(), strict=True):
        draw_panel(ax, dataset, points, drawn, "std")
        if not is_converged(base):
            mark_unconverged(ax)
        metrics = evaluate(Predictions.of(context, posterior, dataset), posterior, dataset)
        result.metrics += labelled(metrics, model=model, inference=inference, setting="variance")
    title = context.title(network)
    set_titles(axes, [title, f"{title} + RGPR"])
    shared_legend(figure)
    panels = {ax: {"inference": inference} for ax, inference in zip(axes, fits, strict=True)}
    caption = "The posterior's standard deviation, without and with RGPR on the input."
    result.figures[name] = Picture(figure, caption, panels)
    return result
