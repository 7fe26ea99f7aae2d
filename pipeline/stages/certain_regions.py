"""Rejection samples from where a posterior is certain, and how far they are from the data."""

from dataclasses import asdict
from typing import Any

from pipeline.analysis.mmd import mmd_test
from pipeline.analysis.sampling import describe_energy, rejection_sample
from pipeline.errors import InputError
from pipeline.plots.fields import draw_field
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import CONVERGENCE, convergence_rows, is_converged, labelled, rows
from pipeline.stages.common.map_panels import map_bounds, map_grid
from pipeline.types import Picture, StageResult, Table


def certain_regions(
    context: Context, settings: dict[str, dict[str, Any]], count: int, grid: int, name: str
) -> StageResult:
    """Each of `settings` gives an energy and a temperature, and gets a row of panels."""
    dataset = context.dataset()
    if dataset.dimension != 2 or dataset.contains is None:
        raise InputError("this stage needs a two-dimensional dataset whose support is known, such as rings or gmm")
    context.check_models()
    bounds, points, columns = map_bounds(dataset), map_grid(dataset, grid), len(context.models)
    figure, axes = panel_grid([columns] * len(settings))
    caption = "Samples within the data's support, the acceptance rate, and the reverse test against held-out points."
    table = Table(caption, ["share_inside", "acceptance_rate", "mmd", "p_value"], ("setting", "model"))
    result, titles = StageResult(tables={name: table, "convergence": CONVERGENCE}), [""] * len(axes)
    for column, (model, given) in enumerate(context.models.items()):
        posterior = context.fit(given, dataset)
        std, found = context.sketch(posterior, points).std, convergence_rows(posterior)
        for row, (setting, options) in enumerate(settings.items()):
            seed, ax = context.cache.seed(model, options), axes[row * columns + column]
            samples = rejection_sample(posterior, [bounds] * 2, count, seed=seed, **options)
            share = float(dataset.contains(samples.x).double().mean())
            values = {"share_inside": share, "acceptance_rate": samples.acceptance}
            values |= asdict(mmd_test(samples.x, dataset.x_test, seed=seed))
            found += rows(values, setting=setting, converged=is_converged(posterior))
            result.arrays[f"{model}_{setting}_samples"] = samples.x
            draw_field(ax, std, bounds * 2, r"$\sigma(f_*)$", vmin=0)
            data, drawn = dataset.x_train.T, samples.x.T
            ax.scatter(data[0], data[1], s=7, marker="^", color="#ff9d5c", linewidths=0, label="training point")
            ax.scatter(drawn[0], drawn[1], s=9, color="black", edgecolors="white", linewidths=0.5, label="sample")
            titles[row * columns + column] = f"{given.label}\n{describe_energy(**options)}: {share:.0%} inside"
            if not is_converged(posterior):
                mark_unconverged(ax)
        result.metrics += labelled(found, model=model, inference=context.inference)
    set_titles(axes, titles)
    shared_legend(figure)
    result.figures[name] = Picture(
        figure, f"Rejection samples of exp(−E/T) over each posterior's σ. The rows' settings: {', '.join(settings)}."
    )
    return result
