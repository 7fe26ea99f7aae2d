"""ADBench under its published protocol: half the normal rows train, and the other half and all anomalies test."""

import warnings
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler

from pipeline.analysis.metrics import ood_metrics
from pipeline.core.types import Metric, StageResult, Table
from pipeline.datasets.adbench import AnomalySets
from pipeline.detection.estimators.table_detector import OODDetector
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inference.gp.exact import require_gaussian
from pipeline.stages.common.context import Context
from pipeline.support.errors import require_count
from pipeline.support.progress import progress

_DEFAULT = "local"
_MEANS = {"mean": "mean of sets", "large": "mean of the large sets", "shared": "mean of sets with published figures"}


def _split(x: np.ndarray, is_anomaly: np.ndarray, test_rows: int | None, seed: int) -> list[np.ndarray]:
    random = np.random.default_rng(seed)
    train, normal = np.array_split(random.permutation(np.flatnonzero(~is_anomaly)), 2)
    return [x[train], x[normal[:test_rows]], x[random.permutation(np.flatnonzero(is_anomaly))[:test_rows]]]


def _measured(parts: list[np.ndarray], scorers: dict[str, Scorer], seed: int) -> Iterator[tuple[str, str, float]]:
    """Each method, metric and value. The default scales for itself, and the others get standardised rows."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        detector = OODDetector(seed=seed).fit(parts[0])
    normal, anomalies = (detector.assess(x) for x in parts[1:])
    yield _DEFAULT, "auroc", ood_metrics(normal["score"], anomalies["score"]).auroc
    yield _DEFAULT, "false_alarm_rate", normal["flag"].mean()
    yield _DEFAULT, "flagged", anomalies["flag"].mean()
    scaler = StandardScaler().fit(parts[0])
    train, *tests = (torch.from_numpy(scaler.transform(x)) for x in parts)
    for name, scorer in scorers.items():
        yield name, "auroc", ood_metrics(*map(scorer.fit(train, None, seed).score, tests)).auroc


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
    context: Context, test_rows: int | None, large: int, published: dict[str, Any], **limits: Any
) -> StageResult:
    """The default detector, each model as a GP, and each scorer, with one configuration for all sets."""
    if test_rows is not None:
        require_count("test_rows", test_rows)
    noise, data = require_gaussian(context.likelihood).variance, context.load(AnomalySets)
    scorers = {
        name: GPScorer(model, noise, "fit", **limits) for name, model in context.models.items()
    } | context.scorers
    names = {method: f"{method}, published" for method in published["methods"]}
    metrics, large_sets = [], []
    for name in progress(data.files, "sets"):
        x, is_anomaly = data.read(name)
        parts = _split(x, is_anomaly, test_rows, context.cache.seed("split", name))
        large_sets += [name] * (len(parts[0]) > large)
        found = list(_measured(parts, scorers, context.seed))
        found += [
            (method, "auroc", value) for method, value in zip(names, published["sets"].get(name, []), strict=False)
        ]
        metrics += [Metric(what, float(value), model=who, ood_set=name, is_detail=True) for who, what, value in found]
    shared = [name for name in data.files if name in published["sets"]]
    groups = {"mean": list(data.files), "large": large_sets, "shared": shared * (len(shared) < len(data.files))}
    drawn = f" At most {test_rows:,} normal rows and as many anomalies are tested." if test_rows else ""
    return StageResult(
        metrics=[*_means(metrics, groups), *metrics],
        tables={
            "adbench": Table(f"AUROC over {len(data.files)} sets.{drawn}", ["auroc"], ("model",), list(_MEANS)),
            "adbench_sets": Table("AUROC on each set.", ["auroc"], ("ood_set",), across="model"),
            "adbench_flags": Table(
                "The default detector at a rate of 5%.", ["false_alarm_rate", "flagged"], ("ood_set",)
            ),
        },
        labels={
            "model": {name: name for name in scorers} | {_DEFAULT: "local GP (default)"} | names,
            "ood_set": _MEANS,
        },
    )
