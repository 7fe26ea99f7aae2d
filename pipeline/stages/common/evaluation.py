"""Turn a fit into rows of metrics."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields, replace
from statistics import NormalDist, fmean, stdev
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pipeline.analysis.metrics import OODMetrics, auroc_error, ood_metrics
from pipeline.core.types import Dataset, Metric, Predictive, Table
from pipeline.inference.mcmc.convergence import CHAIN_MEASURES
from pipeline.inference.posterior import Posterior
from pipeline.stages.common.context import Context
from pipeline.support.errors import require_count
from pipeline.support.progress import progress

OOD_METRICS = [entry.name for entry in fields(OODMetrics)]
CONVERGENCE = Table("Convergence of function values: the worst of the probe points.", CHAIN_MEASURES)
QUALITY = ["train_accuracy", "test_accuracy", "test_mse"]
HELD_OUT = "held_out"
TARGET_METRICS = ["accuracy", "rmse", "nll", "coverage"]
AT_OOD_TARGETS = Table(
    "Predictions on held-out inputs, and on the OOD sets that have targets. The NLL and the coverage of the 90% "
    "interval are those of a normal with the predictive mean and variance.",
    TARGET_METRICS,
    ("model", "inference", "ood_set"),
)
_HALF_INTERVAL = NormalDist().inv_cdf(0.95)


def rows(values: dict[str, float], **labels: Any) -> list[Metric]:
    return [Metric(name, float(value), **labels) for name, value in values.items()]


def labelled(metrics: Iterable[Metric], **labels: Any) -> list[Metric]:
    return [replace(metric, **labels) for metric in metrics]


def summarise(metrics: Iterable[Metric], *, spread: bool = True) -> list[Metric]:
    """Merge rows with equal labels into their mean, with the sample standard deviation and the standard error."""
    groups: dict[Metric, list[Metric]] = defaultdict(list)
    for metric in metrics:
        groups[replace(metric, value=0.0, spread=0.0, error=0.0, converged=True)].append(metric)
    merged = []
    for labels, group in groups.items():
        values, converged = [row.value for row in group], all(row.converged for row in group)
        sd = stdev(values) if spread and len(group) > 1 else math.nan
        error = fmean(row.error for row in group) if math.isnan(sd) else sd / math.sqrt(len(group))
        merged.append(replace(labels, value=fmean(values), spread=sd, error=error, converged=converged))
    return merged


def mean_row(metric: str, values: Tensor, **labels: Any) -> Metric:
    """The mean of independent values, with its standard error."""
    values = values.double()
    error = float(values.std()) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return Metric(metric, float(values.mean()), error=error, **labels)


def detection_rows(inside: Tensor, outside: dict[str, Tensor]) -> list[Metric]:
    """OOD metrics for each set. Sets named `group/member` are averaged into `group`."""
    members = [
        replace(row, error=auroc_error(inside, scores)) if row.metric == "auroc" else row
        for name, scores in outside.items()
        for row in rows(asdict(ood_metrics(inside, scores)), ood_set=name.split("/")[0])
    ]
    return summarise(members, spread=False)


def _hits(dataset: Dataset, found: Predictive, y: Tensor) -> Tensor:
    return (dataset.y_train.unique()[found.mean.argmax(1)] if found.mean.ndim > 1 else found.mean.sign()) == y


def normal_losses(found: Predictive, y: Tensor, noise_variance: float) -> Tensor:
    """−log N(y | m, v + σ²) at each point."""
    return -torch.distributions.Normal(found.mean, (found.variance + noise_variance).sqrt()).log_prob(y)


def target_rows(dataset: Dataset, found: Predictive, y: Tensor, noise_variance: float | None) -> list[Metric]:
    if dataset.has_labels or noise_variance is None:
        return [mean_row("accuracy", _hits(dataset, found, y))]
    errors = (found.mean - y).abs()
    return [
        Metric("rmse", float(errors.square().mean().sqrt())),
        mean_row("nll", normal_losses(found, y, noise_variance)),
        mean_row("coverage", errors <= _HALF_INTERVAL * (found.variance + noise_variance).sqrt()),
    ]


def quality_rows(dataset: Dataset, train: Predictive, test: Predictive) -> list[Metric]:
    """Accuracy for classes. Else the squared error, against the noise-free function where it is known."""
    if dataset.has_labels or test.mean.ndim > 1:
        hits = {"train": _hits(dataset, train, dataset.y_train), "test": _hits(dataset, test, dataset.y_test)}
        return [mean_row(f"{split}_accuracy", hit) for split, hit in hits.items()]
    truth = dataset.function(dataset.x_test) if dataset.function else dataset.y_test
    return [mean_row("test_mse", (test.mean - truth).square())]


def is_converged(posterior: Posterior) -> bool:
    return posterior.diagnostics.converged


def convergence_rows(posterior: Posterior) -> list[Metric]:
    return rows(posterior.diagnostics.measures, converged=is_converged(posterior))


def relative_distance(values: Tensor, reference: Tensor) -> float:
    return float((values - reference).norm() / reference.norm())


class Predictions(NamedTuple):
    train: Predictive
    test: Predictive
    outside: dict[str, Predictive]

    @classmethod
    def of(cls, context: Context, posterior: Posterior, dataset: Dataset) -> "Predictions":
        train, test = (context.predict(posterior, x) for x in (dataset.x_train, dataset.x_test))
        return cls(train, test, {name: context.predict(posterior, x) for name, x in dataset.ood.items()})


def evaluate(found: Predictions, posterior: Posterior, dataset: Dataset, *, also_rounded: bool = False) -> list[Metric]:
    """Predictive quality and OOD detection. `also_rounded` adds rows that rank by the variance, ties and all."""
    train, test, outside = found
    quality = quality_rows(dataset, train, test)
    metrics = quality + detection_rows(test.score, {name: fit.score for name, fit in outside.items()})
    if also_rounded:
        rounded = detection_rows(test.variance, {name: fit.variance for name, fit in outside.items()})
        metrics += labelled(quality + rounded, setting="rounded variance")
    metrics.append(mean_row("test_mean_std", test.overall_std))
    metrics += [mean_row("mean_std", fit.overall_std, ood_set=name) for name, fit in outside.items() if "/" not in name]
    if dataset.ood_targets:
        predicted = {HELD_OUT: test} | outside
        for name, y in ({HELD_OUT: dataset.y_test} | dataset.ood_targets).items():
            metrics += labelled(target_rows(dataset, predicted[name], y, posterior.noise_variance), ood_set=name)
    return labelled(metrics, converged=is_converged(posterior)) + convergence_rows(posterior)


def repeated(context: Context, vary: str, repeats: int) -> Iterator[Dataset]:
    """Data sets with the argument `vary` at 0, 1, …. Runs with different seeds share no data set."""
    require_count("repeats", repeats)
    first = context.seed * repeats if vary == "seed" else 0
    for index in progress(range(repeats), f"{vary}s"):
        yield context.dataset(**{vary: first + index})
