"""A column of RGPR's table: train an ensemble, and compare all methods on each of its networks."""

import logging
import math
from collections import defaultdict
from dataclasses import replace
from statistics import fmean

from pipeline.core.storage import Tensors, from_metrics_tensor, section
from pipeline.core.types import Metric, StageResult, Table
from pipeline.datasets.image_task import FAR_AWAY, ImageTask
from pipeline.inference.trained.training import Recipe, train
from pipeline.stages.classifier_table.comparison import compare_ensemble, compare_on_classifier
from pipeline.stages.classifier_table.contenders import OWN_ROWS, ComparisonSettings
from pipeline.stages.common.block_scorers import BLOCK_ROWS
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled, summarise
from pipeline.stages.common.scale_curves import limit_rows, scaling_result
from pipeline.support.display import heading, set_name
from pipeline.support.errors import InputError, require_count

log = logging.getLogger(__name__)

_QUALITY = ["test_accuracy", "nll", "ece"]
_FPR = "fpr95_id_positive"


def _labels(row: Metric) -> tuple[str, ...]:
    return row.metric, row.inference, row.setting, row.ood_set


def _summarised(runs: list[Metric], averages: dict[str, list[str]]) -> list[Metric]:
    """Sets are averaged within each prediction run, so that every spread is over runs."""
    series: dict[tuple[str, ...], dict[str, list[Metric]]] = defaultdict(lambda: defaultdict(list))
    for row in (row for row in runs if row.ood_set):
        series[row.inference, row.setting, row.metric][row.ood_set].append(row)
    found = [row for row in runs if not row.ood_set]
    for by_set in series.values():
        for name, sets in averages.items():
            for run in zip(*(by_set[member] for member in sets), strict=True):
                found.append(replace(run[0], value=fmean(row.value for row in run), ood_set=name))
        found += [row for own in by_set.values() for row in own]
    return summarise(found)


def _network_rows(found: Tensors, averages: dict[str, list[str]], floor: float, classes: int) -> list[Metric]:
    """One network's numbers. What other floors and the prediction runs do to them is detail."""
    runs, details = from_metrics_tensor(found["runs"]), []
    rows = _summarised([row for row in runs if not row.setting], averages)
    for row in rows:
        if (row.metric, row.ood_set) == (_FPR, "mean") and not math.isnan(row.spread):
            details.append(Metric("fpr95_sd_over_runs", row.spread, inference=row.inference))
    # The other floors have one prediction run, so all are compared on the first.
    first: dict[tuple[str, ...], Metric] = {}
    for row in (row for row in runs if row.inference in ("rgpr", "rgpr_noise")):
        first.setdefault(_labels(row), row)
    for row in _summarised(list(first.values()), averages):
        if name := {(_FPR, "mean"): "fpr95_by_floor", ("nll", ""): "nll_by_floor"}.get((row.metric, row.ood_set)):
            details.append(Metric(name, row.value, inference=row.inference, setting=row.setting or f"floor {floor:g}"))
    rows += from_metrics_tensor(found["tuned"])
    rows += labelled(details, is_detail=True)
    return rows + limit_rows(section("curves", found), classes)


def _with_errors(rows: list[Metric]) -> list[Metric]:
    """A difference within the standard error over networks is no evidence, on any one of them."""
    errors = {_labels(row): row.error for row in summarise(labelled(rows, network=None, error=math.nan))}
    return [replace(row, error=errors[_labels(row)]) for row in rows]


