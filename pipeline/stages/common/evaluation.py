"""Turn a fit into rows of metrics."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields, replace
from statistics import fmean, stdev
from typing import Any

from torch import Tensor

from pipeline.analysis.metrics import OODMetrics, ood_metrics
from pipeline.errors import require_count
from pipeline.inference.mcmc.convergence import CHAIN_MEASURES
from pipeline.inference.posterior import Posterior
from pipeline.progress import progress
from pipeline.stages.common.context import Context
from pipeline.types import Dataset, Metric, Predictive, Table

OOD_METRICS = [entry.name for entry in fields(OODMetrics)]
CONVERGENCE = Table("Convergence of function values: the worst of the probe points.", CHAIN_MEASURES)


def rows(values: dict[str, float], **labels: Any) -> list[Metric]:
    return [Metric(name, float(value), **labels) for name, value in values.items()]


def labelled(metrics: Iterable[Metric], **labels: Any) -> list[Metric]:
    return [replace(metric, **labels) for metric in metrics]


def summarise(metrics: Iterable[Metric], *, spread: bool = True) -> list[Metric]:
    """Merge rows with equal labels into their mean and sample standard deviation."""
    groups: dict[Metric, list[Metric]] = defaultdict(list)
    for metric in metrics:
        groups[replace(metric, value=0.0, spread=0.0, converged=True)].append(metric)
    return [
        replace(
            labels,
            value=fmean(row.value for row in group),
            spread=stdev(row.value for row in group) if spread and len(group) > 1 else float("nan"),
            converged=all(row.converged for row in group),
        )
        for labels, group in groups.items()
    ]


def detection_rows(inside: Tensor, outside: dict[str, Tensor]) -> list[Metric]:
    """OOD metrics for each set. Sets named `group/member` are averaged into `group`."""
    members = [
        row
        for name, scores in outside.items()
        for row in rows(asdict(ood_metrics(inside, scores)), ood_set=name.split("/")[0])
    ]
    return summarise(members, spread=False)


def quality_rows(dataset: Dataset, train: Predictive, test: Predictive) -> list[Metric]:
    """Accuracy for labels. Else the squared error, against the noise-free function where it is known."""
    if dataset.has_labels:
        hits = {"train": train.mean.sign() == dataset.y_train, "test": test.mean.sign() == dataset.y_test}
        return rows({f"{split}_accuracy": float(hit.double().mean()) for split, hit in hits.items()})
    truth = dataset.function(dataset.x_test) if dataset.function else dataset.y_test
    return rows({"test_mse": float((test.mean - truth).square().mean())})


def is_converged(posterior: Posterior) -> bool:
    return posterior.diagnostics.converged


def convergence_rows(posterior: Posterior) -> list[Metric]:
    return rows(posterior.diagnostics.measures, converged=is_converged(posterior))


def relative_distance(values: Tensor, reference: Tensor) -> float:
    return float((values - reference).norm() / reference.norm())


def evaluate(context: Context, posterior: Posterior, dataset: Dataset, *, also_rounded: bool = False) -> list[Metric]:
    """Predictive quality and OOD detection. `also_rounded` adds rows that rank by the variance, ties and all."""
    train, test = (context.predict(posterior, x) for x in (dataset.x_train, dataset.x_test))
    outside = {name: context.predict(posterior, x) for name, x in dataset.ood.items()}
    quality = quality_rows(dataset, train, test)
    metrics = quality + detection_rows(test.score, {name: fit.score for name, fit in outside.items()})
    if also_rounded:
        rounded = detection_rows(test.variance, {name: fit.variance for name, fit in outside.items()})
        metrics += labelled(quality + rounded, setting="rounded variance")
    metrics.append(Metric("test_mean_std", float(test.std.mean())))
    metrics += [
        Metric("mean_std", float(fit.std.mean()), ood_set=name) for name, fit in outside.items() if "/" not in name
    ]
    return labelled(metrics, converged=is_converged(posterior)) + convergence_rows(posterior)


def quality_metrics(dataset: Dataset) -> list[str]:
    return ["train_accuracy", "test_accuracy"] if dataset.has_labels else ["test_mse"]


def repeated(context: Context, vary: str, repeats: int) -> Iterator[Dataset]:
    """Data sets with the argument `vary` at 0, 1, …. Runs with different seeds share no data set."""
    require_count("repeats", repeats)
    first = context.seed * repeats if vary == "seed" else 0
    for index in progress(range(repeats), f"{vary}s"):
        yield context.dataset(**{vary: first + index})
