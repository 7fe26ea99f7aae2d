"""The contract of a test of drift, and the test that suits any kind of input."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from pipeline.analysis.drift import Drift, Finding, compared_numbers, compared_tops
from pipeline.core.storage import Tensors, from_json_tensor, json_tensor
from pipeline.core.tensors import random_rows
from pipeline.detection.calibration.grouping import COPIES, Grouping, inflation
from pipeline.detection.reading import Reading

# The most inputs that a detector keeps to compare others with.
REFERENCE_ROWS = 2000
_INDEPENDENT: dict[str, Any] = {"kind": COPIES, "of_scores": 1.0, "thinning": 1.0, "thinning_of_features": 1.0}


class Baseline(NamedTuple):
    """What a detector knows of the held-out inputs: the test's `state`, and their `scores`. `score` gives a batch's."""

    state: Tensors
    scores: np.ndarray
    score: Callable[[Reading], np.ndarray]


class DriftTest(Protocol):
    def learn(self, held_out: Tensor) -> Tensors:
        """Its state, from the features of the inputs that have calibrated the detector."""

    def run(self, batch: Iterable[Any], baseline: Baseline) -> Drift:
        """For the readings of a batch, of which there is at least one."""


class FeatureDrift:
    """Tests whether a batch's scores are higher than the held-out inputs', and whether each feature differs.

    The training inputs would not do, as what was fitted to them sees them differently.
    """

    def learn(self, held_out: Tensor) -> Tensors:
        return {"held_out": held_out[random_rows(len(held_out), REFERENCE_ROWS, 0)].float()}

    def run(self, batch: Iterable[Reading], baseline: Baseline) -> Drift:
        features, scores = [], []
        for reading in batch:
            features.append(reading.features[~reading.is_faulty].float())
            scores.append(baseline.score(reading))
        state = baseline.state
        dependence = from_json_tensor(state["dependence"]) if "dependence" in state else _INDEPENDENT
        new, old = np.concatenate(scores), baseline.scores
        factor = inflation(dependence["kind"], dependence["of_scores"], dependence["thinning"], len(new), len(old))
        return Drift.of(compared_tops(new, old).deflated(factor), _by_feature(torch.cat(features), state, dependence))


def _by_feature(features: Tensor, state: Tensors, dependence: dict[str, Any]) -> dict[str, Finding]:
    if "held_out" not in state or not len(features):
        return {}
    batch = features.double().numpy()
    held_out = state["held_out"].double().numpy()
    design_effects = state.get("effects", torch.ones(batch.shape[1])).tolist()
    findings = {}
    for index, (new, old, design_effect) in enumerate(zip(batch.T, held_out.T, design_effects, strict=True)):
        # Rounding to a share of the size keeps float32's noise in a constant feature from looking like a change.
        finding = compared_numbers(new, old, max(old.std(), abs(old.mean())) or 1.0)
        factor = inflation(dependence["kind"], design_effect, dependence["thinning_of_features"], len(new), len(old))
        findings[f"feature {index}"] = finding.deflated(factor)
    return findings


def with_dependence(state: Tensors, held_out: Grouping, design_effect: float, thinning: float) -> Tensors:
    """A test's state, told how its `held_out` inputs belong together, and their scores' `design_effect`.

    Each of them stands for `thinning` inputs. A test that has kept none of them needs none of this.
    """
    if "held_out" not in state:
        return state
    kept = random_rows(len(held_out.labels), REFERENCE_ROWS, 0).numpy()
    design_effects = held_out.among(kept).design_effect(state["held_out"].numpy())
    dependence = {
        "kind": held_out.kind,
        "of_scores": design_effect,
        "thinning": thinning,
        "thinning_of_features": thinning * len(held_out.labels) / len(kept),
    }
    return state | {"dependence": json_tensor(dependence), "effects": torch.from_numpy(design_effects)}
