"""Priors on SplitMNIST and on all ten digits: accuracy, evidence and the PAC-Bayes bound beside OOD detection."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.core.types import Dataset, Metric, Picture, Predictive, StageResult, Table
from pipeline.datasets.split_mnist import TASKS
from pipeline.inference.gp.exact import exact_gp, over_prior
from pipeline.inference.gp.hyperparameters import by_evidence
from pipeline.inputs.tables.targets import regression_outputs
from pipeline.models.likelihoods import Gaussian
from pipeline.models.model import Model
from pipeline.plots.grid import PALETTE, marker, panel_grid, plain, set_titles, shared_legend, wrapped
from pipeline.stages.common.bounds import LOSS_OF_ZERO, Bounds
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import detection_rows, labelled, mean_row, summarise
from pipeline.support.display import set_name
from pipeline.support.errors import MismatchError, require_count
from pipeline.support.progress import progress

_ROWS_AT_ONCE = 500
_PAIRS, _ALL = "two digits", "ten digits"
_SCORES = {"auroc": "posterior variance", "relative_auroc": "posterior over prior variance"}
_NEIGHBOUR = "cosine_neighbour"
_TUNED = ("lengthscale", "weight_variance", "bias_variance")
_GAINS = ["gain_over_first", "relative_gain", "gain_over_control", "relative_gain_over_control"]
_GAINS += ["gain_over_neighbour", "relative_gain_over_neighbour"]


def _of_one_length(dataset: Dataset) -> Dataset:
    """That of the mean training image, so that a configured length scale keeps its meaning."""
    length = dataset.x_train.norm(dim=1).mean()
    train, test, *ood = (length * normalize(x) for x in (dataset.x_train, dataset.x_test, *dataset.ood.values()))
    return replace(dataset, x_train=train, x_test=test, ood=dict(zip(dataset.ood, ood, strict=True)))


def _aurocs(metric: str, scores: dict[str, Tensor]) -> list[Metric]:
    """The held-out images' scores have no name."""
    return [replace(row, metric=metric) for row in detection_rows(scores.pop(""), scores) if row.metric == "auroc"]


def _neighbour_rows(dataset: Dataset) -> list[Metric]:
    known = normalize(dataset.x_train)
    nearest = {name: (normalize(x) @ known.T).max(1) for name, x in ({"": dataset.x_test} | dataset.ood).items()}
    accuracy = mean_row("test_accuracy", dataset.y_train[nearest[""].indices] == dataset.y_test)
    return [accuracy, *_aurocs("auroc", {name: -own.values for name, own in nearest.items()})]


def _fit(context: Context, model: Model, x: Tensor, outputs: Tensor, evidence_rows: int | None) -> Any:
    if evidence_rows is None:
        return context.method().fit(model, x, outputs, context.likelihood, 0, None)
    kernel, noise, fitted = by_evidence(model, x, outputs, evidence_rows)
    return replace(exact_gp(kernel, x, outputs, Gaussian(noise)), fitted=fitted)


def _predicted(posterior: Any, x: Tensor) -> tuple[Predictive, Predictive]:
    """Under both scores, while a kernel may still hold these images' features."""
    return (found := posterior.predict(x)), over_prior(found, posterior.kernel, x)


def _measured(
    context: Context, model: Model, dataset: Dataset, bounds: Bounds, evidence_rows: int | None
) -> list[Metric]:
    """Classes are regressed as ±1, with an output for each of more than two."""
    classes, y = dataset.y_train.unique(return_inverse=True)
    posterior = _fit(context, model, dataset.x_train, regression_outputs(y, len(y)), evidence_rows)
    sets = {"": dataset.x_test} | dataset.ood
    found = {name: [_predicted(posterior, rows) for rows in x.split(_ROWS_AT_ONCE)] for name, x in sets.items()}
    mean = torch.cat([own[0].mean for own in found[""]])
    guess = classes[(mean > 0).long() if mean.ndim == 1 else mean.argmax(1)]
    metrics = [mean_row("test_accuracy", guess == dataset.y_test)]
    metrics += [row for row in bounds.rows(context, posterior, dataset) if row.metric in ("bound", "log_evidence")]
    metrics += [Metric("bound_over_zero", row.value / LOSS_OF_ZERO) for row in metrics if row.metric == "bound"]
    for place, metric in enumerate(_SCORES):
        metrics += _aurocs(
            metric, {name: torch.cat([own[place].score for own in parts]) for name, parts in found.items()}
        )
    return metrics


def _gains(name: str, own: list[Metric], other: list[Metric], metric: str = "auroc") -> list[Metric]:
    """Differences from another's AUROC within a task, which vary far less than the tasks do."""
    theirs = {row.ood_set: row.value for row in other if row.metric == "auroc"}
    return [
        replace(row, metric=name, value=row.value - theirs[row.ood_set], error=math.nan)
        for row in own
        if row.metric == metric
    ]


