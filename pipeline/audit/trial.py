"""Put one method through the audit."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.stats import norm
from torch import Tensor

from pipeline.analysis import quantities
from pipeline.analysis.metrics import bootstrap_intervals, ood_metrics
from pipeline.analysis.reverse_test import reverse_test
from pipeline.audit.entries import BASELINE, LAYER, VIEWS, Entry
from pipeline.audit.quantities import NOISE_OVER_SIGNAL, SELECTION_AUROC, SELECTION_FLAGGED
from pipeline.audit.readings import Readings
from pipeline.audit.splits import Splits
from pipeline.core.tensors import taken
from pipeline.core.types import Metric, Quantity
from pipeline.detection.calibrating import Examples
from pipeline.detection.calibration.conformal import Calibration, Evidence
from pipeline.detection.calibration.grouping import COPIES
from pipeline.detection.detector import Detector
from pipeline.detection.fitting import Training
from pipeline.detection.reading import Reading
from pipeline.detection.representations.table.guards import UNFAMILIAR
from pipeline.detection.scorers.scorer import FitReport, directly
from pipeline.stages.common.context import Context
from pipeline.support.errors import ConvergenceWarning
from pipeline.support.text import as_label

REVERSE_ROWS = 300
_DETECTION = (quantities.AUROC, quantities.AUPR, quantities.FPR95_ID_POSITIVE, quantities.FPR95_OOD_POSITIVE)
_SELECTION_RESAMPLES = 200
_ROWS_FOR_DISTANCES = 2000
ScorePair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Trial:
    """`scores` holds the method's own in-distribution and OOD scores of each set, on the report's rows.

    `thresholds` are where those are flagged. `selection` is the mean share flagged of the OOD rows kept for the
    choice, and then the same in resamples that all methods share.
    """

    name: str
    inference: str
    converged: bool
    selection: np.ndarray
    scores: dict[str, ScorePair]
    thresholds: dict[str, float]
    metrics: list[Metric]

    @property
    def is_prior(self) -> bool:
        return self.inference not in (BASELINE, VIEWS, LAYER)

    def rows(self, metric: str) -> list[Metric]:
        return [row for row in self.metrics if row.metric == metric]


class _Contest(NamedTuple):
    """One OOD set against one fit: the evidence of each part's rows."""

    calibration: Calibration
    inside: dict[str, Evidence]
    outside: dict[str, Evidence]

    def own_scores(self, part: str) -> ScorePair:
        return self.calibration.own_scores(self.inside[part]), self.calibration.own_scores(self.outside[part])

    def selection(self, rate: float, design_effect: float, random: np.random.Generator) -> np.ndarray:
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
        shares = (outside > np.sort(inside)[:, -allowed, None]).mean(1)
        return shares[0] + math.sqrt(design_effect) * (shares - shares[0])


def share_of(quantity: Quantity, flags: np.ndarray, ood_set: str = "", design_effect: float = 1.0) -> Metric:
    """With Wilson's 95% interval, where `design_effect` rows tell as much as one."""
    share, count = float(flags.mean()), max(1.0, len(flags) / design_effect)
    pull = norm.ppf(0.975) ** 2 / count
    centre, half = (share + pull / 2) / (1 + pull), math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return quantity.of(share, ood_set=ood_set, low=max(0.0, centre - half), high=min(1.0, centre + half))


