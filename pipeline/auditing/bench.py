"""Put one method after another through an audit, on the same rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.analysis.metrics import ood_metrics
from pipeline.analysis.quantities import CONTROL_P_VALUE, FALSE_ALARM_RATE, MMD, P_VALUE, TEST_ACCURACY, TEST_MSE
from pipeline.analysis.reverse_test import reverse_test
from pipeline.auditing.contest import Contest
from pipeline.auditing.entries import BASELINE, EXACT, LAYER, Entry
from pipeline.auditing.options import AuditOptions
from pipeline.auditing.quantities import NOISE_OVER_SIGNAL, SELECTION_AUROC, SELECTION_FLAGGED
from pipeline.auditing.readings import Readings
from pipeline.auditing.splits import Splits
from pipeline.auditing.trial import Trial, share_of
from pipeline.core.cache import Cache
from pipeline.core.tensors import taken
from pipeline.core.types import Metric, Quantity
from pipeline.detection.calibrating import made_cautious
from pipeline.detection.calibration.grouping import COPIES, Grouping
from pipeline.detection.dependence.among_rows import flags_on_new
from pipeline.detection.detector import Detector
from pipeline.detection.fitting import Examples, Training
from pipeline.detection.reading import Reading
from pipeline.detection.representations.table.guards import UNFAMILIAR
from pipeline.detection.scorers.scorer import Call, FitReport, Scorer, directly
from pipeline.support.errors import ConvergenceWarning
from pipeline.support.text import as_label

REVERSE_ROWS = 300
_ROWS_FOR_DISTANCES = 2000
_ROWS_FOR_SIGNAL = 500


@dataclass(frozen=True)
class Bench:
    """What all methods of an audit share. A fit without a class has up to `fold_rows`.

    Only a table `has_reverse_test`, whose chains move its numbers.
    """

    examples: Examples
    splits: Splits
    options: AuditOptions
    cache: Cache
    has_reverse_test: bool
    fold_rows: int

    @cached_property
    def _main(self) -> Readings:
        return Readings.of_all(self.examples, self.splits)

    @cached_property
    def _folds(self) -> list[Readings]:
        return [Readings.of_fold(self.examples, name, fold, self.fold_rows) for name, fold in self.splits.folds.items()]

    @cached_property
    def _design_effect(self) -> float:
        """Of the report's rows, by their distance from the training rows. OOD rows are taken to have the same."""
        if self.examples.grouping.kind == COPIES:
            return 1.0
        known = self._main.training.reading.features[:_ROWS_FOR_DISTANCES]
        distances = torch.cdist(self._main.inside["report"].features, known).amin(1, keepdim=True)
        return float(self.examples.grouping.among(self.splits.rows["report"]).design_effect(distances.numpy())[0])

    def ordinary_features(self) -> tuple[np.ndarray, Tensor]:
        """The rows of all parts, and their features."""
        readings = {"train": self._main.training.reading} | self._main.inside
        rows = np.concatenate([self.splits.rows[part] for part in readings])
        return rows, torch.cat([reading.features for reading in readings.values()])

    @contextmanager
    def _fitting(self, entry: Entry, training: Training) -> Iterator[Call]:
        """Gives the cache, where that pays. The audit reports convergence itself, for cached fits too."""
        # A network's whole reading would take longer to hash than its scorers take to fit.
        takes_reading = isinstance(entry.scorer.takes(training.reading), Reading)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            yield self.cache.call if entry.can_be_saved and not takes_reading else directly

    def _fit(self, entry: Entry, training: Training) -> Detector:
        with self._fitting(entry, training) as call:
            return training.detector(entry.scorer, entry.predicting, call)

    def fitted(self, scorer: Scorer) -> Scorer:
        """On the training rows."""
        return self._main.training.detector(scorer).scorer

    def flags_on_new(self, entry: Entry, grouping: Grouping) -> np.ndarray:
        """Of the rows that this `grouping` holds out, by a fit on the others alone."""
        with self._fitting(entry, self._main.training) as call:
            return flags_on_new(self.examples, grouping, entry.scorer, self.options.false_alarm_rate, call)

    def _calibrated(self, entry: Entry, readings: Readings) -> Detector:
        detector = self._fit(entry, readings.training)
        detector, evidence = detector.calibrated([readings.inside["calibration"]], self.options.false_alarm_rate)
        if readings is not self._main:
            return detector
        return made_cautious(detector, self.examples, self.splits.rows["calibration"], evidence)

    def _quality(self, predictions: pd.Series) -> list[Metric]:
        if self.examples.y is None or predictions.isna().all():
            return []
        truth = self.examples.y.iloc[self.splits.rows["report"]]
        if self.examples.task == "regression":
            return [TEST_MSE.of(np.square(predictions.to_numpy() - truth.to_numpy()).mean())]
        return [TEST_ACCURACY.of((predictions.map(as_label).to_numpy() == truth.map(as_label).to_numpy()).mean())]

    @cached_property
    def _for_reverse_test(self) -> tuple[Training, Any]:
        train = self.splits.rows["train"]
        training = self._main.training if len(train) <= REVERSE_ROWS else self.examples.training(train[:REVERSE_ROWS])
        held_out = taken(self.examples.x, self.splits.rows["report"][:REVERSE_ROWS])
        return training, training.representation.read(held_out)

    def _reverse_test(self, entry: Entry, detector: Detector) -> list[Metric]:
        if not self.has_reverse_test or detector.scorer.report().gp is None:
            return []
        training, report = self._for_reverse_test
        table: Any = training.representation
        x = training.reading.features
        held_out = report.features[report.alarms.strengths[:, UNFAMILIAR] == 0]
        free = [feature for feature in table.encoder.continuous if x[:, feature].std() > 0]
        if not free or len(held_out) < 4:
            return []
        low, high = x[:, free].aminmax(dim=0)
        bounds = np.stack([low - (high - low) / 2, high + (high - low) / 2], 1)
        if training is not self._main.training:
            detector = self._fit(entry, training)
        posterior: Any = detector.scorer.report().gp
        steps = self.options.langevin_steps
        seed = self.cache.seed("reverse test")
        test = reverse_test(posterior, x, held_out, bounds, count=50, steps=steps, free=free, seed=seed)
        return [MMD.of(test.mmd), P_VALUE.of(test.p_value), CONTROL_P_VALUE.of(test.control.p_value)]

    def _noise_over_signal(self, fit: FitReport) -> list[Metric]:
        """Unlike the noise variance, this compares across kernels. The local GP's prior variance is 1."""
        noise = fit.hyperparameters.get("noise_variance")
        if noise is None:
            return []
        gp: Any = fit.gp
        features = self._main.training.reading.features[:_ROWS_FOR_SIGNAL]
        signal = 1.0 if gp is None else float(gp.kernel(features, diag=True).mean())
        return [NOISE_OVER_SIGNAL.of(noise / signal if signal else float("inf"), is_detail=True)]

    def run(self, entry: Entry) -> tuple[Trial, Detector]:
        rate = self.options.false_alarm_rate
        contests = {}
        converged = True
        for readings in (*self._folds, self._main):
            detector = self._calibrated(entry, readings)
            fit = detector.scorer.report()
            converged &= fit.diagnostics.converged
            predictions, on_report = detector.outputs(readings.inside["report"])
            inside = {"selection": detector.evidence(readings.inside["selection"]), "report": on_report}
            for ood_set, parts in readings.outside.items():
                outside = {part: detector.evidence(reading) for part, reading in parts.items()}
                contests[ood_set] = Contest(detector.calibration, inside, outside, rate, self._design_effect)

        # From here on, all is of the last fit, which has seen every class.
        random = np.random.default_rng(self.cache.seed("selection"))
        selection = np.mean([contest.selection(random) for contest in contests.values()], 0)
        selection_auroc = np.mean([ood_metrics(*contest.scores("selection")).auroc for contest in contests.values()])
        metrics = [
            share_of(FALSE_ALARM_RATE, detector.calibration.flags(on_report, rate), design_effect=self._design_effect),
            SELECTION_FLAGGED.of(selection[0]),
            SELECTION_AUROC.of(float(selection_auroc)),
            *self._quality(pd.Series(predictions)),
            *self._reverse_test(entry, detector),
            *(Quantity(name).of(value) for name, value in fit.hyperparameters.items()),
        ]
        for ood_set, contest in contests.items():
            metrics += contest.metrics(ood_set, self.options.resamples, self.cache.seed("bootstrap"))
        metrics += self._noise_over_signal(fit)
        inference = "approximate" if fit.is_approximate else entry.inference
        needs_no_suffix = inference in (EXACT, BASELINE, LAYER, entry.name)
        trial = Trial(
            name=entry.name if needs_no_suffix else f"{entry.name} ({inference})",
            inference=entry.inference,
            converged=converged,
            selection=selection,
            scores={ood_set: contest.scores("report") for ood_set, contest in contests.items()},
            thresholds={ood_set: contest.calibration.threshold(rate) for ood_set, contest in contests.items()},
            metrics=[replace(row, model=entry.name, inference=inference, converged=converged) for row in metrics],
        )
        return trial, detector
