"""An audit from its start to its result: split, compare, choose, report."""

from dataclasses import replace
from typing import Any

from pipeline.auditing.bench import Bench
from pipeline.auditing.comparison import UNSAVED, Outcome, compare
from pipeline.auditing.entries import EXACT, Entry
from pipeline.auditing.options import AuditOptions, Host
from pipeline.auditing.report.figures import audit_figures
from pipeline.auditing.report.tables import audit_tables
from pipeline.auditing.report.verdict import answer, verdict
from pipeline.auditing.splits import split
from pipeline.auditing.subjects.subject import Subject
from pipeline.core.types import ANSWER, StageResult
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.fitting import Examples
from pipeline.detection.stored.format import FILE_NAME
from pipeline.detection.stored.settings import Packer
from pipeline.inputs.tables.targets import doubt_of_task, task_of
from pipeline.support.errors import InputError, require_choice
from pipeline.support.progress import announce_time

_DETECTOR_FILE = f"detector/{FILE_NAME}"


def _bench(subject: Subject, grouping: Grouping | None, options: AuditOptions, host: Host) -> Bench:
    data = subject.data
    task = task_of(data.y, data.task)
    examples = Examples(subject.representation, data.x, data.y, task, host.cache.seed("audit"), grouping)
    splits = split(subject, examples, options.false_alarm_rate, options.class_folds, host.cache.seed("splits"))
    return Bench(examples, splits, options, host.cache, subject.has_reverse_test, subject.fold_rows)


def _check_size(entries: dict[str, Entry], bench: Bench) -> None:
    gps: list[Any] = [entry.scorer for entry in entries.values() if entry.inference == EXACT]
    rows = len(bench.splits.rows["train"])
    queries = 4 * len(bench.splits.rows["report"])
    for gp in gps:
        # The best detector so far stays in memory while the next is fitted.
        gp.require_room(rows, others=1)
    announce_time("Fitting the GPs", sum(gp.seconds(rows, queries) for gp in gps))


def _result(subject: Subject, outcome: Outcome, options: AuditOptions, host: Host) -> StageResult:
    detector = outcome.detector
    splits = outcome.bench.splits
    findings = subject.findings(outcome)
    notes = [*outcome.notes, doubt_of_task(subject.data.y, subject.data.task, "dataset.")]
    needs = Packer()
    needs.pack([detector.representation, detector.scorer])
    if needs.needs_own_model:
        notes.append("The saved detector uses a model of your own: pass it with --model. No MLflow model is written.")
    is_served = subject.can_be_served and not needs.needs_own_model
    if options.serve_examples and not is_served:
        host.without_effect("stage.serve_examples", "this audit writes no MLflow model")
    in_words = verdict(outcome.trials, outcome.choice, detector, needs, findings.warnings, splits.folds)
    return StageResult(
        metrics=subject.logged(outcome) + findings.metrics,
        tables=audit_tables(outcome.hyperparameters),
        listings={ANSWER: answer(outcome.choice.trial, detector, splits)} | findings.listings,
        figures=findings.figures | audit_figures(outcome.trials, outcome.choice.trial, list(splits.ood)),
        notes=[*splits.notes, *findings.notes, *dict.fromkeys(filter(None, notes))],
        files={_DETECTOR_FILE: detector.save} | findings.files,
        summary=f"{in_words}\n\n{findings.summary}".strip(),
        served=replace(detector, serves_examples=options.serve_examples) if is_served else None,
        private=[_DETECTOR_FILE, *findings.private],
        # These names are what stage.choose takes, and a model's label would give its unfitted hyperparameters.
        labels={"model": {entry.name: entry.name for entry in outcome.entries.values()}},
    )


def run_audit(subject: Subject, configured: dict[str, Entry], options: AuditOptions, host: Host) -> StageResult:
    """Compares the `configured` methods, and any that the subject adds."""
    entries = subject.entries(configured)
    entries = {subject.default: entries[subject.default]} | entries
    if options.choose is not None:
        require_choice("stage.choose", options.choose, entries)
        if not entries[options.choose].can_be_saved:
            raise InputError(f"stage.choose={options.choose} {UNSAVED} Choose another, or leave stage.choose out.")
    seed = host.cache.seed("audit")
    bench = _bench(subject, subject.grouping(seed), options, host)
    shown = subject.grouping_shown_by(bench)
    if shown is not None:
        bench = _bench(subject, shown, options, host)
    _check_size(entries, bench)
    outcome = compare(bench, entries, subject.keeps_default, host)
    outcome.detector.calibration.require_reach(options.false_alarm_rate)
    outcome = replace(outcome, detector=subject.kept(outcome, seed))
    return _result(subject, outcome, options, host)
