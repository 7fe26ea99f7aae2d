"""A trained classifier's confidence over the plane, without and with RGPR."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from pipeline.analysis.class_quality import classification_quality, doubt
from pipeline.analysis.far_confidence import confidence_curves, probit_probabilities
from pipeline.analysis.quantities import AUROC, CONFIDENCE, ECE, NLL, TEST_ACCURACY
from pipeline.core.tensors import one_thread
from pipeline.core.types import Dataset, Picture, StageResult, Table
from pipeline.detection.fitting import Training
from pipeline.detection.representations.network import Activations
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.rgpr import rgpr
from pipeline.inference.trained.training import Recipe, train, trained_network
from pipeline.plots.fields import draw_field, draw_training_points
from pipeline.plots.grid import panel_grid, set_titles, shared_legend
from pipeline.plots.map_panels import map_bounds, map_grid
from pipeline.stages.common.block_scorers import block_detectors
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import OOD_METRICS, detection_rows, labelled, named_rows
from pipeline.stages.common.method_labels import usual_labels
from pipeline.stages.common.precision_sweep import precision_sweep
from pipeline.stages.common.scale_curves import LABELS, limit_rows, scaling_result
from pipeline.support.errors import MismatchError

_FAR_SCALE = 2000


def _on_features(
    network: Activations, dataset: Dataset, y: Tensor, points: Tensor, model: str, seed: int
) -> StageResult:
    """Each map shows the share of held-out points that score lower, which puts all scorers on one scale."""
    scorers = block_detectors(Training(network, network.read(dataset.x_train), y, seed))
    held_out, grid = network.read(dataset.x_test), network.read(points)
    sets = {name: network.read(x) for name, x in (dataset.ood | {"scaled up": _FAR_SCALE * dataset.x_test}).items()}
    figure, axes = panel_grid([len(scorers)])
    result = StageResult()
    for ax, (name, detector) in zip(axes, scorers.items(), strict=True):
        inside, drawn = detector.scores(held_out), detector.scores(grid)
        metrics = detection_rows(inside, {region: detector.scores(reading) for region, reading in sets.items()})
        metrics = [replace(row, is_detail=not row.measures(AUROC)) for row in metrics]
        result.metrics += labelled(metrics, model=model, inference=name, setting="features")
        shares = torch.searchsorted(inside.sort().values, drawn) / len(inside)
        draw_field(ax, shares, map_bounds(dataset) * 2, "share scoring lower", vmin=0, vmax=1)
        draw_training_points(ax, dataset)
    set_titles(axes, [usual_labels().of("inference", name) for name in scorers])
    shared_legend(figure)
    caption = "Scorers on the hidden layers: the share of held-out points that score lower. Above 0.95 is flagged."
    panels = {ax: {"inference": name} for ax, name in zip(axes, scorers, strict=True)}
    result.figures["feature_maps"] = Picture(figure, caption, panels)
    return result


def confidence_maps(
    context: Context,
    recipe: Recipe,
    prior_precision: float,
    residual_variance: float,
    grid: int,
    name: str,
    features: bool = False,
    precisions: Sequence[float] = (),
) -> StageResult:
    """Nothing is tuned: on separable classes, validation NLL would remove all uncertainty.

    So the prior precision is given, and every σₗ² is `residual_variance`. `features` adds the scorers that read
    the hidden layers, and `precisions` shows what other prior precisions would give.
    """
    model, prior = context.only_model()
    dataset = context.dataset()
    classes, y = dataset.y_train.unique(return_inverse=True)
    if dataset.dimension != 2 or not set(dataset.y_test.tolist()) <= set(classes.tolist()):
        raise MismatchError("confidence maps need a two-dimensional dataset with class labels; use dataset=blobs")
    architecture = prior.architecture()
    x = dataset.x_train
    with one_thread():
        seed = context.cache.seed(architecture, x)
        trained = context.cache.call(train, architecture, x, y, len(classes), recipe, seed, context.device)
    network = trained_network(architecture, [2], len(classes), trained, context.device)
    laplace = last_layer_laplace(network, x, prior_precision=prior_precision)
    fit = rgpr(laplace, x, variances=residual_variance)
    points = map_grid(dataset, grid)
    probabilities = partial(probit_probabilities, fit, fit.variances[0])
    on_grid = probabilities(points)
    test = probabilities(dataset.x_test)
    outside = {region: probabilities(inputs) for region, inputs in dataset.ood.items()}

    figure, axes = panel_grid([2, 2])
    tables = {
        name: Table("OOD detection. The setting names the score.", OOD_METRICS, ("inference", "setting", "ood_set")),
        "quality": Table("Predictions on held-out points.", [TEST_ACCURACY, NLL, ECE, CONFIDENCE], ("inference",)),
    }
    result = StageResult(tables=tables, curves={"training_loss": trained["loss"].tolist()})
    y_test = (dataset.y_test[:, None] == classes).long().argmax(1)
    for ax, method in zip(axes, LABELS, strict=True):
        confidence = on_grid[method].amax(1)
        result.arrays[f"{method}_map"] = confidence
        draw_field(ax, confidence, map_bounds(dataset) * 2, "confidence", vmin=1 / len(classes), vmax=1, cmap="mako_r")
        draw_training_points(ax, dataset)
        doubts = {region: doubt(by_method[method]) for region, by_method in outside.items()}
        metrics = named_rows(classification_quality(test[method], y_test)) + detection_rows(doubt(test[method]), doubts)
        result.metrics += labelled(metrics, model=model, inference=method, setting="confidence")
    set_titles(axes, list(LABELS.values()))
    shared_legend(figure)
    caption = "The largest class probability of a trained ReLU network, by the probit."
    panels = {ax: {"inference": method, "setting": "confidence"} for ax, method in zip(axes, LABELS, strict=True)}
    result.figures[name] = Picture(figure, caption, panels)
    curves = confidence_curves(fit, fit.variances[0], dataset.x_test)
    result.metrics += labelled(limit_rows(curves, len(classes)), model=model)
    result.add(scaling_result(curves, len(classes)))
    if precisions:
        result.add(precision_sweep(fit, dataset, precisions, model))
    if features:
        activations = Activations.of(laplace.tapped, "auto", x)
        result.add(_on_features(activations, dataset, y, points, model, context.seed))
    return result
