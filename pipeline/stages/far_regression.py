"""The predictive sd of a regression network on test rows and far away, without and with RGPR."""

from collections.abc import Sequence

import numpy as np
import torch

from pipeline.analysis.quantities import NLL
from pipeline.core.tensors import one_thread
from pipeline.core.types import Dataset, Metric, Picture, Quantity, StageResult, Table
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.rgpr import rgpr
from pipeline.inference.trained.training import Recipe, train, trained_network
from pipeline.models.likelihoods import Gaussian
from pipeline.plots.grid import draw_line, panel_grid, set_titles, shared_legend
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled, normal_losses
from pipeline.stages.common.labels import HELD_OUT
from pipeline.stages.common.method_labels import usual_labels

_SD = Quantity("predictive_sd", "predictive sd")
_METHODS = ("laplace", "rgpr")
_SETS = {HELD_OUT: "test rows", "far_away": "2000 × N(0, I)"}


def _table_rows(context: Context, dataset: Dataset, recipe: Recipe) -> list[Metric]:
    """A fifth of the training rows is held out. It gives the noise, the prior precision and the σₗ²."""
    architecture = context.only_model()[1].architecture()
    count = 4 * len(dataset.x_train) // 5
    x, y = dataset.x_train[:count], dataset.y_train[:count]
    x_held_out, y_held_out = dataset.x_train[count:], dataset.y_train[count:]
    with one_thread():
        trained = context.cache.call(train, architecture, x, y, 1, recipe, context.cache.seed(architecture, x))
    network = trained_network(architecture, x.shape[1:], 1, trained).double()
    with torch.no_grad():
        noise = float((network(x_held_out)[:, 0] - y_held_out).square().mean())
    laplace = last_layer_laplace(network, x, validation=(x_held_out, y_held_out), likelihood=Gaussian(noise))
    metrics = []
    for method, fit in zip(_METHODS, (laplace, rgpr(laplace, x, validation=(x_held_out, y_held_out))), strict=True):
        predicted = {HELD_OUT: fit.predict(dataset.x_test), "far_away": fit.predict(dataset.ood["far_away"])}
        for name, belief in predicted.items():
            metrics.append(_SD.of(float((belief.variance + noise).sqrt().mean()), inference=method, ood_set=name))
        metrics.append(
            NLL.of(float(normal_losses(predicted[HELD_OUT], dataset.y_test, noise).mean()), inference=method)
        )
    return metrics


def far_regression(context: Context, tables: Sequence[str], recipe: Recipe, name: str) -> StageResult:
    context.without_effect("dataset.table", "stage.tables names the tables")
    metrics = []
    for table in tables:
        metrics += labelled(_table_rows(context, context.dataset(table=table), recipe), setting=table)
    figure, axes = panel_grid([len(_SETS)], (4.2, 3.2))
    for ax, ood_set in zip(axes, _SETS, strict=True):
        for index, method in enumerate(_METHODS):
            sds = [row.value for row in metrics if (row.inference, row.ood_set) == (method, ood_set)]
            label = usual_labels().of("inference", method)
            draw_line(ax, index, np.arange(len(tables)), sds, label, linestyle="", fillstyle="none")
        ax.set(yscale="log", xlabel="table", ylabel="mean predictive sd")
        ax.set_xticks(range(len(tables)), tables)
    set_titles(axes, list(_SETS.values()))
    shared_legend(figure)
    caption = "The predictive sd, with the noise, in units of the target's sd."
    return StageResult(
        metrics,
        {name: Table(f"{caption} The NLL is that of the test rows.", [_SD, NLL], ("setting", "inference"))},
        {name: Picture(figure, caption)},
        labels={"ood_set": _SETS},
    )
