"""A column of RGPR's table: train an ensemble, and compare all methods on each of its networks."""

import logging
import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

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
from pipeline.core.types import Metric, Quantity, StageResult, Table
from pipeline.datasets.image_task import FAR_AWAY, ImageTask
from pipeline.inference.trained.training import Recipe, train
from pipeline.stages.classifier_table.comparison import TUNED, compare_ensemble, compare_on_classifier
from pipeline.stages.classifier_table.contenders import NETWORK_ROWS, ComparisonSettings
from pipeline.stages.common.block_scorers import BLOCK_ROWS
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled, summarise
from pipeline.stages.common.scale_curves import limit_rows, scaling_result
from pipeline.stages.common.stage import Part, Stage
from pipeline.support.errors import InputError, require_count

log = logging.getLogger(__name__)

_FPR = FPR95_ID_POSITIVE
_SD_OVER_RUNS = Quantity("fpr95_sd_over_runs", "sd of FPR@95 over prediction runs", is_percentage=True)
_FPR_BY_FLOOR = replace(_FPR, name="fpr95_by_floor")
_NLL_BY_FLOOR = replace(NLL, name="nll_by_floor")
# Each is of a quantity on an OOD set, or on none.
_BY_FLOOR = {(_FPR, "mean"): _FPR_BY_FLOOR, (NLL, ""): _NLL_BY_FLOOR}
_HEADLINE = {(_FPR, "mean"), (AUROC, "mean"), (TEST_ACCURACY, "")}
_MEANS = {"mean": "mean of sets", "paper_mean": "mean of the paper's sets"}

# The OOD sets that each of the `_MEANS` is over.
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
    return metrics + limit_rows(section("curves", compared), classes)


def _with_errors(rows: list[Metric]) -> list[Metric]:
    """A difference within the standard error over networks is no evidence, on any one of them."""
    errors = {_labels(row): row.error for row in summarise(labelled(rows, network=None, error=math.nan))}
    return [replace(row, error=errors[_labels(row)]) for row in rows]


def _mean_curves(members: list[Tensors]) -> Tensors:
    curves = [section("curves", compared) for compared in members]
    return {method: sum(of_member[method] for of_member in curves) / len(curves) for method in curves[0]}  # type: ignore[misc]


def _tables(name: str, task: ImageTask, averages: Averages, runs: int) -> dict[str, Table]:
    def listed(sets: list[str]) -> str:
        return ", ".join(task.labels[member] for member in sets)

    sets = (
        f"The mean of sets is over {listed(averages['mean'])}; the paper's among them are "
        f"{listed(averages['paper_mean'])}. Absent OOD sets: {listed(task.provenance.absent) or 'none'}."
    )
    by_method = ("inference",)
    by_setting = ("inference", "setting")
    detection = [_FPR, FPR95_OOD_POSITIVE, AUROC]
    columns = [*detection, TEST_ACCURACY, NLL, ECE]
    tables = {
        name: Table(f"{task.labels[task.name]}. {sets}", columns, by_method, ["mean"], {_FPR.name: ["paper_mean"]})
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
        "confidence": Table("Mean confidence on test images, and on each OOD set.", [CONFIDENCE], by_method),
        "tuned": Table("Values tuned on validation data.", TUNED, by_setting),
    }


@dataclass(frozen=True)
class ClassifierTable(Stage):
    """Each method but the ensemble runs on each network. Without `log_all`, MLflow gets the headline numbers alone."""

    recipe: Recipe
    members: int
    settings: ComparisonSettings
    name: str
    log_all: bool = True

    def __post_init__(self) -> None:
        require_count("members", self.members)

    def parts(self) -> list[Part]:
        """Each network, with its comparison."""
        return [partial(self._prepare, member) for member in range(self.members)]

    def _prepare(self, member: int, context: Context) -> None:
        self._train_and_compare(context, self._task(context), member)

    def _task(self, context: Context) -> ImageTask:
        """What cannot run is refused before the images are read."""
        taken = set(context.scorers) & {*NETWORK_ROWS, *BLOCK_ROWS}
        if taken:
            raise InputError(f"scorers.{taken.pop()} has the name of one of the table's own rows; rename it")
        context.only_model()[1].architecture()
        return context.load(ImageTask)

    def _train_and_compare(self, context: Context, task: ImageTask, member: int) -> tuple[Tensors, Tensors]:
        log.info("Network %d of %d", member + 1, self.members)
        _, model = context.only_model()
        architecture = model.architecture()
        seed = context.cache.seed(architecture, task.name, member)
        trained = context.cache.call(
            train, architecture, *task.train, task.classes, self.recipe, seed, context.device, resumable=True
        )
        data = (task.classes, (task.train, task.validation, task.test), task.ood)
        methods = (context.scorers, self.settings, seed, context.device)
        compared = context.cache.call(compare_on_classifier, architecture, model.rgpr_layers, trained, *data, *methods)
        return trained, compared

    def _for_mlflow(self, row: Metric) -> Metric:
        is_minor = row.inference in (*BLOCK_ROWS, "laplace_evidence") or row.measures(PROBIT_ACCURACY)
        if self.log_all and not is_minor:
            return row
        return replace(row, is_detail=(row.quantity, row.ood_set) not in _HEADLINE)

    def __call__(self, context: Context) -> StageResult:
        task = self._task(context)
        if self.recipe.bfloat16 and context.device == "cpu":
            context.note("The networks train in bfloat16. stage.recipe.bfloat16=false takes float32, as other CPUs do.")
        averages = {"mean": [name for name in task.ood if name != FAR_AWAY], "paper_mean": task.published_sets}
        result = StageResult(
            tables=_tables(self.name, task, averages, self.settings.runs),
            labels={"inference": {"rgpr": "RGPR, tuned on NLL"}, "ood_set": task.labels | _MEANS},
        )
        members = []
        metrics = []
        for member in range(self.members):
            trained, compared = self._train_and_compare(context, task, member)
            members.append(compared)
            metrics += labelled(_network_rows(compared, averages, self.settings.floor, task.classes), network=member)
            result.curves[f"training_loss/network_{member + 1}"] = trained["loss"].tolist()

        ensemble = _summarised(compare_ensemble(members, task.test[1], list(task.ood)), averages)
        order = [*NETWORK_ROWS, *context.scorers, *BLOCK_ROWS]
        metrics = sorted(_with_errors(metrics) + ensemble, key=lambda row: order.index(row.inference))
        model, _ = context.only_model()
        result.metrics = labelled(map(self._for_mlflow, metrics), model=model)
        result.add(scaling_result(_mean_curves(members), task.classes))
        return result
