"""A column of RGPR's table: train an ensemble, and compare all methods on it."""

import logging
from collections import defaultdict
from dataclasses import replace
from statistics import fmean

from pipeline.datasets.image_task import FAR_AWAY, ImageTask
from pipeline.detection.comparison import compare_on_classifier
from pipeline.detection.contenders import OWN_ROWS, ComparisonSettings
from pipeline.errors import InputError, require_count
from pipeline.inference.trained.training import Recipe, train
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled, summarise
from pipeline.stages.common.scale_curves import scaling_result
from pipeline.storage import from_metrics_tensor, section
from pipeline.types import Metric, StageResult, Table

log = logging.getLogger(__name__)

_QUALITY = ["test_accuracy", "nll", "ece", "confidence"]


def _summarised(runs: list[Metric], averages: dict[str, list[str]]) -> list[Metric]:
    """Sets are averaged within each prediction run, so that every spread is over runs."""
    series: dict[str, dict[str, list[Metric]]] = defaultdict(lambda: defaultdict(list))
    for row in runs:
        series[row.metric if row.ood_set else ""][row.ood_set].append(row)
    found = series.pop("", {}).get("", [])
    for by_set in series.values():
        for name, sets in averages.items():
            for run in zip(*(by_set[member] for member in sets), strict=True):
                found.append(replace(run[0], value=fmean(row.value for row in run), ood_set=name))
        found += [row for own in by_set.values() for row in own]
    return summarise(found)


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


def classifier_table(
    context: Context, recipe: Recipe, members: int, settings: ComparisonSettings, name: str
) -> StageResult:
    require_count("members", members)
    if taken := set(context.scorers) & set(OWN_ROWS):
        raise InputError(f"scorers.{taken.pop()} has the name of one of the table's own rows; rename it")
    model, given = context.only_model()
    architecture, task = given.architecture(), context.load(ImageTask)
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
        compare_on_classifier,
        architecture,
        trained,
        task.classes,
        splits,
        task.ood,
        context.scorers,
        settings,
        seed,
        context.device,
    )

    averages = {"mean": [other for other in task.ood if other != FAR_AWAY], "paper_mean": task.published_sets}
    result = StageResult(tables=_tables(name, task, averages, members, settings.runs))
    runs, tuned = from_metrics_tensor(found["runs"]), from_metrics_tensor(found["tuned"])
    for method in (*OWN_ROWS, *context.scorers):
        own, chosen = ([row for row in metrics if row.inference == method] for metrics in (runs, tuned))
        result.metrics += labelled(_summarised(own, averages) + chosen, model=model)
    result.curves = {
        f"training_loss/network_{index + 1}": member["loss"].tolist() for index, member in enumerate(trained)
    }
    result.add(scaling_result(section("curves", found), task.classes, model))
    return result
