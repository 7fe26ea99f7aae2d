"""The default detector against its rivals, on many tables with known anomalies."""

import warnings
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import StandardScaler

from pipeline.analysis.metrics import ood_metrics
from pipeline.core.types import Metric, StageResult, Table
from pipeline.datasets.adbench import AnomalySets
from pipeline.detection.estimators.table_detector import OODDetector
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.views import Views
from pipeline.inference.gp.exact import require_gaussian
from pipeline.stages.common.context import Context
from pipeline.support.errors import require_count
from pipeline.support.progress import progress

_DEFAULT = "views"
# These go through the whole detector, with its scaling and guards.
_DETECTORS: dict[str, Any] = {
    _DEFAULT: "views",
    "local": "local",
    "views_knn": Views(NearestNeighbours(5, averaged=True, skips_itself=True)),
}
_NAMES = {
    _DEFAULT: "four views (default)",
    "local": "local GP",
    "views_knn": "mean of five neighbours, in the four views",
    "knn": "mean of five neighbours",
    "nearest": "nearest neighbour",
    "fifth": "fifth neighbour",
}
_MEANS = {"mean": "mean of sets", "large": "mean of the large sets", "shared": "mean of sets with published figures"}


def _measured(parts: list[np.ndarray], scorers: dict[str, Scorer], seed: int) -> Iterator[tuple[str, str, float]]:
    """Each method, metric and value. The `scorers` get standardised rows."""
    for name, model in _DETECTORS.items():
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            detector = OODDetector(model, seed=seed).fit(parts[0])
        normal, anomalies = (detector.assess(x) for x in parts[1:])
        yield name, "auroc", ood_metrics(normal["score"], anomalies["score"]).auroc
        yield name, "false_alarm_rate", normal["flag"].mean()
        yield name, "flagged", anomalies["flag"].mean()
    scaler = StandardScaler().fit(parts[0])
    train, *tests = (torch.from_numpy(scaler.transform(x)) for x in parts)
    for name, scorer in scorers.items():
        yield name, "auroc", ood_metrics(*map(scorer.fit(train, None, seed).score, tests)).auroc


def _leads(metrics: list[Metric], groups: dict[str, list[str]]) -> Iterator[Metric]:
    """The default's AUROC less each method's, with the standard error of that difference over the sets."""
    auroc = pd.DataFrame([vars(row) for row in metrics if row.metric == "auroc"])
    auroc = auroc.pivot_table("value", "ood_set", "model", sort=False)
    for group, sets in groups.items():
        for model, values in auroc.loc[sets].dropna(axis=1).items():
            if len(sets) > 1 and model != _DEFAULT:
                lead = auroc.loc[sets, _DEFAULT] - values
                yield Metric("lead", lead.mean(), model=str(model), ood_set=group, error=lead.sem())


def _means(metrics: list[Metric], groups: dict[str, list[str]]) -> Iterator[Metric]:
    """Of each method that has all sets of the group."""
    for group, sets in groups.items():
        for model, metric in dict.fromkeys((row.model, row.metric) for row in metrics):
            values = [
                row.value for row in metrics if (row.model, row.metric) == (model, metric) and row.ood_set in sets
            ]
            if sets and len(values) == len(sets):
                yield Metric(metric, fmean(values), model=model, ood_set=group)


def anomaly_benchmark(
    context: Context, test_rows: int | None, large: int, published: dict[str, Any], name: str = "adbench", **limits: Any
) -> StageResult:
    """The default detector, each model as a GP, and each scorer, with one configuration for all sets.

    The tables' names start with `name`.
    """
    if test_rows is not None:
        require_count("test_rows", test_rows)
    noise, data = require_gaussian(context.likelihood).variance, context.load(AnomalySets)
    gps = {key: GPScorer(model, noise, "fit", **limits) for key, model in context.models.items()}
    scorers, names = gps | context.scorers, {method: f"{method}, published" for method in published["methods"]}
    metrics, large_sets = [], []
    for table in progress(data.files, "sets"):
        parts = data.split(table, test_rows, context.cache.seed("split", table))
        large_sets += [table] * (len(parts[0]) > large)
        found = list(_measured(parts, scorers, context.seed))
        found += [
            (method, "auroc", value) for method, value in zip(names, published["sets"].get(table, []), strict=False)
        ]
        metrics += [Metric(what, float(value), model=who, ood_set=table, is_detail=True) for who, what, value in found]
    shared = [table for table in data.files if table in published["sets"]]
    groups = {"mean": list(data.files), "large": large_sets, "shared": shared * (len(shared) < len(data.files))}
    drawn = f" At most {test_rows:,} normal rows and as many anomalies are tested." if test_rows else ""
    return StageResult(
        metrics=[*_means(metrics, groups), *_leads(metrics, groups), *metrics],
        tables={
            name: Table(f"AUROC over {len(data.files)} sets.{drawn}", ["auroc"], ("model",), list(_MEANS)),
            f"{name}_leads": Table(
                "The default's AUROC less each method's, set by set.", ["lead"], ("model",), shows_errors=True
            ),
            f"{name}_sets": Table("AUROC on each set.", ["auroc"], ("ood_set",), across="model"),
            f"{name}_flags": Table(
                "The detectors at a rate of 5%.", ["false_alarm_rate", "flagged"], ("ood_set", "model")
            ),
        },
        labels={"model": {key: key for key in scorers} | _NAMES | names, "ood_set": _MEANS},
    )
