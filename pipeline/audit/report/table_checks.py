"""What an audit checks of a table beside the methods: whether the rate holds on later rows, and suspect rows."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from pipeline.audit.entries import Entry
from pipeline.audit.quantities import LATEST_FALSE_ALARMS
from pipeline.audit.trial import Bench, Trial, share_of
from pipeline.core.types import Listing, Metric, StageResult
from pipeline.detection.calibration.caveats import repeated_rows
from pipeline.detection.calibration.grouping import TIME, Grouping
from pipeline.detection.dependence.among_rows import flags_on_new
from pipeline.detection.scorers.scorer import Scorer
from pipeline.support.text import write_csv

SUSPECTS_FILE = "suspect_rows.csv"
_FEWEST_ROWS = 50
_MOST_SEARCHED, _MOST_SUSPECTS, _SUSPECTS_SHOWN = 50_000, 100, 5


@dataclass
class RateCheck:
    """`warnings` belong in the summary."""

    metrics: list[Metric] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_rate(bench: Bench, entry: Entry, trial: Trial) -> RateCheck:
    """The chosen method's false alarms on the latest rows."""
    examples, rate, (reported,) = bench.examples, bench.false_alarm_rate, trial.rows("false_alarm_rate")
    found = RateCheck(warnings=[repeated_rows(examples.grouping, rate, "dataset.")])
    if examples.grouping.kind == TIME:
        found.metrics.append(replace(reported, metric=LATEST_FALSE_ALARMS.name, label=LATEST_FALSE_ALARMS.label))
        if (reported.low or 0) > 2 * rate:
            found.warnings.append(
                f"The latest rows differ from the earlier ones: {reported.value:.0%} of them are flagged. If they are "
                "ordinary, the data move with time, and the detector needs an update as they do."
            )
    if examples.declared or len(examples.grouping.sizes) < _FEWEST_ROWS:
        return found
    fit, order = partial(bench.fit, replace(entry, predicting=None)), Grouping(np.arange(len(examples.x)), TIME)
    latest = share_of(LATEST_FALSE_ALARMS, flags_on_new(examples, order, fit, rate))
    found.metrics.append(
        replace(
            latest,
            model=reported.model,
            inference=reported.inference,
            converged=reported.converged,
            is_detail=reported.is_detail,
        )
    )
    found.notes.append(
        f"Fitted on the others alone, {trial.name} flags {latest.value:.1%} of the last rows of the file."
    )
    return found


def suspect_rows(bench: Bench, scorer: Scorer) -> pd.DataFrame:
    """The ordinary rows that the default `scorer` ranks highest, each against all the others."""
    examples = bench.examples
    rows = examples.thinned(np.arange(len(examples.x)), _MOST_SEARCHED)
    detector, x = examples.training(rows, with_targets=False).detector(scorer), examples.x.iloc[rows]
    readings = list(detector.representation.readings(x))
    detector, evidence = detector.calibrated_with_evidence(readings, bench.false_alarm_rate)
    scores = detector.calibration.scores_of(evidence, is_among_them=True)
    count = min(_MOST_SUSPECTS, int(np.ceil(bench.false_alarm_rate * len(rows))))
    highest = np.argsort(-scores, kind="stable")[:count]
    table, reading = detector.representation, detector.representation.read(x.iloc[highest])
    reasons = [words for words, _ in table.reasons(reading, np.arange(count), np.ones(count, bool))]
    return pd.DataFrame({"row": x.index[highest], "score": scores[highest], "reason": reasons})


def suspects_shown(suspects: pd.DataFrame) -> StageResult:
    shown = Listing("The most unusual of your ordinary rows.", suspects[["row", "reason"]].head(_SUSPECTS_SHOWN), True)
    return StageResult(
        summary=f"Faults among the training rows teach the detector that they are ordinary. {SUSPECTS_FILE} lists the "
        f"{len(suspects)} most unusual rows, to check by eye.",
        listings={"suspect_rows": shown},
        files={SUSPECTS_FILE: partial(write_csv, suspects)},
        private=[SUSPECTS_FILE],
    )
