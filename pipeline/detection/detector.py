"""The one detector: inputs → representation → reading → scorer → score → calibration → p-value and flag."""

import warnings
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
from pipeline.detection.ordinary_rows import OrdinaryRows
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
    """All parts are fitted. `options` are those of the estimator that has fitted them, to fit the same way again.

    `ordinary` holds the rows to fit on then. `how_calibrated` says which rows were held out together, and `caveat` why
    the rate may not hold. If it `is_discreet`, its reasons hold nothing of the training data. As a served model it
    is, unless it `serves_examples`.
    """

    representation: Representation
    scorer: Scorer
    predictor: Predictor
    calibration: Calibration = field(default_factory=lambda: Calibration.stored(np.empty(0)))
    false_alarm_rate: float = 0.05
    options: dict[str, Any] = field(default_factory=dict)
    ordinary: OrdinaryRows | None = None
    caveat: str = ""
    how_calibrated: str = ""
    is_discreet: bool = False
    serves_examples: bool = False

    @property
    def doubts(self) -> list[str]:
        """Why its flags may be too many, or too few."""
        return list(filter(None, [self.caveat, self.calibration.blindness(self.false_alarm_rate)]))

    def _look(self, reading: Reading) -> tuple[Tensor | None, Evidence]:
        windows = reading.by_window()
        outputs, scores = self.scorer.outputs(self.scorer.takes(windows.reading))
        own = torch.as_tensor(scores).detach().double().numpy()
        if own.shape != (len(windows.reading),):
            raise InputError(f"the scorer gave scores of shape {own.shape} for {len(windows.reading)} rows")
        if reading.windows:
            outputs, own = None, np.maximum.reduceat(own, windows.starts)
        strengths, weights = reading.alarms or np.zeros((2, len(reading), 0))
        is_faulty = np.zeros(len(reading), bool) if reading.faults is None else reading.faults != ""
        lengths = np.ones(len(reading)) if reading.lengths is None else reading.lengths.numpy()
        return outputs, Evidence(own, strengths, weights, is_faulty, lengths)

    def evidence(self, reading: Reading) -> Evidence:
        return self._look(reading)[1]

    def outputs(self, reading: Reading) -> tuple[np.ndarray, Evidence]:
        """Predictions, and the evidence against each input."""
        outputs, evidence = self._look(reading)
        own = self.representation.predictions(reading)
        return self.predictor.predictions(reading, outputs) if own is None else own, evidence

    def scores(self, reading: Reading) -> Tensor:
        """The scorer's own, which need no calibration."""
        return torch.from_numpy(self.calibration.own_scores(self.evidence(reading)))

    def with_evidence(self, evidence: Evidence, false_alarm_rate: float) -> "Detector":
        """Calibrated on the evidence of inputs that its training never saw."""
        has_guards = evidence.strengths.shape[1] > 0
        penalty = _penalty(self.scorer, self.representation.known_features()) if has_guards else 0.0
        return replace(self, calibration=Calibration.of(evidence, penalty), false_alarm_rate=false_alarm_rate)

    def calibrated_with_evidence(self, held_out: Iterable[Reading], rate: float) -> tuple["Detector", Evidence]:
        parts, features = zip(*((self.evidence(own), own.features.float()) for own in held_out), strict=True)
        detector = replace(self, representation=self.representation.with_held_out(torch.cat(features)))
        return detector.with_evidence(evidence := Evidence.join(parts), rate), evidence

    def calibrated(self, held_out: Iterable[Reading], false_alarm_rate: float) -> "Detector":
        return self.calibrated_with_evidence(held_out, false_alarm_rate)[0]

    def _reasons(self, reading: Reading, evidence: Evidence, flags: np.ndarray) -> list[Reason]:
        reasons = [(fault, "") for fault in ([""] * len(reading) if reading.faults is None else reading.faults)]
        if not len(flagged := np.flatnonzero(flags & ~evidence.is_faulty)):
            return reasons
        is_scorers = self.calibration.own_scores(evidence)[flagged] > self.calibration.threshold(self.false_alarm_rate)
        explain = self.representation.discreet_reasons if self.is_discreet else self.representation.reasons
        for row, reason in zip(flagged, explain(reading, flagged, is_scorers), strict=True):
            reasons[row] = reason
        return reasons

    def assess(self, inputs: Any, *, with_reasons: bool = False) -> pd.DataFrame:
        """Each input's prediction, score, p_value and flag; `with_reasons` adds its `reason` and first `column`.

        No ordinary input is faulty, so one that is has a p-value of zero.
        """
        threshold, reasons = self.calibration.threshold(self.false_alarm_rate), []
        predictions, scores, faults = [], [], [np.zeros(0, bool)]
        for reading in self.representation.readings(inputs):
            predicted, evidence = self.outputs(reading)
            predictions.append(predicted)
            scores.append(self.calibration.scores_of(evidence))
            faults.append(evidence.is_faulty)
            if with_reasons:
                reasons += self._reasons(reading, evidence, scores[-1] > threshold)
        prediction, score = (np.concatenate(parts or [np.empty(0)]) for parts in (predictions, scores))
        is_faulty = np.concatenate(faults)
        values = prediction, score, self.calibration.p_values(score) * ~is_faulty, (score > threshold) | is_faulty
        columns = dict(zip(COLUMNS, values, strict=True))
        if with_reasons:
            columns["reason"], columns["column"] = np.array(reasons, object).reshape(-1, 2).T
        return pd.DataFrame(columns, inputs.index if isinstance(inputs, pd.DataFrame | pd.Series) else None)

    def for_discoveries(self, assessed: pd.DataFrame, false_discovery_rate: float) -> "Detector":
        """At the false-alarm rate that keeps this rate of false discoveries in a whole batch, as `assess` gave it."""
        level, weakness = self.calibration.discovery_level(assessed["p_value"].to_numpy(), false_discovery_rate)
        if weakness:
            warnings.warn(weakness, stacklevel=3)
        return replace(self, false_alarm_rate=level)

    def explain(self, inputs: Any) -> pd.Series:
        """The reason for each input's flag, or empty text."""
        return self.assess(inputs, with_reasons=True)["reason"].astype(str)

    def drift(self, *chunks: Any) -> Drift:
        """Test whether a batch of inputs, which may come in chunks, is like the training inputs."""
        readings = (reading for inputs in chunks for reading in self.representation.readings(inputs))
        scores, parts = [], []
        for reading in readings:
            parts.append(self.representation.compared(reading))
            if not self.representation.compares_whole_inputs:
                scores.append(self.calibration.scores_of(self.evidence(reading)))
        if not parts:
            raise InputError("a test of drift needs at least one row")
        if not scores:
            return self.representation.drift(parts)
        # The calibration's scores have a margin against ties.
        overall = self.representation.compared_scores(np.concatenate(scores), self.calibration.scores)
        return Drift.of(overall, self.representation.changes(parts))

    def save(self, path: str | Path) -> None:
        """One safetensors file, which `load_detector` and the commands read."""
        save_parts(path, vars(self))
