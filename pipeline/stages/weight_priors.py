"""Whether any prior over the weights, temperature or block gives a ReLU-like network the RBF kernel's detection."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from matplotlib.axes import Axes

from pipeline.analysis.quantities import AUROC, TEST_ACCURACY, TEST_MSE
from pipeline.core.types import Dataset, Metric, Picture, Quantity, StageResult, Table
from pipeline.datasets.gaps import GAP, GapSplit
from pipeline.inference.gp.exact import exact_gp
from pipeline.inference.posterior import Posterior
from pipeline.kernels.standard import rbf_kernel
from pipeline.models.likelihoods import Gaussian
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend, wrapped
from pipeline.plots.map_panels import draw_panel, map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    CONVERGENCE,
    Predictions,
    auroc_rows,
    convergence_rows,
    is_converged,
    labelled,
    quality_rows,
)
from pipeline.support.errors import require_choice
from pipeline.support.progress import progress

_OVER_RBF = Quantity("gain_over_rbf", "AUROC less the RBF kernel's")
_OVER_PLAIN = Quantity("gain_over_plain", "AUROC less the first network's")
_CONVERGED = Quantity("converged_share", "share of fits that converged")
_RBF = "rbf"
_NEIGHBOUR = "neighbour"
_RINGS = "rings"
_TABLE = "table"


class _Arm(NamedTuple):
    """One of the posteriors that are compared, and its `name` in the metrics' column model."""

    name: str
    model: str
    inference: str


class _Case(NamedTuple):
    """A data set, the name of its OOD set that is a `gap`, and the RBF kernel's posterior on it."""

    name: str
    context: Context
    dataset: Dataset
    gap: str
    reference: Posterior


def _arms(context: Context, chosen: Sequence[str] | None) -> list[_Arm]:
    """Each model under the run's method, and the first under each of the others too."""
    first = next(iter(context.models))
    arms = [_Arm(name, name, context.inference) for name in context.models]
    arms += [_Arm(name, first, name) for name in context.inferences if name != context.inference]
    for name in chosen or ():
        require_choice("arm", name, [arm.name for arm in arms])
    return [arm for arm in arms if chosen is None or arm.name in chosen]


def _label(context: Context, arm: _Arm) -> str:
    temperature = getattr(context.method(arm.inference), "options", {}).get("temperature", 1)
    return context.model(arm.model).label + ("" if temperature == 1 else f", T = {temperature:g}")


def _measured(case: _Case, posterior: Posterior) -> list[Metric]:
    """The AUROC in each OOD set, and the fit."""
    predictions = Predictions.of(case.context, posterior, case.dataset)
    scores = {name: predicted.score for name, predicted in predictions.outside.items()}
    quality = labelled(quality_rows(case.dataset, predictions.train, predictions.test), is_detail=True)
    return auroc_rows(predictions.test.score, scores) + quality


def _in_gap(case: _Case, metrics: list[Metric]) -> Metric:
    return next(row for row in metrics if row.measures(AUROC) and row.ood_set == case.gap)


def _neighbour_rows(dataset: Dataset) -> list[Metric]:
    distances = {name: torch.cdist(x, dataset.x_train).amin(1) for name, x in dataset.ood.items()}
    return auroc_rows(torch.cdist(dataset.x_test, dataset.x_train).amin(1), distances)


def _compared(case: _Case, arms: list[_Arm]) -> tuple[list[Metric], list[Posterior]]:
    """The first of the arms is the plain network."""
    context = case.context
    of_rbf = _measured(case, case.reference)
    metrics = labelled(of_rbf, model=_RBF) + labelled(_neighbour_rows(case.dataset), model=_NEIGHBOUR)
    rivals = {_OVER_RBF: _in_gap(case, of_rbf)}
    fits = []
    for arm in progress(arms, f"priors on the {case.name}"):
        posterior = context.fit(context.model(arm.model), case.dataset, arm.inference)
        fits.append(posterior)
        rows = labelled(_measured(case, posterior), converged=is_converged(posterior))
        auroc = _in_gap(case, rows)
        for gain, rival in rivals.items():
            converged = auroc.converged and rival.converged
            rows.append(gain.of(auroc.value - rival.value, converged=converged, is_detail=True))
        rivals.setdefault(_OVER_PLAIN, auroc)
        rows = labelled(rows, needs_convergence=True)
        rows += labelled([_CONVERGED.of(is_converged(posterior)), *convergence_rows(posterior)], is_detail=True)
        metrics += labelled(rows, model=arm.name)
    return labelled(metrics, setting=case.name), fits


def _maps(case: _Case, fits: dict[str, Posterior], labels: dict[str, str], grid: int) -> Picture:
    points = map_grid(case.dataset, grid)
    figure, axes = panel_grid(wrapped(len(fits), 4), (3.7, 3.3))
    panels: dict[Axes, dict[str, str]] = {}
    for ax, (name, posterior) in zip(axes, fits.items(), strict=True):
        draw_panel(ax, case.dataset, points, case.context.sketch(posterior, points), "std")
        panels[ax] = {"model": name, "setting": case.name}
        if not is_converged(posterior):
            mark_unconverged(ax)
    set_titles(axes, [labels[name] for name in fits])
    shared_legend(figure)
    return Picture(figure, "σ on the rings under each prior. Each panel has its own colour scale.", panels)


def weight_priors(
    context: Context,
    rings: Dataset,
    rings_noise: float,
    one_label: bool,
    grid: int,
    with_table: bool,
    arms: Sequence[str] | None,
) -> StageResult:
    """The run's data set is the table. `arms` names some models and further methods, or else all are taken.

    On the rings the RBF kernel is the first paper's. On the table, the evidence chooses its hyperparameters. With
    `one_label` for both rings, their gap holds no boundary between classes.
    """
    chosen = _arms(context, arms)
    for arm in chosen:
        context.check(context.model(arm.model), arm.inference)
    if one_label:
        rings = replace(rings, y_train=rings.y_train.abs(), y_test=rings.y_test.abs())
    on_rings = replace(context, likelihood=Gaussian(rings_noise))
    reference = exact_gp(rbf_kernel(), rings.x_train, rings.y_train, on_rings.likelihood)
    cases = [_Case(_RINGS, on_rings, rings, "between", reference)]
    labels = {"model": {_RBF: "RBF kernel, exact", _NEIGHBOUR: "nearest neighbour"}, "setting": {}}
    labels["model"] |= {arm.name: _label(context, arm) for arm in chosen}
    if with_table:
        split = context.load(GapSplit)
        reference = exact_gp(rbf_kernel(), split.x_train, split.y_train, context.likelihood, hyperparameters="fit")
        cases.append(_Case(_TABLE, context, split, GAP, reference))
        labels["setting"] = {_TABLE: split.name}

    result = StageResult(labels=labels)
    shown = [AUROC, _OVER_RBF, _OVER_PLAIN, TEST_ACCURACY, TEST_MSE, _CONVERGED]
    for case in cases:
        metrics, fits = _compared(case, chosen)
        result.metrics += metrics
        caption = f"Detection on the {case.name}, from converged fits alone. Differences are those in the gap."
        result.tables[f"priors_{case.name}"] = Table(caption, shown, ("model",), setting=case.name)
        if case.name == _RINGS:
            by_name = {_RBF: case.reference} | {arm.name: fit for arm, fit in zip(chosen, fits, strict=True)}
            result.figures["weight_priors"] = _maps(case, by_name, labels["model"], grid)
    result.tables["convergence"] = replace(CONVERGENCE, rows=("setting", "model"))
    return result