def _with_gains(found: dict[str, list[Metric]], control: str | None) -> list[Metric]:
    first, metrics = next(iter(found.values())), []
    rivals = {"control": found[control]} if control else {}
    for name, own in found.items():
        gains = _gains("gain_over_first", own, first) + _gains("relative_gain", own, own, "relative_auroc")
        for rival, theirs in (rivals | {"neighbour": found[_NEIGHBOUR]}).items():
            gains += _gains(f"gain_over_{rival}", own, theirs)
            gains += _gains(f"relative_gain_over_{rival}", own, theirs, "relative_auroc")
        metrics += labelled(own + gains, model=name)
    return metrics


def _figure(labels: dict[str, str], metrics: list[Metric]) -> Picture:
    cases = list(dict.fromkeys((row.setting, row.ood_set) for row in metrics if row.ood_set))
    figure, axes = panel_grid(wrapped(len(cases), 2), (5.2, 3.4))
    places = {name: place for place, name in enumerate(labels)}
    for ax, case in zip(axes, cases, strict=True):
        for index, (metric, label) in enumerate(_SCORES.items()):
            own = [row for row in metrics if (row.setting, row.ood_set, row.metric) == (*case, metric)]
            values, errors = (torch.tensor([getattr(row, name) for row in own]) for name in ("value", "error"))
            heights = [places[row.model] + 0.24 * (index - 0.5) for row in own]
            ax.errorbar(values, heights, xerr=errors.nan_to_num(), fmt=marker(index), color=PALETTE[index], label=label)
        ax.set(xlabel="AUROC", ylim=(len(places) - 0.5, -0.5))
        ax.set_yticks(list(places.values()), list(map(plain, labels.values())))
        ax.tick_params(labelleft=ax.get_subplotspec().is_first_col())  # type: ignore[union-attr]
        ax.grid(alpha=0.25)
    set_titles(axes, [f"{setting} against {set_name(ood_set)}" for setting, ood_set in cases])
    shared_legend(figure)
    panels = {ax: {"setting": setting, "ood_set": name} for ax, (setting, name) in zip(axes, cases, strict=True)}
    return Picture(figure, "AUROC under each prior and score, with its standard error. Note the scales.", panels)


def digit_priors(
    context: Context,
    delta: float,
    beta: float,
    one_length: Sequence[str] = (),
    evidence_rows: int | None = None,
    tasks: Sequence[int] = TASKS,
) -> StageResult:
    """The dataset takes a `task` of SplitMNIST, or None for all digits.

    The models named in `one_length` also run on images that are scaled to one length, and the first of those is the
    control. The evidence of `evidence_rows` training images tunes every prior, and the noise.
    """
    if not context.is_exact():
        raise MismatchError("this stage compares exact posteriors; use inference=exact")
    context.check_models()
    tuned = [f"models.{name}.{key}" for name in context.models for key in _TUNED]
    given = [key for key in context.given_keys if key in tuned or key.split(".")[0] in ("likelihood", "inference")]
    if evidence_rows is not None and given:
        context.note(f"No prior is tuned by the evidence, as that would overrule {', '.join(given)}.")
        evidence_rows = None
    labels = {name: model.label for name, model in context.models.items()}
    if evidence_rows is not None:
        require_count("evidence_rows", evidence_rows, 2)
        labels = {name: context.fitted_label(name) for name in labels}
    scaled = {f"{name}_one_length": name for name in one_length if name in context.models}
    labels |= {name: f"{labels[own]}, one length" for name, own in scaled.items()}
    labels[_NEIGHBOUR] = "nearest neighbour by cosine"

    bounds, metrics = Bounds(delta, beta, 1), []
    for task in progress([*tasks, None], "tasks"):
        levelled = _of_one_length(dataset := context.dataset(task=task))
        cases = {name: (model, dataset) for name, model in context.models.items()}
        cases |= {name: (context.model(own), levelled) for name, own in scaled.items()}
        found = {name: _measured(context, *case, bounds, evidence_rows) for name, case in cases.items()}
        found[_NEIGHBOUR] = _neighbour_rows(dataset)
        metrics += labelled(_with_gains(found, next(iter(scaled), None)), setting=_ALL if task is None else _PAIRS)
    # The spread over tasks stays in the standard error, so that the tables show the one over seeds.
    metrics = [replace(row, is_detail=row.metric not in _SCORES, spread=math.nan) for row in summarise(metrics)]

    columns = ["test_accuracy", *_SCORES, "log_evidence", "bound", "bound_over_zero"]
    about = f"Relative AUROC is of the {_SCORES['relative_auroc']}. {bounds.caption()}"
    if evidence_rows is None:
        about += " The pooled prior's default variance was chosen on MNIST, so its bound is no guarantee."
    control = f" The control is the {labels[next(iter(scaled))]}." if scaled else ""
    tables = {
        "split_mnist": Table(f"Two digits: means over the tasks. {about}", columns, ("model",), setting=_PAIRS),
        "ten_digits": Table(f"All ten digits. {about}", columns, ("model",), setting=_ALL),
        "gains": Table(f"Two digits: mean differences within a task.{control}", _GAINS, ("model",), setting=_PAIRS),
    }
    return StageResult(metrics, tables, {"image_priors": _figure(labels, metrics)}, labels={"model": labels})