def _tables(name: str, task: ImageTask, averages: dict[str, list[str]], runs: int) -> dict[str, Table]:
    by_method, absent = ("inference",), ", ".join(map(set_name, task.provenance.absent)) or "none"
    present, papers = (", ".join(map(set_name, averages[key])) for key in ("mean", "paper_mean"))
    sets = f"The mean of sets is over {present}; the paper's among them are {papers}. Absent OOD sets: {absent}."
    headline = [_FPR, "fpr95_ood_positive", "auroc", *_QUALITY]
    tables = {name: Table(f"{set_name(task.name)}. {sets}", headline, by_method, ["mean"], {_FPR: ["paper_mean"]})}
    for metric in headline[:3]:
        tables[metric] = Table(f"{heading(metric)}, by OOD set. {sets}", [metric], by_method)
    by_setting = ("inference", "setting")
    floors = "RGPR tuned anew at each floor on a unit's sd: the mean of sets and the test NLL, in one run."
    return tables | {
        "floors": Table(floors, ["fpr95_by_floor", "nll_by_floor"], by_setting),
        "runs": Table(
            f"The sd of the mean of sets over {runs} runs of one network.", ["fpr95_sd_over_runs"], by_method
        ),
        "accuracy": Table(
            "Accuracy from Monte Carlo draws, and by the probit.", ["test_accuracy", "probit_accuracy"], by_method
        ),
        "confidence": Table("Mean confidence on test images, and on each OOD set.", ["confidence"], by_method),
        "tuned": Table(
            "Values tuned on validation data.", ["temperature", "prior_precision", "residual_variance"], by_setting
        ),
    }


def classifier_table(
    context: Context,
    recipe: Recipe,
    members: int,
    settings: ComparisonSettings,
    name: str,
    log_all: bool = True,
    part: int | None = None,
) -> StageResult:
    """Each method but the ensemble runs on each network. Without `log_all`, MLflow gets the headline numbers alone.

    With `part`, it only puts that one network and its comparison in the cache, so that networks can train as jobs.
    """
    require_count("members", members)
    if taken := set(context.scorers) & {*OWN_ROWS, *BLOCK_ROWS}:
        raise InputError(f"scorers.{taken.pop()} has the name of one of the table's own rows; rename it")
    model, given = context.only_model()
    architecture, task = given.architecture(), context.load(ImageTask)
    if recipe.bfloat16 and context.device == "cpu":
        context.note("The networks train in bfloat16. stage.recipe.bfloat16=false takes float32, as other CPUs do.")
    averages = {"mean": [other for other in task.ood if other != FAR_AWAY], "paper_mean": task.published_sets}
    result = StageResult(
        tables=_tables(name, task, averages, settings.runs), labels={"inference": {"rgpr": "RGPR, tuned on NLL"}}
    )
    data, compared = (task.classes, (task.train, task.validation, task.test), task.ood), []
    for member in range(members) if part is None else [part]:
        log.info("Network %d of %d", member + 1, members)
        seed = context.cache.seed(architecture, task.name, member)
        trained = context.cache.call(
            train, architecture, *task.train, task.classes, recipe, seed, context.device, resumable=True
        )
        methods = (context.scorers, settings, seed, context.device)
        compared.append(
            context.cache.call(compare_on_classifier, architecture, given.rgpr_layers, trained, *data, *methods)
        )
        result.metrics += labelled(_network_rows(compared[-1], averages, settings.floor, task.classes), network=member)
        result.curves[f"training_loss/network_{member + 1}"] = trained["loss"].tolist()
    if part is not None:
        return result

    ensemble = _summarised(compare_ensemble(compared, task.test[1], list(task.ood)), averages)
    order = [*OWN_ROWS, *context.scorers, *BLOCK_ROWS]
    result.metrics = labelled(
        sorted(_with_errors(result.metrics) + ensemble, key=lambda row: order.index(row.inference)), model=model
    )
    headline = {(_FPR, "mean"), ("auroc", "mean"), ("test_accuracy", "")}
    result.metrics = [
        row
        if log_all and row.inference not in (*BLOCK_ROWS, "laplace_evidence") and row.metric != "probit_accuracy"
        else replace(row, is_detail=(row.metric, row.ood_set) not in headline)
        for row in result.metrics
    ]
    curves = [section("curves", found) for found in compared]
    result.add(scaling_result({key: sum(own[key] for own in curves) / members for key in curves[0]}, task.classes))  # type: ignore[misc]
    return result


# The runner reads this: the argument that says how many parts the stage has.
classifier_table.part_count = "members"  # type: ignore[attr-defined]
