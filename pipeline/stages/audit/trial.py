"""Put one method through the audit."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.analysis.metrics import bootstrap_intervals, ood_metrics
from pipeline.analysis.reverse_test import reverse_test
from pipeline.datasets.user_data import UserData
from pipeline.detection.detector import Detector
from pipeline.detection.scorers.scorer import Scorer
from pipeline.errors import ConvergenceWarning
from pipeline.stages.audit.splits import PARTS, Splits
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled, rows
from pipeline.text import as_label
from pipeline.types import Metric

SIDE_ROWS = 2000
ScorePair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Trial:
    """`scores` holds the in-distribution and the OOD scores of each set, on the report's rows."""

    name: str
    is_prior: bool
    converged: bool
    selection_auroc: float
    scores: dict[str, ScorePair]
    metrics: list[Metric]


@dataclass(frozen=True)
class Bench:
    """What all methods of an audit share."""

    context: Context
    data: UserData
    task: str
    splits: Splits
    false_alarm_rate: float
    resamples: int
    langevin_steps: int

    def _x(self, positions: np.ndarray) -> pd.DataFrame:
        return self.data.x.iloc[positions]

    def _fit(self, scorer: Scorer, positions: np.ndarray) -> Detector:
        y, cache = None if self.data.y is None else self.data.y.iloc[positions], self.context.cache
        # The audit reports convergence itself, for cached fits too.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return Detector.fit(
                scorer,
                self.data.schema,
                self._x(positions),
                y,
                task=self.task,
                scaling=self.data.scaling,
                seed=cache.seed("audit"),
                call=cache.call,
            )

    def _quality(self, assessed: pd.DataFrame) -> dict[str, float]:
        values = {"false_alarm_rate": assessed["flag"].mean()}
        if self.data.y is not None and assessed["prediction"].notna().any():
            truth, guess = self.data.y.iloc[self.splits.rows["report"]], assessed["prediction"]
            if self.task == "regression":
                values["test_mse"] = np.square(guess.to_numpy() - truth.to_numpy()).mean()
            else:
                values["test_accuracy"] = (guess.map(as_label).to_numpy() == truth.map(as_label).to_numpy()).mean()
        return values

    def _reverse(self, scorer: Scorer, detector: Detector) -> dict[str, float]:
        train = self.splits.rows["train"]
        if detector.scorer.gp is None or not detector.encoder.continuous:
            return {}
        if len(train) > SIDE_ROWS:
            detector = self._fit(scorer, train := train[:SIDE_ROWS])
        (x, _), (held_out, unfamiliar) = (
            detector.encoder.encode(self._x(part)) for part in (train, self.splits.rows["report"])
        )
        free = [feature for feature in detector.encoder.continuous if x[:, feature].std() > 0]
        if not free or (held_out := held_out[unfamiliar == 0]).shape[0] < 4:
            return {}
        low, high = x[:, free].aminmax(dim=0)
        bounds = np.stack([low - (high - low) / 2, high + (high - low) / 2], 1)
        posterior: Any = detector.scorer.gp
        seed = self.context.cache.seed("reverse test")
        test = reverse_test(posterior, x, held_out, bounds, count=50, steps=self.langevin_steps, free=free, seed=seed)
        return {"mmd": test.mmd, "p_value": test.p_value, "control_p_value": test.control.p_value}

    def run(self, name: str, inference: str, scorer: Scorer) -> tuple[Trial, Detector]:
        positions = self.splits.rows
        detector = self._fit(scorer, positions["train"]).calibrated(
            self._x(positions["calibration"]), self.false_alarm_rate
        )
        assessed = detector.assess(self._x(positions["report"]), self.false_alarm_rate)
        inside = {"selection": detector.scores(self._x(positions["selection"])), "report": assessed["score"].to_numpy()}
        pairs: dict[str, dict[str, ScorePair]] = {}
        converged = detector.scorer.diagnostics.converged
        for ood_set, fold in self.splits.folds.items():
            side = self._fit(scorer, fold.train[:SIDE_ROWS])
            converged &= side.scorer.diagnostics.converged
            pairs[ood_set] = {
                part: (side.scores(self._x(fold.inside[part])), side.scores(self._x(fold.outside[part])))
                for part in PARTS
            }
        for ood_set, parts in self.splits.ood.items():
            pairs[ood_set] = {part: (inside[part], detector.scores(parts[part])) for part in PARTS}

        selection = float(np.mean([ood_metrics(*parts["selection"]).auroc for parts in pairs.values()]))
        scores = {ood_set: parts["report"] for ood_set, parts in pairs.items()}
        metrics = rows(self._quality(assessed) | {"selection_auroc": selection} | self._reverse(scorer, detector))
        metrics += rows(detector.scorer.reported())
        for ood_set, pair in scores.items():
            intervals = bootstrap_intervals(*pair, self.resamples, self.context.cache.seed("bootstrap"))
            for metric, value in asdict(ood_metrics(*pair)).items():
                low, high = intervals.get(metric, (None, None))
                metrics.append(Metric(metric, value, ood_set=ood_set, low=low, high=high))
        if detector.scorer.is_approximate:
            inference = "approximate"
        metrics = labelled(metrics, model=name, inference=inference, converged=converged)
        label = name if inference in ("exact", "baseline") else f"{name} ({inference})"
        return Trial(label, scorer.is_prior, converged, selection, scores, metrics), detector
