"""Rejection samples from where a posterior is certain, and how far they are from the data."""

from typing import Any

from matplotlib.axes import Axes
from torch import Tensor

from pipeline.analysis.mmd import mmd_error, mmd_test
from pipeline.analysis.quantities import MMD, P_VALUE
from pipeline.analysis.sampling import describe_energy, rejection_sample
from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.plots.fields import draw_field
from pipeline.plots.grid import dots, mark_unconverged, panel_grid, scaled, set_titles, shared_legend
from pipeline.plots.map_panels import map_bounds, map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import CONVERGENCE, convergence_rows, is_converged, labelled, mean_row
from pipeline.support.errors import MismatchError

_SHARE_INSIDE = Quantity("share_inside", "share within the support")
_ACCEPTANCE = Quantity("acceptance_rate")


def _draw_points(ax: Axes, x_train: Tensor, samples: Tensor) -> None:
    ax.scatter(
        x_train[:, 0], x_train[:, 1], s=dots(7), marker="^", color="#ff9d5c", linewidths=0, label="training point"
    )
    ax.scatter(
        samples[:, 0],
        samples[:, 1],
        s=dots(7),
        color="black",
        edgecolors="white",
        linewidths=scaled(0.5),
        label="sample",
    )


def certain_regions(
    context: Context, settings: dict[str, dict[str, Any]], count: int, grid: int, name: str
) -> StageResult:
    """Each of `settings` gives an energy and a temperature, and gets a row of panels."""
    dataset = context.dataset()
    if dataset.dimension != 2 or dataset.contains is None:
        raise MismatchError("this stage needs a two-dimensional dataset whose support is known; use dataset=rings")
    context.check_models()
    bounds = map_bounds(dataset)
    points = map_grid(dataset, grid)
    columns = len(context.models)
    figure, axes = panel_grid([columns] * len(settings))
    caption = "Samples within the data's support, the acceptance rate, and the reverse test against held-out points."
    table = Table(caption, [_SHARE_INSIDE, _ACCEPTANCE, MMD, P_VALUE], ("setting", "model"))
    result = StageResult(tables={name: table, "convergence": CONVERGENCE})
    titles = [""] * len(axes)
    panels = {}
    for column, (model, prior) in enumerate(context.models.items()):
        posterior = context.fit(prior, dataset)
        std = context.sketch(posterior, points).std
        metrics = convergence_rows(posterior)
        for row, (setting, options) in enumerate(settings.items()):
            seed = context.cache.seed(model, options)
            samples = rejection_sample(posterior, [bounds] * 2, count, seed=seed, **options)
            inside = dataset.contains(samples.x).double()
            test = mmd_test(samples.x, dataset.x_test, seed=seed)
            of_setting = [
                mean_row(_SHARE_INSIDE, inside),
                _ACCEPTANCE.of(samples.acceptance),
                MMD.of(test.mmd, error=mmd_error(samples.x, dataset.x_test)),
                P_VALUE.of(test.p_value),
            ]
            metrics += labelled(of_setting, setting=setting, converged=is_converged(posterior))
            result.arrays[f"{model}_{setting}_samples"] = samples.x

            place = row * columns + column
            ax = axes[place]
            panels[ax] = {"model": model, "setting": setting}
            titles[place] = f"{prior.label}: {inside.mean():.0%}\n{describe_energy(**options)}"
            draw_field(ax, std, bounds * 2, r"$\sigma(f_*)$", vmin=0)
            _draw_points(ax, dataset.x_train, samples.x)
            if not is_converged(posterior):
                mark_unconverged(ax)
        result.metrics += labelled(metrics, model=model, inference=context.inference)
    set_titles(axes, titles)
    shared_legend(figure)
    words = {setting: describe_energy(**options) for setting, options in settings.items()}
    result.labels["setting"] = {setting: f"{setting}: {text}" for setting, text in words.items()}
    caption = "Rejection samples of exp(−E/T) over each posterior's σ, with their share within the data's support. "
    caption += f"The rows' settings: {', '.join(settings)}."
    result.figures[name] = Picture(figure, caption, panels)
    return result
