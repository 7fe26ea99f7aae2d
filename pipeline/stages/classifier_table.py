"""A column of RGPR's table: train an ensemble, and compare all methods on it."""

import logging

import torch

from pipeline.analysis.classifier_methods import Settings
from pipeline.analysis.classifier_table import evaluate_methods
from pipeline.datasets.image_task import FAR_AWAY, ImageTask
from pipeline.errors import require_count
from pipeline.inference.training import Recipe, train
from pipeline.models.classifiers import as_architecture
from pipeline.stages.context import Context
from pipeline.stages.evaluation import OOD_METRICS, summarise
from pipeline.stages.scaling import scaling_result
from pipeline.storage import Tensors, section
from pipeline.types import Metric, StageResult, Table

log = logging.getLogger(__name__)

_METHODS = [
    "map",
    "temperature",
    "ensemble",
    "gp_dscs",
    "laplace",
    "rgpr_input",
    "rgpr",
    "rgpr_noise",
    "energy",
    "mahalanobis",
    "knn",
]
_QUALITY = ["test_accuracy", "nll", "ece", "confidence"]


def _method_rows(runs: Tensors, task: ImageTask, averages: dict[str, list[str]], **labels: str) -> list[Metric]:
    """Sets are averaged within each prediction run, so that every spread is over runs."""
    values = {(metric, ""): runs[f"/{metric}"] for metric in _QUALITY if f"/{metric}" in runs}
    for metric in (*OOD_METRICS, "confidence"):
        if f"{FAR_AWAY}/{metric}" in runs:
            for name, sets in (averages | {name: [name] for name in task.ood}).items():
                values[metric, name] = torch.stack([runs[f"{member}/{metric}"] for member in sets]).mean(0)
    return summarise(
        Metric(metric, float(value), ood_set=ood_set, model=labels["model"], inference=labels["inference"])
        for (metric, ood_set), series in values.items()
        for value in series
    )


def _tables(name: str, task: ImageTask, averages: dict[str, list[str]], members: int, runs: int) -> dict[str, Table]:
    by_method, absent = ("inference",), ", ".join(task.provenance.absent) or "none"
    sets = f"mean: {', '.join(averages['mean'])}. Absent OOD sets: {absent}."
    headline = f"{task.name}, with an ensemble of {members}; ± is the sd of {runs} prediction runs. Sets in the {sets}"
    tables = {
        name: Table(headline, ["fpr95_id_positive", "fpr95_ood_positive", "auroc", *_QUALITY[:3]], by_method, ["mean"])
    }
    detail = (
        f"by OOD set. The published values go with paper_mean: {', '.join(averages['paper_mean'])}. Sets in the {sets}"
    )
    titles = {
        "fpr95_id_positive": "FPR@95, in-distribution positive,",
        "fpr95_ood_positive": "FPR@95, OOD positive,",
        "auroc": "AUROC",
    }
    tables |= {metric: Table(f"{title} {detail}", [metric], by_method) for metric, title in titles.items()}
    tables["confidence"] = Table("Mean confidence on test images, and on each OOD set.", ["confidence"], by_method)
    tables["tuned"] = Table(
        "Values tuned on validation data.",
        ["temperature", "prior_precision", "residual_variance"],
        ("inference", "setting"),
    )
    return tables


def classifier_table(context: Context, recipe: Recipe, members: int, settings: Settings, name: str) -> StageResult:
    require_count("members", members)
    model, given = context.only_model()
    architecture, task = as_architecture(given), context.load(ImageTask)
    trained = []
    for member in range(members):
        log.info("Network %d of %d", member + 1, members)
        seed = context.cache.seed(architecture, task.name, member)
        trained.append(
            context.cache.call(
                train, architecture, *task.train, task.classes, recipe, seed, context.device, resumable=True
            )
        )
    log.info("Fitting and evaluating the methods")
    splits, seed = (task.train, task.validation, task.test), context.cache.seed(task.name)
    found = context.cache.call(
        evaluate_methods, architecture, trained, task.classes, splits, task.ood, settings, seed, context.device
    )

    averages = {"mean": [other for other in task.ood if other != FAR_AWAY], "paper_mean": task.published_sets}
    result = StageResult(tables=_tables(name, task, averages, members, settings.runs))
    for method in _METHODS:
        result.metrics += _method_rows(section(f"runs/{method}", found), task, averages, model=model, inference=method)
        for key, value in sorted(section(f"tuned/{method}", found).items()):
            layer, metric = key.rsplit("/", 1)
            result.metrics.append(Metric(metric, float(value), model=model, inference=method, setting=layer))
    result.curves = {
        f"training_loss/network_{index + 1}": member["loss"].tolist() for index, member in enumerate(trained)
    }
    result.add(scaling_result(section("curves", found), task.classes, model))
    return result
