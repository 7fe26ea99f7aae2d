"""Tasks learned in turn by replay, against joint training and no replay."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from matplotlib.axes import Axes
from torch import Tensor

from pipeline.analysis.replay import ReplayStep, replay
from pipeline.analysis.sampling import describe_energy
from pipeline.core.types import Dataset, Metric, Picture, Predictive, StageResult, Table
from pipeline.inference.posterior import Posterior
from pipeline.plots.fields import draw_bands, draw_regression_data
from pipeline.plots.grid import ORANGE, dots, mark_unconverged, panel_grid, scaled, set_titles, shared_legend
from pipeline.plots.map_panels import map_grid
from pipeline.plots.undrawn import are_drawn
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import CONVERGENCE, convergence_rows, is_converged, labelled, mean_row
from pipeline.support.errors import MismatchError

_DISTANCES = {"distance_from_joint": "joint", "distance_from_no_replay": "no replay"}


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


def _distance(metric: str, first: Predictive, second: Predictive) -> Metric:
    """The mean over inputs of √((m − m′)² + (σ − σ′)²), which is the Wasserstein distance of two normals."""
    return mean_row(metric, torch.hypot(first.mean - second.mean, first.std - second.std), is_detail=True)


def _errors(predicted: Predictive, dataset: Dataset, cuts: Sequence[float]) -> list[Metric]:
    truth = dataset.function(dataset.x_test) if dataset.function else dataset.y_test
    errors = (predicted.mean - truth).square()
    return [mean_row("first_task_mse", errors[_task_of(dataset.x_test, cuts) == 0]), mean_row("test_mse", errors)]


def continual(
    context: Context,
    cuts: Sequence[float],
    proposals: Sequence[float],
    per_task: int,
    settings: dict[str, dict[str, Any]],
    grid: int,
    name: str,
) -> StageResult:
    """`cuts` divide the inputs into tasks, learned from left to right. Each inference method gets a column."""
    (model, given), dataset = context.only_model(), context.dataset()
    membership, last = _task_of(dataset.x_train, cuts), len(cuts)
    if dataset.dimension != 1 or not cuts or len(membership.unique()) != last + 1:
        raise MismatchError(
            "replay needs a one-dimensional dataset, and cuts that leave training points in every task; "
            "use dataset=regression_1d"
        )
    for inference in context.inferences:
        context.check(given, inference)
    tasks = [(dataset.x_train[membership == task], dataset.y_train[membership == task]) for task in range(last + 1)]
    points, columns = map_grid(dataset, grid), len(context.inferences)
    figure, axes = panel_grid([columns] * (3 + len(settings)), (5.2, 2.5))
    about = "After the last task: the squared error, and the distance from two other posteriors in mean and σ."
    table = Table(about, ["first_task_mse", "test_mse", *_DISTANCES], ("inference", "setting"))
    result, titles = StageResult(tables={name: table, "convergence": CONVERGENCE}), [""] * len(axes)

    shown = {}

    def fit_with(inference: str, x: Tensor, y: Tensor) -> Posterior:
        return context.fit(given, replace(dataset, x_train=x, y_train=y), inference)

    for column, inference in enumerate(context.inferences):
        fit, seed = partial(fit_with, inference), context.cache.seed(name, inference)
        runs = {
            setting: replay(fit, tasks, [proposals], per_task=per_task, seed=seed, **options)
            for setting, options in settings.items()
        }
        first = next(iter(runs.values()))
        # Each panel: its setting, its title, the posteriors it rests on, the tasks seen, and the points replayed.
        panels = [
            ("joint", "all tasks at once", [fit(dataset.x_train, dataset.y_train)], membership >= 0, None),
            ("", "the first task, and what it replays", [first[0].posterior], membership == 0, first[1]),
            ("no replay", "the last task, without replay", [fit(*tasks[last])], membership == last, None),
        ]
        for setting, steps in runs.items():
            title, chain = f"replay with {describe_energy(**settings[setting])}", [step.posterior for step in steps]
            panels.append((f"replay, {setting}", title, chain, membership == last, steps[-1]))
        predicted = {setting: context.predict(chain[-1], dataset.x_test) for setting, _, chain, *_ in panels if setting}
        for row, (setting, title, chain, seen, step) in enumerate(panels):
            ax, converged = axes[row * columns + column], all(map(is_converged, chain))
            if are_drawn():
                draw_bands(ax, points, context.sketch(chain[-1], points))
            draw_regression_data(ax, points, dataset, seen)
            for cut in cuts:
                ax.axvline(cut, color="black", linewidth=scaled(1), label="task boundary")
            if step is not None:
                _draw_replayed(ax, step)
            if not converged:
                mark_unconverged(ax)
            method = context.title(given, inference).replace("\n", ", ")
            titles[row * columns + column] = f"{method}\n{title}"
            if setting:
                shown[ax] = {"inference": inference, "setting": setting}
                found = _errors(predicted[setting], dataset, cuts)
                if step is not None:
                    found += [
                        _distance(metric, predicted[setting], predicted[own]) for metric, own in _DISTANCES.items()
                    ]
                found = labelled(found, converged=converged) + convergence_rows(chain[-1])
                result.metrics += labelled(found, model=model, inference=inference, setting=setting)
    for ax in axes[1:]:
        ax.sharey(axes[0])
    axes[0].autoscale(axis="y")
    set_titles(axes, titles)
    shared_legend(figure, 3)
    caption = "Continual learning by replay. A finite network keeps only its weight draws."
    result.figures[name] = Picture(figure, caption, shown)
    return result