@dataclass(frozen=True)
class Bench:
    """What all methods of an audit share. Only a table has the `reverse_test`, whose chains move its numbers."""

    context: Context
    examples: Examples
    splits: Splits
    false_alarm_rate: float
    resamples: int
    langevin_steps: int
    reverse_test: bool
    fold_rows: int

    @cached_property
    def _main(self) -> Readings:
        return Readings.of_all(self.examples, self.splits)

    @cached_property
    def _design_effect(self) -> float:
        """Of the report's rows, by their distance from the training rows. OOD rows are taken to have the same."""
        if self.examples.grouping.kind == COPIES:
            return 1.0
        known = self._main.training.reading.features[:_ROWS_FOR_DISTANCES]
        distances = torch.cdist(self._main.inside["report"].features, known).amin(1, keepdim=True)
        return float(self.examples.grouping.among(self.splits.rows["report"]).design_effect(distances.numpy())[0])

    @cached_property
    def _folds(self) -> list[Readings]:
        return [Readings.of_fold(self.examples, name, fold, self.fold_rows) for name, fold in self.splits.folds.items()]

    @cached_property
    def _for_reverse_test(self) -> tuple[Training, Any]:
        train, report = self.splits.rows["train"], self.splits.rows["report"][:REVERSE_ROWS]
        training = self._main.training if len(train) <= REVERSE_ROWS else self.examples.training(train[:REVERSE_ROWS])
        return training, training.representation.read(taken(self.examples.x, report))

    def ordinary_features(self) -> tuple[np.ndarray, Tensor]:
        """The rows of all parts, and their features."""
        readings = {"train": self._main.training.reading} | self._main.inside
        rows = np.concatenate([self.splits.rows[part] for part in readings])
        return rows, torch.cat([reading.features for reading in readings.values()])

    def fit(self, entry: Entry, training: Training) -> Detector:
        # A network's reading would take longer to hash than its scorers take to fit.
        is_cached = entry.can_be_saved and not isinstance(entry.scorer.takes(training.reading), Reading)
        call = self.context.cache.call if is_cached else directly
        # The audit reports convergence itself, for cached fits too.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return training.detector(entry.scorer, entry.predicting, call)

    def _calibrated(self, entry: Entry, readings: Readings) -> Detector:
        detector, evidence = self.fit(entry, readings.training).calibrated_with_evidence(
            [readings.inside["calibration"]], self.false_alarm_rate
        )
        if readings is not self._main:
            return detector
        return self.examples.made_cautious(detector, self.splits.rows["calibration"], evidence.own)

    def _quality(self, guess: pd.Series) -> dict[Quantity, float]:
        if self.examples.y is None or guess.isna().all():
            return {}
        truth = self.examples.y.iloc[self.splits.rows["report"]]
        if self.examples.task == "regression":
            return {quantities.TEST_MSE: np.square(guess.to_numpy() - truth.to_numpy()).mean()}
        return {quantities.TEST_ACCURACY: (guess.map(as_label).to_numpy() == truth.map(as_label).to_numpy()).mean()}

    def _reverse(self, entry: Entry, detector: Detector) -> dict[Quantity, float]:
        if not self.reverse_test or detector.scorer.report().gp is None:
            return {}
        training, report = self._for_reverse_test
        table: Any = training.representation
        x, held_out = training.reading.features, report.features[report.alarms.strengths[:, UNFAMILIAR] == 0]
        free = [feature for feature in table.encoder.continuous if x[:, feature].std() > 0]
        if not free or len(held_out) < 4:
            return {}
        low, high = x[:, free].aminmax(dim=0)
        bounds = np.stack([low - (high - low) / 2, high + (high - low) / 2], 1)
        posterior: Any = (detector if training is self._main.training else self.fit(entry, training)).scorer.report().gp
        seed = self.context.cache.seed("reverse test")
        test = reverse_test(posterior, x, held_out, bounds, count=50, steps=self.langevin_steps, free=free, seed=seed)
        return {
            quantities.MMD: test.mmd,
            quantities.P_VALUE: test.p_value,
            quantities.CONTROL_P_VALUE: test.control.p_value,
        }

    def _noise_over_signal(self, fit: FitReport) -> dict[Quantity, float]:
        """Unlike the noise variance, this compares across kernels. The local GP's prior variance is 1."""
        if (noise := fit.hyperparameters.get("noise_variance")) is None:
            return {}
        gp: Any = fit.gp
        signal = 1.0 if gp is None else float(gp.kernel(self._main.training.reading.features[:500], diag=True).mean())
        return {NOISE_OVER_SIGNAL: noise / signal if signal else float("inf")}

    def _flags(self, calibration: Calibration, evidence: Evidence) -> np.ndarray:
        return calibration.scores_of(evidence) > calibration.threshold(self.false_alarm_rate)

    def _detection(self, ood_set: str, contest: _Contest) -> list[Metric]:
        pair, metrics = contest.own_scores("report"), []
        intervals = bootstrap_intervals(*pair, self.resamples, self.context.cache.seed("bootstrap"))
        measured = ood_metrics(*pair)
        for quantity in _DETECTION:
            value = getattr(measured, quantity.name)
            low, high = intervals.get(quantity.name, (None, None))
            if low is not None and high is not None and self._design_effect > 1:
                low, high = np.clip(
                    value + math.sqrt(self._design_effect) * (np.array([low, high]) - value), 0, 1
                ).tolist()
            metrics.append(quantity.of(value, ood_set=ood_set, low=low, high=high))
        flags = self._flags(contest.calibration, contest.outside["report"])
        return [*metrics, share_of(quantities.FLAGGED, flags, ood_set, self._design_effect)]

    def run(self, entry: Entry) -> tuple[Trial, Detector]:
        name, inference, rate = entry.name, entry.inference, self.false_alarm_rate
        contests, converged = {}, True
        for readings in (*self._folds, self._main):
            detector = self._calibrated(entry, readings)
            fit = detector.scorer.report()
            converged &= fit.diagnostics.converged
            predictions, report = detector.outputs(readings.inside["report"])
            inside = {"selection": detector.evidence(readings.inside["selection"]), "report": report}
            for ood_set, parts in readings.outside.items():
                outside = {part: detector.evidence(reading) for part, reading in parts.items()}
                contests[ood_set] = _Contest(detector.calibration, inside, outside)

        # From here on, all is of the last fit, which has seen every class.
        random = np.random.default_rng(self.context.cache.seed("selection"))
        selection = np.mean([contest.selection(rate, self._design_effect, random) for contest in contests.values()], 0)
        auroc = np.mean([ood_metrics(*contest.own_scores("selection")).auroc for contest in contests.values()])
        values = {SELECTION_FLAGGED: selection[0], SELECTION_AUROC: auroc} | self._quality(pd.Series(predictions))
        metrics = [
            share_of(quantities.FALSE_ALARM_RATE, self._flags(detector.calibration, report), "", self._design_effect)
        ]
        values |= self._reverse(entry, detector)
        values |= {Quantity(name): value for name, value in fit.hyperparameters.items()}
        metrics += [quantity.of(value) for quantity, value in values.items()]
        metrics += [row for ood_set, contest in contests.items() for row in self._detection(ood_set, contest)]
        if fit.is_approximate:
            inference = "approximate"
        metrics = [replace(row, is_detail=entry.is_detail) for row in metrics]
        metrics += [quantity.of(value, is_detail=True) for quantity, value in self._noise_over_signal(fit).items()]
        metrics = [replace(row, model=name, inference=inference, converged=converged) for row in metrics]
        label = name if inference in ("exact", BASELINE, LAYER, name) else f"{name} ({inference})"
        scores = {ood_set: contest.own_scores("report") for ood_set, contest in contests.items()}
        thresholds = {ood_set: contest.calibration.threshold(rate) for ood_set, contest in contests.items()}
        return Trial(label, entry.inference, converged, selection, scores, thresholds, metrics), detector
