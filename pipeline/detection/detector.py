"""The one detector: inputs → representation → reading → scorer → score → calibration → p-value and flag."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.analysis.drift import Drift
from pipeline.core.storage import Tensors
from pipeline.core.tensors import normal, seeded
from pipeline.detection.calibration.conformal import Calibration, Evidence
from pipeline.detection.drift_tests import Baseline
from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.prediction import Predictor
from pipeline.detection.reading import Reading
from pipeline.detection.reasons import Reason
from pipeline.detection.representations.representation import Representation
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.stored.format import save_parts
from pipeline.support.errors import InputError
from pipeline.support.warning import warn

COLUMNS = ["prediction", "score", "p_value", "flag"]
_ROWS_FOR_PENALTY = 128
Visit = Callable[[Reading, np.ndarray], None]


def _penalty(scorer: Scorer, features: Tensor) -> float:
    """The span of the finite scores of some training rows, and of the same rows moved far in random directions."""
    lengths = (features - features.median(0).values).norm(dim=1)
    distance = max(6 * float(lengths.median()), 2 * float(lengths.quantile(0.99))) or 1.0
    near = features[:_ROWS_FOR_PENALTY]
    far = near + distance * torch.nn.functional.normalize(normal(seeded(0), *near.shape))
    scores = scorer.score(torch.cat([near, far]))
    scores = scores[scores.isfinite()]
    span = float(scores.max() - scores.min()) if len(scores) else 0.0
    return span or 1.0


@dataclass(frozen=True)
class Detector:
    """All parts are fitted. `options` are those of the estimator that has fitted them, to fit the same way again.

    `ordinary` holds the rows to fit on then. `how_calibrated` says which rows were held out together, and `caveat` why
    the rate may not hold. If it `is_discreet`, its reasons hold nothing of the training data. As a served model it
    is, unless it `serves_examples`. `drift_state` is what its test of drift keeps of the held-out inputs. A `locator`
    gives the maps of pictures, where the scorer reads no patches.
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
    drift_state: Tensors = field(default_factory=dict)
    locator: Scorer | None = None

    @property
    def doubts(self) -> list[str]:
        """Why its flags may be too many, or too few."""
        return list(filter(None, [self.caveat, self.calibration.blindness(self.false_alarm_rate)]))

    @property
    def map_scorer(self) -> Any:
        """The part that scores a picture's patches. None if it holds none."""
        scorer = self.locator or self.scorer
        return scorer if scorer.has_patches else None

    def _scored(self, reading: Reading) -> tuple[Tensor | None, Evidence]:
        """The scorer's outputs, and the evidence. A long text has the highest score of its windows."""
        windows = reading.by_window()
        outputs, scores = self.scorer.outputs(self.scorer.takes(windows.reading))
        raw_scores = torch.as_tensor(scores).detach().double().numpy()
        if raw_scores.shape != (len(windows.reading),):
            raise InputError(f"the scorer gave scores of shape {raw_scores.shape} for {len(windows.reading)} rows")
        if windows.reading is reading:
            return outputs, reading.evidence(raw_scores)
        return None, reading.evidence(np.maximum.reduceat(raw_scores, windows.starts))

    def evidence(self, reading: Reading) -> Evidence:
        return self._scored(reading)[1]

    def outputs(self, reading: Reading) -> tuple[np.ndarray, Evidence]:
        """Predictions, and the evidence against each input."""
        outputs, evidence = self._scored(reading)
        predictions = self.representation.predictions(reading)
        if predictions is None:
            predictions = self.predictor.predictions(reading, outputs)
        return predictions, evidence

    def scores(self, reading: Reading) -> Tensor:
        """The scorer's own, which need no calibration."""
        return torch.from_numpy(self.calibration.finite_scores(self.evidence(reading)))

    def with_evidence(self, evidence: Evidence, false_alarm_rate: float) -> "Detector":
        """Calibrated on the evidence of inputs that its training never saw."""
        has_guards = evidence.strengths.shape[1] > 0
        penalty = _penalty(self.scorer, self.representation.known_features()) if has_guards else 0.0
        return replace(self, calibration=Calibration.of(evidence, penalty), false_alarm_rate=false_alarm_rate)

    def with_held_out(self, features: Tensor) -> "Detector":
        """Ready for tests of drift."""
        return replace(self, drift_state=self.representation.drift_test().learn(features))

    def calibrated(self, held_out: Iterable[Reading], false_alarm_rate: float) -> tuple["Detector", Evidence]:
        """On the readings of inputs that its training never saw, and with the evidence against those."""
        parts, features = [], []
        for reading in held_out:
            parts.append(self.evidence(reading))
            features.append(reading.features.float())
        evidence = Evidence.join(parts)
        return self.with_held_out(torch.cat(features)).with_evidence(evidence, false_alarm_rate), evidence

    def _reasons(self, reading: Reading, evidence: Evidence, flags: np.ndarray) -> list[Reason]:
        faults = [""] * len(reading) if reading.faults is None else reading.faults
        reasons = [Reason(fault) for fault in faults]
        flagged = np.flatnonzero(flags & ~evidence.is_faulty)
        if not len(flagged):
            return reasons
        threshold = self.calibration.threshold(self.false_alarm_rate)
        by_scorer = self.calibration.finite_scores(evidence)[flagged] > threshold
        explainer = self.representation.explainer()
        explain = explainer.discreet_reasons if self.is_discreet else explainer.reasons
        for row, reason in zip(flagged, explain(reading, flagged, by_scorer), strict=True):
            reasons[row] = reason
        return reasons

    def assess(self, inputs: Any, *, with_reasons: bool = False, visit: Visit | None = None) -> pd.DataFrame:
        """Each input's prediction, score, p_value and flag; `with_reasons` adds its `reason` and first `column`.

        No ordinary input is faulty, so one that is has a p-value of zero. `visit` sees each part's reading and flags.
        """
        threshold = self.calibration.threshold(self.false_alarm_rate)
        predictions, scores, faults, reasons = [], [], [], []
        for reading in self.representation.readings(inputs):
            predicted, evidence = self.outputs(reading)
            predictions.append(predicted)
            scores.append(self.calibration.scores_of(evidence))
            faults.append(evidence.is_faulty)
            if visit:
                visit(reading, scores[-1] > threshold)
            if with_reasons:
                reasons += self._reasons(reading, evidence, scores[-1] > threshold)
        score = np.concatenate(scores or [np.empty(0)])
        is_faulty = np.concatenate(faults or [np.empty(0, bool)])
        columns = {
            "prediction": np.concatenate(predictions or [np.empty(0)]),
            "score": score,
            "p_value": np.where(is_faulty, 0.0, self.calibration.p_values(score)),
            "flag": (score > threshold) | is_faulty,
        }
        if with_reasons:
            columns["reason"] = np.array([reason.words for reason in reasons], object)
            columns["column"] = np.array([reason.column for reason in reasons], object)
        return pd.DataFrame(columns, inputs.index if isinstance(inputs, pd.DataFrame | pd.Series) else None)

    def for_discoveries(self, assessed: pd.DataFrame, false_discovery_rate: float) -> "Detector":
        """At the false-alarm rate that keeps this rate of false discoveries in a whole batch, as `assess` gave it."""
        level, weakness = self.calibration.discovery_level(assessed["p_value"].to_numpy(), false_discovery_rate)
        warn(weakness)
        return replace(self, false_alarm_rate=level)

    def explain(self, inputs: Any) -> pd.Series:
        """The reason for each input's flag, or empty text."""
        return self.assess(inputs, with_reasons=True)["reason"].astype(str)

    def drift(self, *chunks: Any) -> Drift:
        """Test whether a batch of inputs, which may come in chunks, is like the training inputs."""
        readings = chain.from_iterable(map(self.representation.readings, chunks))
        first = next(readings, None)
        if first is None:
            raise InputError("a test of drift needs at least one row")

        def score(reading: Reading) -> np.ndarray:
            return self.calibration.scores_of(self.evidence(reading))

        # The calibration's scores have a margin against ties.
        baseline = Baseline(self.drift_state, self.calibration.scores, score)
        return self.representation.drift_test().run(chain([first], readings), baseline)

    def save(self, path: str | Path) -> None:
        """One safetensors file, which `load_detector` and the commands read."""
        save_parts(path, vars(self))
