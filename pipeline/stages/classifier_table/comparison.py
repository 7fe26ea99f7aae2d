"""Evaluate all contenders on all sets, in a form that can be cached."""

from collections.abc import Sequence
from dataclasses import asdict

import torch
from torch import Tensor, nn

from pipeline.analysis.class_quality import classification_quality
from pipeline.analysis.far_confidence import confidence_curves
from pipeline.analysis.metrics import ood_metrics
from pipeline.analysis.quantities import CONFIDENCE, PROBIT_ACCURACY
from pipeline.core.storage import Tensors, metrics_tensor, prefixed, section
from pipeline.core.types import Metric, Quantity
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inference.trained.smooth_noise import smooth_noise
from pipeline.stages.classifier_table.contenders import ComparisonSettings, Contenders, Outcome, Pair
from pipeline.stages.common.evaluation import labelled, named_rows
from pipeline.support.errors import InputError
from pipeline.support.progress import progress

_FAR_INPUTS = 50
_TEMPERATURE = Quantity("temperature")
_PRIOR_PRECISION = Quantity("prior_precision")
_RESIDUAL_VARIANCE = Quantity("residual_variance")
TUNED = [_TEMPERATURE, _PRIOR_PRECISION, _RESIDUAL_VARIANCE]


def _quality(outcome: Outcome, y: Tensor) -> list[Metric]:
    """The probit's accuracy is free of the draws' noise."""
    metrics = []
    if outcome.probabilities is not None:
        metrics += named_rows(classification_quality(outcome.probabilities, y))
    if outcome.latent is not None:
        hits = outcome.latent.probit_logits().argmax(1) == y
        metrics.append(PROBIT_ACCURACY.of(float(hits.double().mean())))
    return metrics


def _detection(inside: Outcome, outside: Outcome) -> list[Metric]:
    metrics = named_rows(asdict(ood_metrics(inside.score, outside.score)))
    if outside.probabilities is not None:
        metrics.append(CONFIDENCE.of(float(outside.probabilities.amax(1).mean())))
    return metrics


def _tuned(contenders: Contenders) -> list[Metric]:
    metrics = [
        _TEMPERATURE.of(contenders.temperature, inference="temperature"),
        _PRIOR_PRECISION.of(contenders.laplace.prior_precision, inference="laplace"),
        _PRIOR_PRECISION.of(contenders.laplace_evidence.prior_precision, inference="laplace_evidence"),
    ]
    if contenders.laplace_noise:
        metrics.append(_PRIOR_PRECISION.of(contenders.laplace_noise.prior_precision, inference="laplace_noise"))
    for (method, floor), variances in contenders.variances.items():
        if floor:
            continue
        # RGPR on the input has the first layer's variance alone.
        for layer, variance in zip(contenders.rgpr.layers, variances.tolist(), strict=False):
            metrics.append(_RESIDUAL_VARIANCE.of(variance, inference=method, setting=layer))
    return metrics


def grey_noise(images: Tensor) -> Tensor:
    """Smooth noise from these images. As in the authors' code, it is grey."""
    return smooth_noise(images.mean(1, keepdim=True)).expand_as(images)


def _far_curves(contenders: Contenders, x: Tensor) -> Tensors:
    """Empty if the network cannot take inputs that large, as one with a square in it may not."""
    input_variance = contenders.variances["rgpr_input", 0]
    try:
        return confidence_curves(contenders.rgpr, input_variance, x[:_FAR_INPUTS], contenders.laplace_evidence)
    except InputError:
        return {}


def compare_on_classifier(
    network: nn.Module,
    layers: str | Sequence[str],
    splits: tuple[Pair, Pair, Pair],
    ood: dict[str, Tensor],
    outliers: Tensor | None,
    scorers: dict[str, Scorer],
    settings: ComparisonSettings,
    seed: int,
) -> Tensors:
    """`runs` holds a metric for each prediction run, in their order, with any other floor as its setting.

    Also `tuned` metrics, `curves/…`, and for the ensemble the network's `probabilities/…` on each set.
    """
    train, validation, (x_test, y_test) = splits
    contenders = Contenders(network, layers, train, validation, outliers, scorers, settings, seed)
    floors = ["", *(f"floor {floor:g}" for floor in settings.floors[1:])]
    inside = contenders.predict(x_test)
    runs = []
    probabilities = {}
    for ood_set, x in progress([("", x_test), *ood.items()], "sets"):
        predicted = contenders.predict(x) if ood_set else inside
        probabilities[ood_set] = predicted["map", 0][0].probabilities
        for (method, floor), outcomes in predicted.items():
            for familiar, outcome in zip(inside[method, floor], outcomes, strict=True):
                of_run = _detection(familiar, outcome) if ood_set else _quality(outcome, y_test)
                runs += labelled(of_run, inference=method, ood_set=ood_set, setting=floors[floor])
    curves = _far_curves(contenders, x_test)
    metrics = {"runs": metrics_tensor(runs), "tuned": metrics_tensor(_tuned(contenders))}
    return metrics | prefixed("curves", curves) | prefixed("probabilities", probabilities)  # type: ignore[arg-type]


def compare_ensemble(members: list[Tensors], y_test: Tensor, ood_sets: Sequence[str]) -> list[Metric]:
    """From what `compare_on_classifier` gave for each member."""

    def mean_outcome(ood_set: str) -> Outcome:
        return Outcome.of(torch.stack([section("probabilities", member)[ood_set] for member in members]).mean(0))

    inside = mean_outcome("")
    metrics = _quality(inside, y_test)
    for name in ood_sets:
        metrics += labelled(_detection(inside, mean_outcome(name)), ood_set=name)
    return labelled(metrics, inference="ensemble")
