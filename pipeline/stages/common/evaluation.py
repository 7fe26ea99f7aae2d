"""Turn a fit into rows of metrics."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from statistics import NormalDist, fmean, stdev
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pipeline.analysis.metrics import auroc_error, ood_metrics
from pipeline.analysis.quantities import (
    AUPR,
    AUROC,
    FPR95_ID_POSITIVE,
    FPR95_OOD_POSITIVE,
    NLL,
    TEST_ACCURACY,
    TEST_MSE,
    TRAIN_ACCURACY,
    named,
)
from pipeline.core.types import Dataset, Metric, Predictive, Quantity, Table
from pipeline.inference.mcmc.convergence import CHAIN_MEASURES
from pipeline.inference.posterior import Posterior
from pipeline.stages.common.context import Context
from pipeline.stages.common.labels import HELD_OUT
from pipeline.support.errors import require_count
from pipeline.support.progress import progress

ACCURACY = Quantity("accuracy", is_percentage=True)
RMSE = Quantity("rmse", "RMSE")
COVERAGE = Quantity("coverage", "coverage of the 90% interval")
MEAN_STD = Quantity("mean_std", "mean σ")
TEST_MEAN_STD = Quantity("test_mean_std", "mean σ on test inputs")

OOD_METRICS = [AUROC, AUPR, FPR95_ID_POSITIVE, FPR95_OOD_POSITIVE]
QUALITY = [TRAIN_ACCURACY, TEST_ACCURACY, TEST_MSE]
TARGET_METRICS = [ACCURACY, RMSE, NLL, COVERAGE]
CONVERGENCE = Table("Convergence of function values: the worst of the probe points.", CHAIN_MEASURES)
AT_OOD_TARGETS = Table(
    "Predictions on held-out inputs, and on the OOD sets that have targets. The NLL and the coverage of the 90% "
    "interval are those of a normal with the predictive mean and variance.",
    TARGET_METRICS,
    ("model", "inference", "ood_set"),
)
_HALF_INTERVAL = NormalDist().inv_cdf(0.95)


def rows(values: Mapping[Quantity, Any], **labels: Any) -> list[Metric]:
    return [quantity.of(value, **labels) for quantity, value in values.items()]


def named_rows(values: Mapping[str, float], **labels: Any) -> list[Metric]:
    """Of numbers that come with their names alone, as a posterior's diagnostics do."""
    return [named(name).of(value, **labels) for name, value in values.items()]


def labelled(metrics: Iterable[Metric], **labels: Any) -> list[Metric]:
    return [replace(metric, **labels) for metric in metrics]


def summarise(metrics: Iterable[Metric], *, spread: bool = True) -> list[Metric]:
    """Merge rows with equal labels into their mean, with the sample standard deviation and the standard error."""
    groups: dict[Metric, list[Metric]] = defaultdict(list)
    for metric in metrics:
        groups[replace(metric, value=0.0, spread=0.0, error=0.0, converged=True)].append(metric)
    merged = []
    for labels, group in groups.items():
        values = [row.value for row in group]
        converged = all(row.converged for row in group)
        sd = stdev(values) if spread and len(group) > 1 else math.nan
        error = fmean(row.error for row in group) if math.isnan(sd) else sd / math.sqrt(len(group))
        merged.append(replace(labels, value=fmean(values), spread=sd, error=error, converged=converged))
    return merged


def mean_row(quantity: Quantity, values: Tensor, **labels: Any) -> Metric:
    """The mean of independent values, with its standard error."""
    values = values.double()
    error = float(values.std()) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return quantity.of(float(values.mean()), error=error, **labels)


def detection_rows(inside: Tensor, outside: dict[str, Tensor]) -> list[Metric]:
    """OOD metrics for each set. Sets named `group/member` are averaged into `group`."""
    members = []
    for name, scores in outside.items():
        for row in named_rows(asdict(ood_metrics(inside, scores)), ood_set=name.split("/")[0]):
            members.append(replace(row, error=auroc_error(inside, scores)) if row.measures(AUROC) else row)
    return summarise(members, spread=False)


def auroc_rows(inside: Tensor, outside: dict[str, Tensor]) -> list[Metric]:
    return [row for row in detection_rows(inside, outside) if row.measures(AUROC)]


def _hits(dataset: Dataset, predicted: Predictive, y: Tensor) -> Tensor:
    if predicted.mean.ndim > 1:
        return dataset.y_train.unique()[predicted.mean.argmax(1)] == y
    return predicted.mean.sign() == y


def normal_losses(predicted: Predictive, y: Tensor, noise_variance: float) -> Tensor:
    """−log N(y | m, v + σ²) at each point."""
    return -torch.distributions.Normal(predicted.mean, (predicted.variance + noise_variance).sqrt()).log_prob(y)


def target_rows(dataset: Dataset, predicted: Predictive, y: Tensor, noise_variance: float | None) -> list[Metric]:
    if dataset.has_labels or noise_variance is None:
        return [mean_row(ACCURACY, _hits(dataset, predicted, y))]
    errors = (predicted.mean - y).abs()
    return [
        RMSE.of(float(errors.square().mean().sqrt())),
        mean_row(NLL, normal_losses(predicted, y, noise_variance)),
        mean_row(COVERAGE, errors <= _HALF_INTERVAL * (predicted.variance + noise_variance).sqrt()),
    ]


def quality_rows(dataset: Dataset, train: Predictive, test: Predictive) -> list[Metric]:
    """Accuracy for classes. Else the squared error, against the noise-free function where it is known."""
    if dataset.has_labels or test.mean.ndim > 1:
        return [
            mean_row(TRAIN_ACCURACY, _hits(dataset, train, dataset.y_train)),
            mean_row(TEST_ACCURACY, _hits(dataset, test, dataset.y_test)),
        ]
    truth = dataset.function(dataset.x_test) if dataset.function else dataset.y_test
    return [mean_row(TEST_MSE, (test.mean - truth).square())]


def is_converged(posterior: Posterior) -> bool:
    return posterior.diagnostics.converged


def convergence_rows(posterior: Posterior) -> list[Metric]:
    return named_rows(posterior.diagnostics.measures, converged=is_converged(posterior))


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


def evaluate(
    predictions: Predictions, posterior: Posterior, dataset: Dataset, *, also_rounded: bool = False
) -> list[Metric]:
    """Predictive quality and OOD detection. `also_rounded` adds rows that rank by the variance, ties and all."""
    train, test, outside = predictions
    quality = quality_rows(dataset, train, test)
    metrics = quality + detection_rows(test.score, {name: fit.score for name, fit in outside.items()})
    if also_rounded:
        rounded = detection_rows(test.variance, {name: fit.variance for name, fit in outside.items()})
        metrics += labelled(quality + rounded, setting="rounded variance")
    metrics.append(mean_row(TEST_MEAN_STD, test.overall_std))
    metrics += [mean_row(MEAN_STD, fit.overall_std, ood_set=name) for name, fit in outside.items() if "/" not in name]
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
