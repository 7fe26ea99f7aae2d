"""The one detector: inputs → representation → reading → scorer → score → calibration → p-value and flag."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.analysis.drift import Drift
from pipeline.core.tensors import normal, seeded
from pipeline.detection.calibration.conformal import Calibration, Evidence
from pipeline.detection.prediction import Predictor
from pipeline.detection.reading import Reading
from pipeline.detection.representations.representation import Reason, Representation
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.stored.format import save_parts
from pipeline.support.errors import InputError

COLUMNS = ["prediction", "score", "p_value", "flag"]
_ROWS_FOR_PENALTY = 128


def _penalty(scorer: Scorer, features: Tensor) -> float:
    """The span of the finite scores of some training rows, and of the same rows moved far in random directions."""
    lengths = (features - features.median(0).values).norm(dim=1)
    distance = max(6 * float(lengths.median()), 2 * float(lengths.quantile(0.99))) or 1.0
    near = features[:_ROWS_FOR_PENALTY]
    far = near + distance * torch.nn.functional.normalize(normal(seeded(0), *near.shape))
    scores = scorer.score(torch.cat([near, far]))
    scores = scores[scores.isfinite()]
    return (float(scores.max() - scores.min()) if len(scores) else 0.0) or 1.0


@dataclass(frozen=True)
class Detector:
    """All parts are fitted. `options` are those of the estimator that has fitted them, to fit the same way again."""

    representation: Representation
    scorer: Scorer
    predictor: Predictor
    calibration: Calibration = field(default_factory=lambda: Calibration.stored(np.empty(0)))
    false_alarm_rate: float = 0.05
    options: dict[str, Any] = field(default_factory=dict)

    def _look(self, reading: Reading) -> tuple[Tensor | None, Evidence]:
        outputs, scores = self.scorer.outputs(self.scorer.takes(reading))
        if (own := torch.as_tensor(scores).detach().double().numpy()).shape != (len(reading),):
            raise InputError(f"the scorer gave scores of shape {own.shape} for {len(reading)} rows")
        return outputs, Evidence(own, *(reading.alarms or np.zeros((2, len(reading), 0))))

    def evidence(self, reading: Reading) -> Evidence:
        return self._look(reading)[1]

    def outputs(self, reading: Reading) -> tuple[np.ndarray, Evidence]:
        """Predictions, and the evidence against each input."""
        outputs, evidence = self._look(reading)
        return self.predictor.predictions(reading, outputs), evidence

    def scores(self, reading: Reading) -> Tensor:
        """The scorer's own, which need no calibration."""
        return torch.from_numpy(self.calibration.own_scores(self.evidence(reading)))

    def with_evidence(self, evidence: Evidence, false_alarm_rate: float) -> "Detector":
        """Calibrated on the evidence of inputs that its training never saw."""
        has_guards = evidence.strengths.shape[1] > 0
        penalty = _penalty(self.scorer, self.representation.known_features()) if has_guards else 0.0
        return replace(self, calibration=Calibration.of(evidence, penalty), false_alarm_rate=false_alarm_rate)

    def calibrated(self, held_out: Iterable[Reading], false_alarm_rate: float) -> "Detector":
        evidence, features = zip(*((self.evidence(own), own.features.float()) for own in held_out), strict=True)
        detector = replace(self, representation=self.representation.with_held_out(torch.cat(features)))
        return detector.with_evidence(Evidence.join(evidence), false_alarm_rate)

    def _reasons(self, reading: Reading, evidence: Evidence, flags: np.ndarray) -> list[Reason]:
        reasons, flagged = [("", "")] * len(reading), np.flatnonzero(flags)
        if not len(flagged):
            return reasons
        is_scorers = self.calibration.own_scores(evidence)[flagged] > self.calibration.threshold(self.false_alarm_rate)
        for row, reason in zip(flagged, self.representation.reasons(reading, flagged, is_scorers), strict=True):
            reasons[row] = reason
        return reasons

    def assess(self, inputs: Any, *, with_reasons: bool = False) -> pd.DataFrame:
        """Each input's prediction, score, p_value and flag; `with_reasons` adds its `reason` and first `column`."""
        threshold, reasons = self.calibration.threshold(self.false_alarm_rate), []
        predictions, scores = [], []
        for reading in self.representation.readings(inputs):
            predicted, evidence = self.outputs(reading)
            predictions.append(predicted)
            scores.append(self.calibration.scores_of(evidence))
            if with_reasons:
                reasons += self._reasons(reading, evidence, scores[-1] > threshold)
        prediction, score = (np.concatenate(parts or [np.empty(0)]) for parts in (predictions, scores))
        values = prediction, score, self.calibration.p_values(score), score > threshold
        columns = dict(zip(COLUMNS, values, strict=True))
        if with_reasons:
            columns["reason"], columns["column"] = np.array(reasons, object).reshape(-1, 2).T
        return pd.DataFrame(columns, inputs.index if isinstance(inputs, pd.DataFrame | pd.Series) else None)

    def explain(self, inputs: Any) -> pd.Series:
        """The reason for each input's flag, or empty text."""
        return self.assess(inputs, with_reasons=True)["reason"].astype(str)

    def drift(self, *chunks: Any) -> Drift:
        """Test whether a batch of inputs, which may come in chunks, is like the training inputs."""
        scores, parts = [], []
        for reading in (reading for inputs in chunks for reading in self.representation.readings(inputs)):
            scores.append(self.calibration.scores_of(self.evidence(reading)))
            parts.append(self.representation.compared(reading))
        if not scores:
            raise InputError("a test of drift needs at least one row")
        return Drift.of(np.concatenate(scores), self.calibration.scores, self.representation.changes(parts))

    def save(self, path: str | Path) -> None:
        """One safetensors file, which `load_detector` and the commands read."""
        save_parts(path, vars(self))
