"""Priors on SplitMNIST and on all ten digits: accuracy, evidence and the PAC-Bayes bound beside OOD detection."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.analysis.quantities import AUROC, BOUND, GAIN_OVER_FIRST, GAIN_OVER_NEIGHBOUR, LOG_EVIDENCE, TEST_ACCURACY
from pipeline.core.types import Dataset, Metric, Picture, Quantity, StageResult, Table
from pipeline.datasets.split_mnist import TASKS
from pipeline.inference.gp.exact import exact_gp, over_prior
from pipeline.inference.gp.hyperparameters import by_evidence
from pipeline.inputs.tables.targets import regression_outputs
from pipeline.models.likelihoods import Gaussian
from pipeline.models.model import Model
from pipeline.plots.grid import PALETTE, marker, panel_grid, plain, set_titles, shared_legend, wrapped
from pipeline.stages.common.bounds import LOSS_OF_ZERO, Bounds
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import auroc_rows, labelled, mean_row, summarise
from pipeline.stages.common.labels import HELD_OUT, set_label
from pipeline.support.errors import MismatchError, require_count
from pipeline.support.progress import progress

_ROWS_AT_ONCE = 500
_PAIRS, _ALL = "two digits", "ten digits"
_NEIGHBOUR = "cosine_neighbour"
_TUNED = ("lengthscale", "weight_variance", "bias_variance")

_RELATIVE_AUROC = Quantity("relative_auroc", "relative AUROC")
_SCORES = {AUROC: "posterior variance", _RELATIVE_AUROC: "posterior over prior variance"}
_BOUND_OVER_ZERO = Quantity("bound_over_zero", "bound over the loss of predicting zero")
_RELATIVE_GAIN = Quantity("relative_gain", "relative AUROC less AUROC")
_OVER_CONTROL = Quantity("gain_over_control", "AUROC less the control's")
_RELATIVE_OVER_CONTROL = Quantity("relative_gain_over_control", "relative AUROC less the control's AUROC")
_RELATIVE_OVER_NEIGHBOUR = Quantity("relative_gain_over_neighbour", "relative AUROC less the nearest neighbour's AUROC")
_GAINS = [
    GAIN_OVER_FIRST,
    _RELATIVE_GAIN,
    _OVER_CONTROL,
    _RELATIVE_OVER_CONTROL,
    GAIN_OVER_NEIGHBOUR,
    _RELATIVE_OVER_NEIGHBOUR,
]


def _of_one_length(dataset: Dataset) -> Dataset:
    """That of the mean training image, so that a configured length scale keeps its meaning."""
    length = dataset.x_train.norm(dim=1).mean()
    train, test, *ood = (length * normalize(x) for x in (dataset.x_train, dataset.x_test, *dataset.ood.values()))
    return replace(dataset, x_train=train, x_test=test, ood=dict(zip(dataset.ood, ood, strict=True)))


def _aurocs(quantity: Quantity, scores: dict[str, Tensor]) -> list[Metric]:
    """From the scores of the held-out images and of each OOD set."""
    outside = {name: values for name, values in scores.items() if name != HELD_OUT}
    return [row.as_quantity(quantity) for row in auroc_rows(scores[HELD_OUT], outside)]


def _neighbour_rows(dataset: Dataset) -> list[Metric]:
    known = normalize(dataset.x_train)
    sets = {HELD_OUT: dataset.x_test} | dataset.ood
    nearest = {name: (normalize(x) @ known.T).max(1) for name, x in sets.items()}
    accuracy = mean_row(TEST_ACCURACY, dataset.y_train[nearest[HELD_OUT].indices] == dataset.y_test)
    return [accuracy, *_aurocs(AUROC, {name: -cosines.values for name, cosines in nearest.items()})]


def _fit(context: Context, model: Model, x: Tensor, outputs: Tensor, evidence_rows: int | None) -> Any:
    if evidence_rows is None:
        return context.method().fit(model, x, outputs, context.likelihood, 0, None)
    kernel, noise, fitted = by_evidence(model, x, outputs, evidence_rows)
    return replace(exact_gp(kernel, x, outputs, Gaussian(noise)), fitted=fitted)


def _predicted(posterior: Any, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the score and the relative score. Both scores are taken while a kernel may hold a batch's features."""
    means, scores, relative_scores = [], [], []
    for batch in x.split(_ROWS_AT_ONCE):
        predicted = posterior.predict(batch)
        means.append(predicted.mean)
        scores.append(predicted.score)
        relative_scores.append(over_prior(predicted, posterior.kernel, batch).score)
    return torch.cat(means), torch.cat(scores), torch.cat(relative_scores)


def _measured(
    context: Context, model: Model, dataset: Dataset, bounds: Bounds, evidence_rows: int | None
) -> list[Metric]:
    """Classes are regressed as ±1, with an output for each of more than two."""
    classes, y = dataset.y_train.unique(return_inverse=True)
    posterior = _fit(context, model, dataset.x_train, regression_outputs(y, len(y)), evidence_rows)
    means, scores, relative_scores = {}, {}, {}
    for name, x in ({HELD_OUT: dataset.x_test} | dataset.ood).items():
        means[name], scores[name], relative_scores[name] = _predicted(posterior, x)
    mean = means[HELD_OUT]
    guess = classes[(mean > 0).long() if mean.ndim == 1 else mean.argmax(1)]
    terms = {row.quantity: row for row in bounds.rows(context, posterior, dataset)}
    return [
        mean_row(TEST_ACCURACY, guess == dataset.y_test),
        terms[BOUND],
        terms[LOG_EVIDENCE],
        _BOUND_OVER_ZERO.of(terms[BOUND].value / LOSS_OF_ZERO),
        *_aurocs(AUROC, scores),
        *_aurocs(_RELATIVE_AUROC, relative_scores),
    ]


