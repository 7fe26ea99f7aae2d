"""Evaluate all methods on all sets, as plain tensors that can be cached."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from pipeline.analysis.calibration import classification_quality
from pipeline.analysis.classifier_methods import Methods, Pair, Settings
from pipeline.analysis.metrics import ood_metrics
from pipeline.analysis.scaling import confidence_curves
from pipeline.inference.training import trained_network
from pipeline.models.classifiers import Architecture
from pipeline.progress import progress
from pipeline.storage import Tensors, prefixed


def evaluate_methods(
    architecture: Architecture,
    members: list[Tensors],
    classes: int,
    splits: tuple[Pair, Pair, Pair],
    ood: dict[str, Tensor],
    settings: Settings,
    seed: int,
    device: str,
) -> Tensors:
    """`runs/METHOD/OOD SET/METRIC` holds a value for each prediction run. Also `tuned/…` and `curves/…`."""
    train, validation, (x_test, y_test) = splits
    networks = [trained_network(architecture, x_test.shape[1:], classes, member, device) for member in members]
    methods = Methods(networks, train, validation, settings, seed)
    runs: dict[str, list[float]] = defaultdict(list)

    def record(method: str, ood_set: str, values: dict[str, Any]) -> None:
        for metric, value in values.items():
            runs[f"runs/{method}/{ood_set}/{metric}"].append(float(value))

    inside = methods.predict(x_test)
    for method, outcomes in inside.items():
        for outcome in outcomes:
            if outcome.probabilities is not None:
                record(method, "", classification_quality(outcome.probabilities, y_test))
    for ood_set, x in progress(ood.items(), "OOD sets"):
        for method, outcomes in methods.predict(x).items():
            for familiar, outcome in zip(inside[method], outcomes, strict=True):
                record(method, ood_set, asdict(ood_metrics(familiar.score, outcome.score)))
                if outcome.probabilities is not None:
                    record(method, ood_set, {"confidence": outcome.probabilities.amax(1).mean()})

    tuned = {
        "temperature//temperature": methods.temperature,
        "laplace//prior_precision": methods.laplace.prior_precision,
    }
    for method, variances in methods.variances.items():
        tuned |= {
            f"{method}/{layer}/residual_variance": float(v)
            for layer, v in zip(methods.rgpr.layers, variances, strict=False)
        }
    numbers = runs | {f"tuned/{key}": [value] for key, value in tuned.items()}
    curves = confidence_curves(methods.rgpr, methods.variances["rgpr_input"], x_test[:200])
    return {key: torch.tensor(values, dtype=torch.float64) for key, values in numbers.items()} | prefixed(
        "curves", curves
    )
