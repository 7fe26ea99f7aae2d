"""Whether the false-alarm rate of a table's detector holds on the latest rows."""

from dataclasses import replace

from pipeline.analysis.quantities import FALSE_ALARM_RATE
from pipeline.auditing.bench import Bench
from pipeline.auditing.entries import Entry
from pipeline.auditing.quantities import LATEST_FALSE_ALARMS
from pipeline.auditing.report.findings import Findings
from pipeline.auditing.trial import Trial, share_of
from pipeline.detection.calibration.caveats import repeated_rows
from pipeline.detection.calibration.grouping import TIME, Grouping

_FEWEST_ROWS = 50


def check_rate(bench: Bench, entry: Entry, trial: Trial) -> Findings:
    """For the chosen method."""
    examples = bench.examples
    rate = bench.options.false_alarm_rate
    (reported,) = trial.rows(FALSE_ALARM_RATE)
    latest = replace(reported, metric=LATEST_FALSE_ALARMS.name, label=LATEST_FALSE_ALARMS.label)
    findings = Findings(warnings=[repeated_rows(examples.grouping, rate, "dataset.")])
    if examples.grouping.kind == TIME:
        findings.metrics.append(latest)
        if (reported.low or 0) > 2 * rate:
            findings.warnings.append(
                f"The latest rows differ from the earlier ones: {reported.value:.0%} of them are flagged. If they are "
                "ordinary, the data move with time, and the detector needs an update as they do."
            )
    if examples.declared or len(examples.grouping.sizes) < _FEWEST_ROWS:
        return findings
    last = share_of(LATEST_FALSE_ALARMS, bench.flags_on_new(entry, Grouping(examples.rows, TIME)))
    findings.metrics.append(replace(latest, value=last.value, low=last.low, high=last.high))
    findings.notes.append(
        f"Fitted on the others alone, {trial.name} flags {last.value:.1%} of the last rows of the file."
    )
    return findings
