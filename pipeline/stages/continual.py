"""Tasks learned in turn by replay, against joint training and no replay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from matplotlib.axes import Axes
from torch import Tensor

from pipeline.analysis.quantities import TEST_MSE
from pipeline.analysis.replay import ReplayStep, replay
from pipeline.analysis.sampling import describe_energy
from pipeline.core.types import Dataset, Metric, Picture, Predictive, Quantity, StageResult, Table
from pipeline.inference.posterior import Posterior
from pipeline.plots.fields import draw_bands, draw_regression_data
from pipeline.plots.grid import ORANGE, dots, mark_unconverged, panel_grid, scaled, set_titles, shared_legend
from pipeline.plots.map_panels import map_grid
from pipeline.plots.undrawn import are_drawn
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import CONVERGENCE, convergence_rows, is_converged, labelled, mean_row
from pipeline.support.errors import MismatchError

_FIRST_TASK_MSE = Quantity("first_task_mse", "first task's MSE")
# At this temperature, every proposal is accepted.
_UNIFORM = {"energy": "std", "temperature": 1e12}
# Each with the setting that it is measured from.
_DISTANCES = {
    Quantity("distance_from_joint", "distance from joint training"): "joint",
    Quantity("distance_from_no_replay"): "no replay",
}


@dataclass(frozen=True)
class _Panel:
    """It shows the last of its `posteriors`, and the training points that are `seen`. Without a setting, no numbers."""

    setting: str
    title: str
    posteriors: list[Posterior]
    seen: Tensor
    replayed: ReplayStep | None = None

    @property
    def converged(self) -> bool:
        return all(map(is_converged, self.posteriors))


def _task_of(x: Tensor, cuts: Sequence[float]) -> Tensor:
    return torch.bucketize(x[:, 0].contiguous(), x.new_tensor(sorted(cuts)))


def _draw_replayed(ax: Axes, step: ReplayStep) -> None:
    points = step.x_replayed[:, 0].numpy(), step.y_replayed.numpy()
    ax.scatter(
        *points,
        color=ORANGE,
        marker="D",
        s=dots(16),
        edgecolors="black",
        linewidths=scaled(0.4),
        zorder=4,
        label="replayed point",
    )


def _distance(quantity: Quantity, first: Predictive, second: Predictive) -> Metric:
    """The mean over inputs of √((m − m′)² + (σ − σ′)²), which is the Wasserstein distance of two normals."""
    return mean_row(quantity, torch.hypot(first.mean - second.mean, first.std - second.std), is_detail=True)


def _errors(predicted: Predictive, dataset: Dataset, cuts: Sequence[float]) -> list[Metric]:
    truth = dataset.function(dataset.x_test) if dataset.function else dataset.y_test
    errors = (predicted.mean - truth).square()
    return [mean_row(_FIRST_TASK_MSE, errors[_task_of(dataset.x_test, cuts) == 0]), mean_row(TEST_MSE, errors)]


def _panels(
    fit: Callable[[Tensor, Tensor], Posterior],
    dataset: Dataset,
    membership: Tensor,
    runs: dict[str, list[ReplayStep]],
    settings: dict[str, dict[str, Any]],
) -> list[_Panel]:
    """Of one inference method, whose `runs` are its replays under each of the settings."""
    is_last = membership == membership.max()
    first_run = next(iter(runs.values()))
    joint = fit(dataset.x_train, dataset.y_train)
    forgetful = fit(dataset.x_train[is_last], dataset.y_train[is_last])
    panels = [
        _Panel("joint", "all tasks at once", [joint], membership >= 0),
        _Panel("", "the first task, and what it replays", [first_run[0].posterior], membership == 0, first_run[1]),
        _Panel("no replay", "the last task, without replay", [forgetful], is_last),
    ]
    for setting, steps in runs.items():
        is_control = settings[setting] is _UNIFORM
        title = (
            "control: replay at uniform inputs" if is_control else f"replay with {describe_energy(**settings[setting])}"
        )
        panels.append(_Panel(f"replay, {setting}", title, [step.posterior for step in steps], is_last, steps[-1]))
    return panels


def _draw(ax: Axes, context: Context, panel: _Panel, dataset: Dataset, points: Tensor, cuts: Sequence[float]) -> None:
    if are_drawn():
        draw_bands(ax, points, context.sketch(panel.posteriors[-1], points))
    draw_regression_data(ax, points, dataset, panel.seen)
    for cut in cuts:
        ax.axvline(cut, color="black", linewidth=scaled(1), label="task boundary")
    if panel.replayed is not None:
        _draw_replayed(ax, panel.replayed)
    if not panel.converged:
        mark_unconverged(ax)


def _measured(context: Context, panels: list[_Panel], dataset: Dataset, cuts: Sequence[float]) -> list[Metric]:
    panels = [panel for panel in panels if panel.setting]
    predicted = {panel.setting: context.predict(panel.posteriors[-1], dataset.x_test) for panel in panels}
    metrics = []
    for panel in panels:
        of_panel = _errors(predicted[panel.setting], dataset, cuts)
        if panel.replayed is not None:
            for quantity, other in _DISTANCES.items():
                of_panel.append(_distance(quantity, predicted[panel.setting], predicted[other]))
        of_panel = labelled(of_panel, converged=panel.converged) + convergence_rows(panel.posteriors[-1])
        metrics += labelled(of_panel, setting=panel.setting)
    return metrics


def continual(
    context: Context,
    cuts: Sequence[float],
    proposals: Sequence[float],
    per_task: int,
    settings: dict[str, dict[str, Any]],
    grid: int,
    name: str,
    control: bool = False,
) -> StageResult:
    """`cuts` divide the inputs into tasks, learned from left to right. Each inference method gets a column.

    The `control` replays inputs that ignore the uncertainty.
    """
    if control:
        settings = settings | {"uniform": _UNIFORM}
    model, prior = context.only_model()
    dataset = context.dataset()
    membership = _task_of(dataset.x_train, cuts)
    task_count = len(cuts) + 1
    if dataset.dimension != 1 or not cuts or len(membership.unique()) != task_count:
        raise MismatchError(
            "replay needs a one-dimensional dataset, and cuts that leave training points in every task; "
            "use dataset=regression_1d"
        )
    for inference in context.inferences:
        context.check(prior, inference)
    tasks = [(dataset.x_train[membership == task], dataset.y_train[membership == task]) for task in range(task_count)]
    points = map_grid(dataset, grid)
    columns = len(context.inferences)
    figure, axes = panel_grid([columns] * (3 + len(settings)), (5.2, 2.5))
    about = "After the last task: the squared error, and the distance from two other posteriors in mean and σ."
    table = Table(about, [_FIRST_TASK_MSE, TEST_MSE, *_DISTANCES], ("inference", "setting"))
    result = StageResult(tables={name: table, "convergence": CONVERGENCE})
    titles = [""] * len(axes)
    shown = {}

    def fit_with(inference: str, x: Tensor, y: Tensor) -> Posterior:
        return context.fit(prior, replace(dataset, x_train=x, y_train=y), inference)

    for column, inference in enumerate(context.inferences):
        fit = partial(fit_with, inference)
        seed = context.cache.seed(name, inference)
        runs = {
            setting: replay(fit, tasks, [proposals], per_task=per_task, seed=seed, **options)
            for setting, options in settings.items()
        }
        panels = _panels(fit, dataset, membership, runs, settings)
        result.metrics += labelled(_measured(context, panels, dataset, cuts), model=model, inference=inference)
        method = context.title(prior, inference).replace("\n", ", ")
        for row, panel in enumerate(panels):
            place = row * columns + column
            _draw(axes[place], context, panel, dataset, points, cuts)
            titles[place] = f"{method}\n{panel.title}"
            if panel.setting:
                shown[axes[place]] = {"inference": inference, "setting": panel.setting}
    for ax in axes[1:]:
        ax.sharey(axes[0])
    axes[0].autoscale(axis="y")
    set_titles(axes, titles)
    shared_legend(figure, 3)
    caption = "Continual learning by replay. A finite network keeps only its weight draws."
    result.figures[name] = Picture(figure, caption, shown)
    return result
