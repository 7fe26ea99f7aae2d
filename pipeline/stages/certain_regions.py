"""Rejection samples from where a posterior is certain, and how far they are from the data."""

from typing import Any

from pipeline.analysis.mmd import mmd_error, mmd_test
from pipeline.analysis.sampling import describe_energy, rejection_sample
from pipeline.core.types import Metric, Picture, StageResult, Table
from pipeline.plots.fields import draw_field
from pipeline.plots.grid import dots, mark_unconverged, panel_grid, scaled, set_titles, shared_legend
from pipeline.plots.map_panels import map_bounds, map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import CONVERGENCE, convergence_rows, is_converged, labelled, mean_row
from pipeline.support.errors import MismatchError


def certain_regions(
    context: Context, settings: dict[str, dict[str, Any]], count: int, grid: int, name: str
) -> StageResult:
    """Each of `settings` gives an energy and a temperature, and gets a row of panels."""
    dataset = context.dataset()
    if dataset.dimension != 2 or dataset.contains is None:
        raise MismatchError("this stage needs a two-dimensional dataset whose support is known; use dataset=rings")
    context.check_models()
    bounds, points, columns = map_bounds(dataset), map_grid(dataset, grid), len(context.models)
    figure, axes = panel_grid([columns] * len(settings))
    caption = "Samples within the data's support, the acceptance rate, and the reverse test against held-out points."
    table = Table(caption, ["share_inside", "acceptance_rate", "mmd", "p_value"], ("setting", "model"))
    result, titles = StageResult(tables={name: table, "convergence": CONVERGENCE}), [""] * len(axes)
    panels = {}
    for column, (model, given) in enumerate(context.models.items()):
        posterior = context.fit(given, dataset)
        std, found = context.sketch(posterior, points).std, convergence_rows(posterior)
        for row, (setting, options) in enumerate(settings.items()):
            seed, ax = context.cache.seed(model, options), axes[row * columns + column]
            samples = rejection_sample(posterior, [bounds] * 2, count, seed=seed, **options)
            inside = dataset.contains(samples.x).double()
            test = mmd_test(samples.x, dataset.x_test, seed=seed)
            own = [mean_row("share_inside", inside), Metric("acceptance_rate", samples.acceptance)]
            own += [
                Metric("mmd", test.mmd, error=mmd_error(samples.x, dataset.x_test)),
                Metric("p_value", test.p_value),
            ]
            found += labelled(own, setting=setting, converged=is_converged(posterior))
            panels[ax] = {"model": model, "setting": setting}
            result.arrays[f"{model}_{setting}_samples"] = samples.x
            draw_field(ax, std, bounds * 2, r"$\sigma(f_*)$", vmin=0)
            data, drawn = dataset.x_train.T, samples.x.T
            ax.scatter(data[0], data[1], s=dots(7), marker="^", color="#ff9d5c", linewidths=0, label="training point")
            ax.scatter(
                drawn[0], drawn[1], s=dots(7), color="black", edgecolors="white", linewidths=scaled(0.5), label="sample"
            )
            titles[row * columns + column] = f"{given.label}: {inside.mean():.0%}\n{describe_energy(**options)}"
            if not is_converged(posterior):
                mark_unconverged(ax)
        result.metrics += labelled(found, model=model, inference=context.inference)
    set_titles(axes, titles)
    shared_legend(figure)
    words = {setting: describe_energy(**options) for setting, options in settings.items()}
    result.labels["setting"] = {setting: f"{setting}: {text}" for setting, text in words.items()}
    caption = "Rejection samples of exp(−E/T) over each posterior's σ, with their share within the data's support. "
    caption += f"The rows' settings: {', '.join(settings)}."
    result.figures[name] = Picture(figure, caption, panels)
    return result
