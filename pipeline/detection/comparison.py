"""Evaluate all contenders on all sets, in a form that can be cached."""

from dataclasses import asdict

from torch import Tensor

from pipeline.analysis.class_quality import classification_quality
from pipeline.analysis.far_confidence import confidence_curves
from pipeline.analysis.metrics import ood_metrics
from pipeline.detection.contenders import ComparisonSettings, Contenders, Pair
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inference.trained.training import trained_network
from pipeline.models.model import Architecture
from pipeline.progress import progress
from pipeline.storage import Tensors, metrics_tensor, prefixed
from pipeline.types import Metric


def compare_on_classifier(
    architecture: Architecture,
    members: list[Tensors],
    classes: int,
    splits: tuple[Pair, Pair, Pair],
    ood: dict[str, Tensor],
    scorers: dict[str, Scorer],
    settings: ComparisonSettings,
    seed: int,
    device: str,
) -> Tensors:
    """`runs` holds a metric for each prediction run, in their order. Also `tuned` metrics, and `curves/…`."""
    train, validation, (x_test, y_test) = splits
    networks = [trained_network(architecture, x_test.shape[1:], classes, member, device) for member in members]
    contenders = Contenders(networks, train, validation, scorers, settings, seed)
    runs: list[Metric] = []

    def record(method: str, ood_set: str, values: dict[str, float]) -> None:
        runs.extend(Metric(metric, value, inference=method, ood_set=ood_set) for metric, value in values.items())

    inside = contenders.predict(x_test)
    for method, outcomes in inside.items():
        for outcome in outcomes:
            if outcome.probabilities is not None:
                record(method, "", classification_quality(outcome.probabilities, y_test))
    for ood_set, x in progress(ood.items(), "OOD sets"):
        for method, outcomes in contenders.predict(x).items():
            for familiar, outcome in zip(inside[method], outcomes, strict=True):
                record(method, ood_set, asdict(ood_metrics(familiar.score, outcome.score)))
                if outcome.probabilities is not None:
                    record(method, ood_set, {"confidence": float(outcome.probabilities.amax(1).mean())})

    tuned = [
        Metric("temperature", contenders.temperature, inference="temperature"),
        Metric("prior_precision", contenders.laplace.prior_precision, inference="laplace"),
    ]
    for method, variances in contenders.variances.items():
        layers = zip(contenders.rgpr.layers, variances.tolist(), strict=False)
        tuned += [Metric("residual_variance", value, inference=method, setting=layer) for layer, value in layers]
    curves = confidence_curves(contenders.rgpr, contenders.variances["rgpr_input"], x_test[:200])
    return {"runs": metrics_tensor(runs), "tuned": metrics_tensor(tuned)} | prefixed("curves", curves)
