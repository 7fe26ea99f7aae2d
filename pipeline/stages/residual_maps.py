"""An exact or sampled posterior's σ, without and with RGPR on the input."""

from pipeline.core.types import Picture, StageResult, Table
from pipeline.inference.trained.rgpr import rgpr
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend
from pipeline.plots.map_panels import draw_panel, map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import Predictions, evaluate, is_converged, labelled


def residual_maps(context: Context, residual_variance: float, grid: int, name: str) -> StageResult:
    (model, network), dataset = context.only_model(), context.dataset()
    points, base = map_grid(dataset, grid), context.fit(network, dataset)
    extended = rgpr(base, dataset.x_train, variances=residual_variance)
    figure, axes = panel_grid([2])
    result = StageResult(
        tables={name: Table("AUROC. The setting names the score.", ["auroc"], ("inference", "setting"))}
    )
    plain = context.sketch(base, points)
    has_layers = len(extended.layers) > 1
    maps = plain, extended.predict(points) if has_layers else extended.widened(plain, points)
    for ax, suffix, posterior, drawn in zip(axes, ("", "_rgpr"), (base, extended), maps, strict=True):
        draw_panel(ax, dataset, points, drawn, "std")
        if not is_converged(base):
            mark_unconverged(ax)
        found = evaluate(Predictions.of(context, posterior, dataset), posterior, dataset)
        result.metrics += labelled(found, model=model, inference=context.inference + suffix, setting="variance")
    title = context.title(network)
    set_titles(axes, [title, f"{title} + RGPR"])
    shared_legend(figure)
    panels = {ax: {"inference": context.inference + suffix} for ax, suffix in zip(axes, ("", "_rgpr"), strict=True)}
    caption = "The posterior's standard deviation, without and with RGPR on the input."
    result.figures[name] = Picture(figure, caption, panels)
    return result
