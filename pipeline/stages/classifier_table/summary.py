"""The tables and figures of one column, from the comparisons on each of its networks."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

import pandas as pd

from pipeline.analysis.quantities import (
    AUROC,
    CONFIDENCE,
    ECE,
    FPR95_ID_POSITIVE,
    FPR95_OOD_POSITIVE,
    NLL,
    PROBIT_ACCURACY,
    TEST_ACCURACY,
)
from pipeline.core.storage import Tensors, from_metrics_tensor, section
from pipeline.core.types import Metric, Picture, Quantity, StageResult, Table
from pipeline.datasets.image_task import FAR_AWAY, ImageTask
from pipeline.plots.heatmap import percentage_map
from pipeline.stages.classifier_table.comparison import TUNED, compare_ensemble
from pipeline.stages.classifier_table.contenders import NETWORK_ROWS, ComparisonSettings
from pipeline.stages.common.block_scorers import BLOCK_ROWS
from pipeline.stages.common.evaluation import labelled, summarise
from pipeline.stages.common.labels import Labels
from pipeline.stages.common.method_labels import usual_labels
from pipeline.stages.common.scale_curves import limit_rows, scaling_result
from pipeline.support.errors import InputError

_FPR = FPR95_ID_POSITIVE
_SD_OVER_RUNS = Quantity("fpr95_sd_over_runs", "sd of FPR@95 over prediction runs", is_percentage=True)
_FPR_BY_FLOOR = replace(_FPR, name="fpr95_by_floor")
_NLL_BY_FLOOR = replace(NLL, name="nll_by_floor")
# Each is of a quantity on an OOD set, or on none.
_BY_FLOOR = {(_FPR, "mean"): _FPR_BY_FLOOR, (NLL, ""): _NLL_BY_FLOOR}
_HEADLINE = {(_FPR, "mean"), (AUROC, "mean"), (TEST_ACCURACY, "")}
MEANS = ("mean", "paper_mean")

# The OOD sets that each of the `MEANS` is over.
Averages = dict[str, list[str]]


def _labels(row: Metric) -> tuple[str, ...]:
    return row.metric, row.inference, row.setting, row.ood_set


def _summarised(runs: list[Metric], averages: Averages) -> list[Metric]:
    """Sets are averaged within each prediction run, so that every spread is over runs."""
    metrics = []
    series: dict[tuple[str, ...], dict[str, list[Metric]]] = defaultdict(lambda: defaultdict(list))
    for row in runs:
        if row.ood_set:
            series[row.inference, row.setting, row.metric][row.ood_set].append(row)
        else:
            metrics.append(row)
    for by_set in series.values():
        for name, sets in averages.items():
            for run in zip(*(by_set[member] for member in sets), strict=True):
                metrics.append(replace(run[0], value=fmean(row.value for row in run), ood_set=name))
        for of_set in by_set.values():
            metrics += of_set
    return summarise(metrics)


def _floor_rows(runs: list[Metric], averages: Averages, floor: float) -> list[Metric]:
    """RGPR at each floor. The other floors have one prediction run, so all are compared on the first."""
    first_run: dict[tuple[str, ...], Metric] = {}
    for row in runs:
        if row.inference in ("rgpr", "rgpr_noise"):
            first_run.setdefault(_labels(row), row)
    metrics = []
    for row in _summarised(list(first_run.values()), averages):
        quantity = _BY_FLOOR.get((row.quantity, row.ood_set))
        if quantity:
            metrics.append(quantity.of(row.value, inference=row.inference, setting=row.setting or f"floor {floor:g}"))
    return metrics


def _network_rows(compared: Tensors, averages: Averages, floor: float, classes: int) -> list[Metric]:
    """One network's numbers. What other floors and the prediction runs do to them is detail."""
    runs = from_metrics_tensor(compared["runs"])
    metrics = _summarised([row for row in runs if not row.setting], averages)
    details = [
        _SD_OVER_RUNS.of(row.spread, inference=row.inference)
        for row in metrics
        if row.measures(_FPR) and row.ood_set == "mean" and not math.isnan(row.spread)
    ]
    details += _floor_rows(runs, averages, floor)
    metrics += from_metrics_tensor(compared["tuned"])
    metrics += labelled(details, is_detail=True)
    curves = section("curves", compared)
    return metrics + limit_rows(curves, classes) if curves else metrics


def _with_errors(rows: list[Metric]) -> list[Metric]:
    """A difference within the standard error over networks is no evidence, on any one of them."""
    errors = {_labels(row): row.error for row in summarise(labelled(rows, network=None, error=math.nan))}
    return [replace(row, error=errors[_labels(row)]) for row in rows]


def _mean_curves(members: list[Tensors]) -> Tensors:
    curves = [section("curves", compared) for compared in members]
    return {method: sum(of_member[method] for of_member in curves) / len(curves) for method in curves[0]}  # type: ignore[misc]


