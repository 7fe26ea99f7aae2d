"""Priors on SplitMNIST and on all ten digits: accuracy, evidence and the PAC-Bayes bound beside OOD detection."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pipeline.core.types import Dataset, Metric, Picture, Predictive, StageResult, Table
from pipeline.datasets.split_mnist import TASKS
from pipeline.datasets.targets import regression_outputs
from pipeline.inference.gp.exact import over_prior
from pipeline.models.model import Model
from pipeline.plots.grid import PALETTE, marker, panel_grid, set_titles, shared_legend
from pipeline.stages.common.bounds import Bounds
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import detection_rows, labelled, mean_row, summarise
from pipeline.support.display import set_name
from pipeline.support.errors import MismatchError
from pipeline.support.progress import progress

_ROWS_AT_ONCE = 500
_PAIRS, _ALL = "two digits", "ten digits"
_SCORES = {"auroc": "posterior variance", "relative_auroc": "posterior over prior variance"}


def _predicted(posterior: Any, x: Tensor) -> tuple[Predictive, Predictive]:
    """Under both scores, while a kernel may still hold these images' features."""
    return (found := posterior.predict(x)), over_prior(found, posterior.kernel, x)


def _measured(context: Context, model: Model, dataset: Dataset, bounds: Bounds) -> list[Metric]:
    """Classes are regressed as ±1, with an output for each of more than two."""
    classes, y = dataset.y_train.unique(return_inverse=True)
    outputs = regression_outputs(y, len(y))
    posterior = context.method().fit(model, dataset.x_train, outputs, context.likelihood, 0, None)
    sets = {"": dataset.x_test} | dataset.ood
    found = {name: [_predicted(posterior, rows) for rows in x.split(_ROWS_AT_ONCE)] for name, x in sets.items()}
    mean = torch.cat([own[0].mean for own in found[""]])
    guess = classes[(mean > 0).long() if mean.ndim == 1 else mean.argmax(1)]
    metrics = [mean_row("test_accuracy", guess == dataset.y_test)]
    metrics += [row for row in bounds.rows(context, posterior, dataset) if row.metric in ("bound", "log_evidence")]
    for place, metric in enumerate(_SCORES):
        scores = {name: torch.cat([own[place].score for own in parts]) for name, parts in found.items()}
        metrics += [
            replace(row, metric=metric) for row in detection_rows(scores.pop(""), scores) if row.metric == "auroc"
        ]
    return metrics


def _gains(name: str, own: list[Metric], other: list[Metric]) -> list[Metric]:
    """Differences within a task, which vary far less than the tasks do."""
    return [replace(a, metric=name, value=a.value - b.value, error=math.nan) for a, b in zip(own, other, strict=True)]


def _figure(context: Context, metrics: list[Metric]) -> Picture:
    cases = list(dict.fromkeys((row.setting, row.ood_set) for row in metrics if row.ood_set))
    figure, axes = panel_grid([len(cases)], (4.2, 2.9))
    places = dict(zip(context.models, range(len(context.models)), strict=True))
    for ax, case in zip(axes, cases, strict=True):
        for index, (metric, label) in enumerate(_SCORES.items()):
            own = [row for row in metrics if (row.setting, row.ood_set, row.metric) == (*case, metric)]
            values, errors = (torch.tensor([getattr(row, name) for row in own]) for name in ("value", "error"))
            heights = [places[row.model] + 0.24 * (index - 0.5) for row in own]
            ax.errorbar(values, heights, xerr=errors.nan_to_num(), fmt=marker(index), color=PALETTE[index], label=label)
        ax.set(xlabel="AUROC", ylabel="prior", ylim=(len(places) - 0.5, -0.5))
        ax.set_yticks(list(places.values()), list(places))
        ax.grid(alpha=0.25)
    set_titles(axes, [f"{setting} against {set_name(ood_set)}" for setting, ood_set in cases])
    shared_legend(figure)
    panels = {ax: {"setting": setting, "ood_set": name} for ax, (setting, name) in zip(axes, cases, strict=True)}
    return Picture(figure, "AUROC under each prior and score, with its standard error. Note the scales.", panels)


def digit_priors(context: Context, delta: float, beta: float) -> StageResult:
    """The dataset takes a `task` of SplitMNIST, or None for all digits."""
    if not context.is_exact():
        raise MismatchError("this stage compares exact posteriors; use inference=exact")
    context.check_models()
    bounds, metrics = Bounds(delta, beta, 1), []
    for task in progress([*TASKS, None], "tasks"):
        dataset, first = context.dataset(task=task), None
        for name, model in context.models.items():
            found = _measured(context, model, dataset, bounds)
            plain, relative = ([row for row in found if row.metric == metric] for metric in _SCORES)
            found += _gains("gain_over_first", plain, first := first or plain) + _gains(
                "relative_gain", relative, plain
            )
            metrics += labelled(found, model=name, setting=_ALL if task is None else _PAIRS)
    metrics = [replace(row, is_detail=row.metric not in _SCORES) for row in summarise(metrics)]
    columns = ["test_accuracy", *_SCORES, "log_evidence", "bound"]
    caption = f"Two digits: mean ± sd over the five tasks. Relative AUROC is of the {_SCORES['relative_auroc']}. "
    tables = {
        "split_mnist": Table(caption + bounds.caption(), columns, ("model",), setting=_PAIRS),
        "ten_digits": Table(f"All ten digits. {bounds.caption()}", columns, ("model",), setting=_ALL),
        "gains": Table(
            "Two digits: differences within a task, as mean ± sd.",
            ["gain_over_first", "relative_gain"],
            ("model",),
            setting=_PAIRS,
        ),
    }
    return StageResult(metrics, tables, {"image_priors": _figure(context, metrics)})
