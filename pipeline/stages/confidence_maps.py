"""A trained classifier's confidence over the plane, without and with RGPR."""

from pipeline.analysis.class_quality import classification_quality, doubt
from pipeline.analysis.far_confidence import confidence_curves, probit_probabilities
from pipeline.errors import MismatchError
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.rgpr import rgpr
from pipeline.inference.trained.training import Recipe, train, trained_network
from pipeline.plots.fields import draw_field, draw_training_points
from pipeline.plots.grid import panel_grid, set_titles, shared_legend
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import OOD_METRICS, detection_rows, labelled, rows
from pipeline.stages.common.map_panels import map_bounds, map_grid
from pipeline.stages.common.scale_curves import LABELS, limit_rows, scaling_result
from pipeline.tensors import one_thread
from pipeline.types import Picture, StageResult, Table


def confidence_maps(
    context: Context, recipe: Recipe, prior_precision: float, residual_variance: float, grid: int, name: str
) -> StageResult:
    """Nothing is tuned: on separable classes, validation NLL would remove all uncertainty.

    So the prior precision is given, and every σₗ² is `residual_variance`.
    """
    (model, given), dataset = context.only_model(), context.dataset()
    classes, y = dataset.y_train.unique(return_inverse=True)
    if dataset.dimension != 2 or not set(dataset.y_test.tolist()) <= set(classes.tolist()):
        raise MismatchError("confidence maps need a two-dimensional dataset with class labels; use dataset=blobs")
    architecture, x = given.architecture(), dataset.x_train
    with one_thread():
        seed = context.cache.seed(architecture, x)
        trained = context.cache.call(train, architecture, x, y, len(classes), recipe, seed, context.device)
    network = trained_network(architecture, [2], len(classes), trained, context.device)
    fit = rgpr(last_layer_laplace(network, x, prior_precision=prior_precision), x, variances=residual_variance)
    sets = {"grid": map_grid(dataset, grid), "test": dataset.x_test}
    grid_values, test = (probit_probabilities(fit, fit.variances[0], points) for points in sets.values())
    outside = {region: probit_probabilities(fit, fit.variances[0], points) for region, points in dataset.ood.items()}

    figure, axes = panel_grid([2, 2])
    tables = {
        name: Table("OOD detection. The setting names the score.", OOD_METRICS, ("inference", "setting", "ood_set")),
        "quality": Table(
            "Predictions on held-out points.", ["test_accuracy", "nll", "ece", "confidence"], ("inference",)
        ),
    }
    result = StageResult(tables=tables, curves={"training_loss": trained["loss"].tolist()})
    y_test = (dataset.y_test[:, None] == classes).long().argmax(1)
    for ax, method in zip(axes, LABELS, strict=True):
        result.arrays[f"{method}_map"] = confidence = grid_values[method].amax(1)
        draw_field(ax, confidence, map_bounds(dataset) * 2, "confidence", vmin=1 / len(classes), vmax=1, cmap="mako_r")
        draw_training_points(ax, dataset)
        found = rows(classification_quality(test[method], y_test))
        found += detection_rows(
            doubt(test[method]), {region: doubt(values[method]) for region, values in outside.items()}
        )
        result.metrics += labelled(found, model=model, inference=method, setting="confidence")
    set_titles(axes, list(LABELS.values()))
    shared_legend(figure)
    caption = "The largest class probability of a trained ReLU network, by the probit."
    panels = {ax: {"inference": method, "setting": "confidence"} for ax, method in zip(axes, LABELS, strict=True)}
    result.figures[name] = Picture(figure, caption, panels)
    curves = confidence_curves(fit, fit.variances[0], dataset.x_test)
    result.metrics += labelled(limit_rows(curves), model=model)
    result.add(scaling_result(curves, len(classes)))
    return result
