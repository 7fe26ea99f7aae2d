"""Put one method through the audit."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from pipeline.analysis.metrics import bootstrap_intervals, ood_metrics
from pipeline.analysis.reverse_test import reverse_test
from pipeline.core.types import Metric
from pipeline.datasets.user_data import UserData
from pipeline.detection.calibration import Calibration, Evidence
from pipeline.detection.detector import Detector
from pipeline.detection.guards import odd_cells
from pipeline.detection.scorers.scorer import Scorer
from pipeline.stages.audit.splits import PARTS, Splits
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled, rows
from pipeline.support.errors import ConvergenceWarning
from pipeline.support.text import as_label

FOLD_ROWS, REVERSE_ROWS = 500, 300
_SELECTION_RESAMPLES = 200
ScorePair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Trial:
    """`scores` holds the method's own in-distribution and OOD scores of each set, on the report's rows.

    `thresholds` are where those are flagged. `selection` is the mean share flagged of the OOD rows kept for the
    choice, and then the same in resamples that all methods share.
    """

    name: str
    is_prior: bool
    converged: bool
    selection: np.ndarray
    scores: dict[str, ScorePair]
    thresholds: dict[str, float]
    metrics: list[Metric]

    def rows(self, metric: str) -> list[Metric]:
        return [row for row in self.metrics if row.metric == metric]


class _Contest(NamedTuple):
    """One OOD set against one fit: the evidence of each part's rows."""

    calibration: Calibration
    inside: dict[str, Evidence]
    outside: dict[str, Evidence]

    def own_scores(self, part: str) -> ScorePair:
        return self.inside[part].own, self.outside[part].own

    def selection(self, rate: float, random: np.random.Generator) -> np.ndarray:
        """The selection rows set a threshold of their own: a choice that saw the calibration rows would bias them."""
        calibration = Calibration.of(self.inside["selection"], self.calibration.penalty)
        inside = calibration.scores_of(self.inside["selection"], is_among_them=True)
        outside = calibration.scores_of(self.outside["selection"])
        inside, outside = (
            np.vstack([own, own[random.integers(len(own), size=(_SELECTION_RESAMPLES, len(own)))]])
            for own in (inside, outside)
        )
        # Resamples say little about the very highest scores.
        allowed = min(max(int(rate * (inside.shape[1] + 1)), 3), inside.shape[1])
        return (outside > np.sort(inside)[:, -allowed, None]).mean(1)


def _share(metric: str, flags: np.ndarray, ood_set: str = "") -> Metric:
    """With Wilson's 95% interval."""
    low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return Metric(metric, float(flags.mean()), ood_set=ood_set, low=float(low), high=float(high))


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

    def _calibrated(self, scorer: Scorer, train: np.ndarray, calibration: np.ndarray) -> Detector:
        detector = self._fit(scorer, train)
        return detector.calibrated(detector.evidence(self._x(calibration)), self.false_alarm_rate)

    def _quality(self, guess: pd.Series) -> dict[str, float]:
        if self.data.y is None or guess.isna().all():
            return {}
        truth = self.data.y.iloc[self.splits.rows["report"]]
        if self.task == "regression":
            return {"test_mse": np.square(guess.to_numpy() - truth.to_numpy()).mean()}
        return {"test_accuracy": (guess.map(as_label).to_numpy() == truth.map(as_label).to_numpy()).mean()}

    def _reverse(self, scorer: Scorer, detector: Detector) -> dict[str, float]:
        train = self.splits.rows["train"]
        if detector.scorer.gp is None or not detector.encoder.continuous:
            return {}
        if len(train) > REVERSE_ROWS:
            detector = self._fit(scorer, train := train[:REVERSE_ROWS])
        encoder = detector.encoder
        known, report = (encoder.cells(self._x(part)) for part in (train, self.splits.rows["report"][:REVERSE_ROWS]))
        x, held_out = encoder.features(known), encoder.features(report[~odd_cells(encoder, report)[0].any(1)])
        free = [feature for feature in detector.encoder.continuous if x[:, feature].std() > 0]
        if not free or len(held_out) < 4:
            return {}
        low, high = x[:, free].aminmax(dim=0)
        bounds = np.stack([low - (high - low) / 2, high + (high - low) / 2], 1)
        posterior: Any = detector.scorer.gp
        seed = self.context.cache.seed("reverse test")
        test = reverse_test(posterior, x, held_out, bounds, count=50, steps=self.langevin_steps, free=free, seed=seed)
        return {"mmd": test.mmd, "p_value": test.p_value, "control_p_value": test.control.p_value}

    def _flags(self, calibration: Calibration, evidence: Evidence) -> np.ndarray:
        return calibration.scores_of(evidence) > calibration.threshold(self.false_alarm_rate)

    def _detection(self, ood_set: str, contest: _Contest) -> list[Metric]:
        pair, metrics = contest.own_scores("report"), []
        intervals = bootstrap_intervals(*pair, self.resamples, self.context.cache.seed("bootstrap"))
        for metric, value in asdict(ood_metrics(*pair)).items():
            low, high = intervals.get(metric, (None, None))
            metrics.append(Metric(metric, value, ood_set=ood_set, low=low, high=high))
        return [*metrics, _share("flagged", self._flags(contest.calibration, contest.outside["report"]), ood_set)]

    def run(self, name: str, inference: str, scorer: Scorer) -> tuple[Trial, Detector]:
        positions, rate = self.splits.rows, self.false_alarm_rate
        detector = self._calibrated(scorer, positions["train"], positions["calibration"])
        predictions, report = detector.outputs(self._x(positions["report"]))
        inside = {"selection": detector.evidence(self._x(positions["selection"])), "report": report}
        contests, converged = {}, detector.scorer.diagnostics.converged
        for ood_set, fold in self.splits.folds.items():
            side = self._calibrated(scorer, fold.train[:FOLD_ROWS], fold.inside["calibration"][:FOLD_ROWS])
            converged &= side.scorer.diagnostics.converged
            known, unknown = (
                {part: side.evidence(self._x(own[part][:FOLD_ROWS])) for part in PARTS}
                for own in (fold.inside, fold.outside)
            )
            contests[ood_set] = _Contest(side.calibration, known, unknown)
        for ood_set, parts in self.splits.ood.items():
            outside = {part: detector.evidence(parts[part]) for part in PARTS}
            contests[ood_set] = _Contest(detector.calibration, inside, outside)

        random = np.random.default_rng(self.context.cache.seed("selection"))
        selection = np.mean([contest.selection(rate, random) for contest in contests.values()], 0)
        auroc = np.mean([ood_metrics(*contest.own_scores("selection")).auroc for contest in contests.values()])
        values = {"selection_flagged": selection[0], "selection_auroc": auroc} | self._quality(pd.Series(predictions))
        metrics = [_share("false_alarm_rate", self._flags(detector.calibration, report))]
        metrics += rows(values | self._reverse(scorer, detector) | detector.scorer.reported())
        metrics += [row for ood_set, contest in contests.items() for row in self._detection(ood_set, contest)]
        if detector.scorer.is_approximate:
            inference = "approximate"
        metrics = labelled(metrics, model=name, inference=inference, converged=converged)
        label = name if inference in ("exact", "baseline", name) else f"{name} ({inference})"
        scores = {ood_set: contest.own_scores("report") for ood_set, contest in contests.items()}
        thresholds = {ood_set: contest.calibration.threshold(rate) for ood_set, contest in contests.items()}
        return Trial(label, scorer.is_prior, converged, selection, scores, thresholds, metrics), detector
