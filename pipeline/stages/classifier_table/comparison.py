"""Evaluate all contenders on all sets, in a form that can be cached."""

from collections.abc import Sequence
from dataclasses import asdict

import torch
from torch import Tensor

from pipeline.analysis.class_quality import classification_quality
from pipeline.analysis.far_confidence import confidence_curves
from pipeline.analysis.metrics import ood_metrics
from pipeline.core.storage import Tensors, metrics_tensor, prefixed, section
from pipeline.core.types import Metric
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inference.trained.training import trained_network
from pipeline.models.model import Architecture
from pipeline.stages.classifier_table.contenders import ComparisonSettings, Contenders, Outcome, Pair
from pipeline.support.progress import progress


def _rows(values: dict[str, float], method: str, ood_set: str, setting: str = "") -> list[Metric]:
    return [Metric(name, value, inference=method, setting=setting, ood_set=ood_set) for name, value in values.items()]


def _quality(outcome: Outcome, y: Tensor) -> dict[str, float]:
    """The probit's accuracy is free of the draws' noise."""
    found = {} if outcome.probabilities is None else classification_quality(outcome.probabilities, y)
    if outcome.latent is not None:
        found["probit_accuracy"] = float((outcome.latent.probit_logits().argmax(1) == y).double().mean())
    return found


def _detection(inside: Outcome, outside: Outcome) -> dict[str, float]:
    confidence = {} if outside.probabilities is None else {"confidence": float(outside.probabilities.amax(1).mean())}
    return asdict(ood_metrics(inside.score, outside.score)) | confidence


def compare_on_classifier(
    architecture: Architecture,
    layers: str | Sequence[str],
    trained: Tensors,
    classes: int,
    splits: tuple[Pair, Pair, Pair],
    ood: dict[str, Tensor],
    scorers: dict[str, Scorer],
    settings: ComparisonSettings,
    seed: int,
    device: str,
) -> Tensors:
    """`runs` holds a metric for each prediction run, in their order, with any other floor as its setting.

    Also `tuned` metrics, `curves/…`, and for the ensemble the network's `probabilities/…` on each set.
    """
    train, validation, (x_test, y_test) = splits
    network = trained_network(architecture, x_test.shape[1:], classes, trained, device)
    contenders = Contenders(network, layers, train, validation, scorers, settings, seed)
    floors = ["", *(f"floor {floor:g}" for floor in settings.floors[1:])]
    inside, runs, probabilities = contenders.predict(x_test), [], {}
    for ood_set, x in progress([("", x_test), *ood.items()], "sets"):
        found = contenders.predict(x) if ood_set else inside
        probabilities[ood_set] = found["map", 0][0].probabilities
        for (method, floor), outcomes in found.items():
            for familiar, outcome in zip(inside[method, floor], outcomes, strict=True):
                values = _detection(familiar, outcome) if ood_set else _quality(outcome, y_test)
                runs += _rows(values, method, ood_set, floors[floor])

    tuned = [
        Metric("temperature", contenders.temperature, inference="temperature"),
        Metric("prior_precision", contenders.laplace.prior_precision, inference="laplace"),
        Metric("prior_precision", contenders.laplace_evidence.prior_precision, inference="laplace_evidence"),
    ]
    for method in ("rgpr_input", "rgpr", "rgpr_noise"):
        pairs = zip(contenders.rgpr.layers, contenders.variances[method, 0].tolist(), strict=False)
        tuned += [Metric("residual_variance", value, inference=method, setting=layer) for layer, value in pairs]
    curves = confidence_curves(
        contenders.rgpr, contenders.variances["rgpr_input", 0], x_test[:200], contenders.laplace_evidence
    )
    metrics = {"runs": metrics_tensor(runs), "tuned": metrics_tensor(tuned)}
    return metrics | prefixed("curves", curves) | prefixed("probabilities", probabilities)  # type: ignore[arg-type]


def compare_ensemble(members: list[Tensors], y_test: Tensor, ood_sets: Sequence[str]) -> list[Metric]:
    """From what `compare_on_classifier` gave for each member."""

    def mean_outcome(ood_set: str) -> Outcome:
        return Outcome.of(torch.stack([section("probabilities", member)[ood_set] for member in members]).mean(0))

    inside = mean_outcome("")
    others = [row for name in ood_sets for row in _rows(_detection(inside, mean_outcome(name)), "ensemble", name)]
    return _rows(_quality(inside, y_test), "ensemble", "") + others
