"""The default detector against its rivals, on many tables with known anomalies."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import StandardScaler

from pipeline.analysis.metrics import ood_metrics
from pipeline.analysis.quantities import AUROC, FALSE_ALARM_RATE, FLAGGED, LEAD
from pipeline.core.types import Metric, StageResult, Table
from pipeline.datasets.adbench import AnomalySets
from pipeline.detection.estimators.table_detector import OODDetector
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.views import Views
from pipeline.inference.gp.exact import require_gaussian
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled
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


def _measured(
    train: np.ndarray, normal: np.ndarray, anomalies: np.ndarray, scorers: dict[str, Scorer], seed: int
) -> Iterator[Metric]:
    """Of each method on one set. The `scorers` get standardised rows."""
    for name, model in _DETECTORS.items():
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            detector = OODDetector(model, seed=seed).fit(train)
        inside, outside = detector.assess(normal), detector.assess(anomalies)
        yield AUROC.of(ood_metrics(inside["score"], outside["score"]).auroc, model=name)
        yield FALSE_ALARM_RATE.of(inside["flag"].mean(), model=name)
        yield FLAGGED.of(outside["flag"].mean(), model=name)
    scaler = StandardScaler().fit(train)
    x_train, x_normal, x_anomalies = (torch.from_numpy(scaler.transform(x)) for x in (train, normal, anomalies))
    for name, scorer in scorers.items():
        fitted = scorer.fit(x_train, None, seed)
        yield AUROC.of(ood_metrics(fitted.score(x_normal), fitted.score(x_anomalies)).auroc, model=name)


def _leads(metrics: list[Metric], groups: dict[str, list[str]]) -> Iterator[Metric]:
    """The default's AUROC less each method's, with the standard error of that difference over the sets."""
    auroc = pd.DataFrame([vars(row) for row in metrics if row.measures(AUROC)])
    auroc = auroc.pivot_table("value", "ood_set", "model", sort=False)
    for group, sets in groups.items():
        for model, values in auroc.loc[sets].dropna(axis=1).items():
            if len(sets) > 1 and model != _DEFAULT:
                lead = auroc.loc[sets, _DEFAULT] - values
                yield LEAD.of(lead.mean(), model=str(model), ood_set=group, error=lead.sem())


def _means(metrics: list[Metric], groups: dict[str, list[str]]) -> Iterator[Metric]:
    """Of each method that has all sets of the group."""
    series = defaultdict(list)
    for row in metrics:
        series[row.model, row.quantity].append(row)
    for group, sets in groups.items():
        for (model, quantity), rows in series.items():
            values = [row.value for row in rows if row.ood_set in sets]
            if sets and len(values) == len(sets):
                yield quantity.of(fmean(values), model=model, ood_set=group)


def anomaly_benchmark(
    context: Context, test_rows: int | None, large: int, published: dict[str, Any], name: str = "adbench", **limits: Any
) -> StageResult:
    """The default detector, each model as a GP, and each scorer, with one configuration for all sets.

    The tables' names start with `name`.
    """
    if test_rows is not None:
        require_count("test_rows", test_rows)
    noise = require_gaussian(context.likelihood).noise_variance
    data = context.load(AnomalySets)
    gps = {key: GPScorer(model, noise, "fit", **limits) for key, model in context.models.items()}
    scorers = gps | context.scorers
    published_labels = {method: f"{method}, published" for method in published["methods"]}
    metrics = []
    large_sets = []
    for table in progress(data.files, "sets"):
        train, normal, anomalies = data.split(table, test_rows, context.cache.seed("split", table))
        if len(train) > large:
            large_sets.append(table)
        of_table = list(_measured(train, normal, anomalies, scorers, context.seed))
        for method, value in zip(published_labels, published["sets"].get(table, []), strict=False):
            of_table.append(AUROC.of(value, model=method))
        metrics += labelled(of_table, ood_set=table, is_detail=True)
    groups = {"mean": list(data.files), "large": large_sets}
    shared = [table for table in data.files if table in published["sets"]]
    if len(shared) < len(data.files):
        groups["shared"] = shared
    drawn = f" At most {test_rows:,} normal rows and as many anomalies are tested." if test_rows else ""
    return StageResult(
        metrics=[*_means(metrics, groups), *_leads(metrics, groups), *metrics],
        tables={
            name: Table(f"AUROC over {len(data.files)} sets.{drawn}", [AUROC], ("model",), list(_MEANS)),
            f"{name}_leads": Table(
                "The default's AUROC less each method's, set by set.", [LEAD], ("model",), shows_errors=True
            ),
            f"{name}_sets": Table("AUROC on each set.", [AUROC], ("ood_set",), across="model"),
            f"{name}_flags": Table("The detectors at a rate of 5%.", [FALSE_ALARM_RATE, FLAGGED], ("ood_set", "model")),
        },
        labels={"model": {key: key for key in scorers} | _NAMES | published_labels, "ood_set": _MEANS},
    )