def _gains(gain: Quantity, metrics: list[Metric], of: Quantity, rival: list[Metric]) -> list[Metric]:
    """Differences from a rival's AUROC within a task, which vary far less than the tasks do."""
    theirs = {row.ood_set: row.value for row in rival if row.measures(AUROC)}
    return [
        row.as_quantity(gain, value=row.value - theirs[row.ood_set], error=math.nan)
        for row in metrics
        if row.measures(of)
    ]


def _with_gains(by_model: dict[str, list[Metric]], control: str | None) -> list[Metric]:
    first = next(iter(by_model.values()))
    rows = []
    for name, metrics in by_model.items():
        gains = _gains(GAIN_OVER_FIRST, metrics, AUROC, first)
        gains += _gains(_RELATIVE_GAIN, metrics, _RELATIVE_AUROC, metrics)
        if control:
            gains += _gains(_OVER_CONTROL, metrics, AUROC, by_model[control])
            gains += _gains(_RELATIVE_OVER_CONTROL, metrics, _RELATIVE_AUROC, by_model[control])
        gains += _gains(GAIN_OVER_NEIGHBOUR, metrics, AUROC, by_model[_NEIGHBOUR])
        gains += _gains(_RELATIVE_OVER_NEIGHBOUR, metrics, _RELATIVE_AUROC, by_model[_NEIGHBOUR])
        rows += labelled(metrics + gains, model=name)
    return rows


def _figure(labels: dict[str, str], metrics: list[Metric]) -> Picture:
    cases = list(dict.fromkeys((row.setting, row.ood_set) for row in metrics if row.ood_set))
    figure, axes = panel_grid(wrapped(len(cases), 2), (5.2, 3.4))
    places = {name: place for place, name in enumerate(labels)}
    for ax, case in zip(axes, cases, strict=True):
        for index, (quantity, label) in enumerate(_SCORES.items()):
            shown = [row for row in metrics if (row.setting, row.ood_set) == case and row.measures(quantity)]
            values = torch.tensor([row.value for row in shown])
            errors = torch.tensor([row.error for row in shown])
            heights = [places[row.model] + 0.24 * (index - 0.5) for row in shown]
            ax.errorbar(values, heights, xerr=errors.nan_to_num(), fmt=marker(index), color=PALETTE[index], label=label)
        ax.set(xlabel="AUROC", ylim=(len(places) - 0.5, -0.5))
        ax.set_yticks(list(places.values()), list(map(plain, labels.values())))
        ax.tick_params(labelleft=ax.get_subplotspec().is_first_col())  # type: ignore[union-attr]
        ax.grid(alpha=0.25)
    set_titles(axes, [f"{setting} against {set_label(ood_set)}" for setting, ood_set in cases])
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
    labels |= {name: f"{labels[original]}, one length" for name, original in scaled.items()}
    labels[_NEIGHBOUR] = "nearest neighbour by cosine"
    control = next(iter(scaled), None)

    bounds = Bounds(delta, beta, 1)
    metrics = []
    for task in progress([*tasks, None], "tasks"):
        dataset = context.dataset(task=task)
        levelled = _of_one_length(dataset)
        cases = {name: (model, dataset) for name, model in context.models.items()}
        cases |= {name: (context.model(original), levelled) for name, original in scaled.items()}
        by_model = {name: _measured(context, *case, bounds, evidence_rows) for name, case in cases.items()}
        by_model[_NEIGHBOUR] = _neighbour_rows(dataset)
        metrics += labelled(_with_gains(by_model, control), setting=_ALL if task is None else _PAIRS)
    # The spread over tasks stays in the standard error, so that the tables show the one over seeds.
    metrics = [replace(row, is_detail=not row.measures(*_SCORES), spread=math.nan) for row in summarise(metrics)]

    columns = [TEST_ACCURACY, *_SCORES, LOG_EVIDENCE, BOUND, _BOUND_OVER_ZERO]
    about = f"Relative AUROC is of the {_SCORES[_RELATIVE_AUROC]}. {bounds.caption()}"
    if evidence_rows is None:
        about += " The pooled prior's default variance was chosen on MNIST, so its bound is no guarantee."
    about_gains = "Two digits: mean differences within a task."
    if control:
        about_gains += f" The control is the {labels[control]}."
    tables = {
        "split_mnist": Table(f"Two digits: means over the tasks. {about}", columns, ("model",), setting=_PAIRS),
        "ten_digits": Table(f"All ten digits. {about}", columns, ("model",), setting=_ALL),
        "gains": Table(about_gains, _GAINS, ("model",), setting=_PAIRS),
    }
    return StageResult(metrics, tables, {"image_priors": _figure(labels, metrics)}, labels={"model": labels})