def _about_sets(task: ImageTask, averages: Averages) -> str:
    def listed(sets: list[str]) -> str:
        return ", ".join(task.labels[member] for member in sets)

    about = f"The mean of sets is over {listed(averages['mean'])}."
    if "paper_mean" in averages:
        about += f" The {_paper_mean_label(task)} is over {listed(averages['paper_mean'])}."
        about += f" Absent OOD sets: {listed(task.provenance.absent) or 'none'}."
    return about


def _paper_mean_label(task: ImageTask) -> str:
    return "mean of the sets nearest the paper's" if task.provenance.absent else "mean of the paper's sets"


def _tables(name: str, task: ImageTask, averages: Averages, runs: int) -> dict[str, Table]:
    sets = _about_sets(task, averages)
    by_method = ("inference",)
    by_setting = ("inference", "setting")
    detection = [_FPR, FPR95_OOD_POSITIVE, AUROC]
    columns = [*detection, TEST_ACCURACY, NLL, ECE]
    tables = {
        name: Table(f"{task.labels[task.name]}. {sets}", columns, by_method, ["mean"], {_FPR.name: ["paper_mean"]}),
        "by_set": Table(
            f"{_FPR.heading}, on each OOD set, with accuracy and ECE. {sets}",
            [_FPR, TEST_ACCURACY, ECE],
            by_method,
            captioned=_FPR,
        ),
    }
    for quantity in detection:
        tables[quantity.name] = Table(f"{quantity.heading}, by OOD set. {sets}", [quantity], by_method)
    floors = "RGPR tuned anew at each floor on a unit's sd: the mean of sets and the test NLL, in one run."
    return tables | {
        "floors": Table(floors, [_FPR_BY_FLOOR, _NLL_BY_FLOOR], by_setting),
        "runs": Table(f"The sd of the mean of sets over {runs} runs of one network.", [_SD_OVER_RUNS], by_method),
        "accuracy": Table(
            "Accuracy from Monte Carlo draws, and by the probit.", [TEST_ACCURACY, PROBIT_ACCURACY], by_method
        ),
        "confidence": Table("Mean confidence on test inputs, and on each OOD set.", [CONFIDENCE], by_method),
        "tuned": Table("Values tuned on validation data.", TUNED, by_setting),
    }


def _figure_by_set(metrics: list[Metric], labels: Labels) -> Picture:
    cells = pd.DataFrame(
        (labels.of("inference", row.inference), row.ood_set, row.value) for row in metrics if row.measures(_FPR)
    )
    cells.columns = pd.Index(["method", "set", "share"])
    shares = cells.pivot_table("share", "method", "set", sort=False)
    sets = sorted(shares.columns, key=lambda name: name in MEANS)
    shares = shares[sets].rename(columns=lambda name: labels.of("ood_set", name))
    figure, ax = percentage_map(shares, "OOD set", "FPR@95 (%), lower is better")
    caption = "The share of each OOD set that passes a threshold which 95% of the test inputs pass."
    return Picture(figure, caption, {ax: {"metric": _FPR.name}})


def _for_mlflow(row: Metric, log_all: bool) -> Metric:
    is_minor = row.inference in (*BLOCK_ROWS, "laplace_evidence") or row.measures(PROBIT_ACCURACY)
    if log_all and not is_minor:
        return row
    return replace(row, is_detail=(row.quantity, row.ood_set) not in _HEADLINE)


def require_new_names(scorers: Iterable[str]) -> None:
    taken = set(scorers) & {*NETWORK_ROWS, *BLOCK_ROWS}
    if taken:
        raise InputError(f"scorers.{taken.pop()} has the name of one of the table's own rows; rename it")


def column_result(
    name: str,
    task: ImageTask,
    members: list[Tensors],
    settings: ComparisonSettings,
    scorers: Iterable[str],
    log_all: bool,
) -> StageResult:
    """`members` has what `compare_on_classifier` gave for each network. One network makes no ensemble."""
    averages = {"mean": [ood_set for ood_set in task.ood if ood_set != FAR_AWAY]}
    if task.published_sets:
        averages["paper_mean"] = task.published_sets
    metrics = []
    for member, compared in enumerate(members):
        metrics += labelled(_network_rows(compared, averages, settings.floor, task.classes), network=member)
    metrics = _with_errors(metrics)
    if len(members) > 1:
        metrics += _summarised(compare_ensemble(members, task.test[1], list(task.ood)), averages)
    order = [*NETWORK_ROWS, *scorers, *BLOCK_ROWS]
    metrics.sort(key=lambda row: order.index(row.inference))

    means = {"mean": "mean of sets", "paper_mean": _paper_mean_label(task)}
    words = {"inference": {"rgpr": "RGPR, tuned on NLL"}, "ood_set": task.labels | means}
    result = StageResult(
        metrics=[_for_mlflow(row, log_all) for row in metrics],
        tables=_tables(name, task, averages, settings.runs),
        figures={"by_set": _figure_by_set(metrics, usual_labels().updated(words))},
        labels=words,
    )
    if all(section("curves", compared) for compared in members):
        result.add(scaling_result(_mean_curves(members), task.classes))
    else:
        result.notes.append("The confidence far away is left out: a network's outputs overflow on inputs that large.")
    return result
