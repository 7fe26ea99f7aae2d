"""Set a fitted detector's threshold, from the rows that were held out of its fit."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipeline.core.tensors import taken
from pipeline.detection.calibration.caveats import few_independent_rows
from pipeline.detection.calibration.conformal import Evidence
from pipeline.detection.calibration.grouping import COPIES, Grouping
from pipeline.detection.calibration.splitting import Split
from pipeline.detection.detector import Detector
from pipeline.detection.drift_tests import with_dependence
from pipeline.detection.fitting import Examples
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inputs.tables.copies import first_rows

_MOST_RECURRING = 2000
_HIGH_QUANTILE = 0.95


def _allowing_for_dependence(detector: Detector, grouping: Grouping, rows: np.ndarray, scores: np.ndarray) -> Detector:
    held_out = grouping.among(rows)
    # The threshold rests on the highest scores, but they are too few to show all their dependence.
    is_high = scores > np.quantile(scores, _HIGH_QUANTILE, method="lower")
    effect_of_highest, effect_of_all = held_out.design_effect(np.c_[is_high, scores])
    return replace(
        detector,
        calibration=detector.calibration.with_design_effect(math.sqrt(effect_of_highest * effect_of_all)),
        drift_state=with_dependence(detector.drift_state, held_out, effect_of_all, grouping.thinning_of(rows)),
        caveat=few_independent_rows(held_out, scores, effect_of_all, detector.false_alarm_rate),
        how_calibrated=grouping.in_words,
    )


def _allowing_for_recurrence(detector: Detector, examples: Examples) -> Detector:
    """Repeated rows were held out as copies. Where they recur instead, the threshold holds too."""
    sizes, labels = examples.grouping.sizes, examples.grouping.labels
    commonest = np.argsort(-sizes, kind="stable")[:_MOST_RECURRING]
    repeated = commonest[sizes[commonest] > 1]
    if not len(repeated):
        return detector
    scores = detector.assess(taken(examples.x, first_rows(labels)[repeated]))["score"].to_numpy()
    return replace(detector, calibration=detector.calibration.with_recurring(scores, sizes[repeated] / len(labels)))


def made_cautious(detector: Detector, examples: Examples, held_out: np.ndarray, evidence: Evidence) -> Detector:
    """For a detector that was calibrated on the `evidence` against these `held_out` rows, as if independent."""
    if examples.grouping.kind == COPIES:
        return _allowing_for_recurrence(detector, examples)
    return _allowing_for_dependence(detector, examples.grouping, held_out, evidence.raw_scores)


def calibrated_on(detector: Detector, examples: Examples, held_out: np.ndarray, rate: float) -> Detector:
    """For a detector that has not trained on the rows `held_out`."""
    detector, evidence = detector.calibrated(detector.representation.readings(taken(examples.x, held_out)), rate)
    return made_cautious(detector, examples, held_out, evidence)


def cross_calibrated(
    detector: Detector, examples: Examples, folds: Sequence[Split], twin: Scorer, rate: float
) -> Detector:
    """For a detector that trained on all rows. Each fold is scored by a fit of its scorer's `twin` that lacks it.

    Those fits know less, which errs towards fewer false alarms.
    """
    parts: list[Evidence] = []
    for fold in folds:
        without_fold = examples.training(fold.train, with_targets=False).detector(twin)
        parts += map(without_fold.evidence, without_fold.representation.readings(taken(examples.x, fold.held_out)))
    evidence = Evidence.join(parts)
    held_out = np.concatenate([fold.held_out for fold in folds])
    return made_cautious(detector.with_evidence(evidence, rate), examples, held_out, evidence)
