"""Compare priors and baselines on a user's data, and keep the detector that does best."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pipeline.audit.choice import best_so_far
from pipeline.audit.entries import LAYER, audit_entries
from pipeline.audit.network_data import NetworkData
from pipeline.audit.quantities import NOISE_OVER_SIGNAL
from pipeline.audit.report.figures import roc_curves, saved_detector, score_histograms
from pipeline.audit.report.verdict import answer, verdict
from pipeline.audit.splits import split
from pipeline.audit.subjects.network import NetworkSubject
from pipeline.audit.subjects.subject import Outcome, Subject
from pipeline.audit.subjects.table import TableSubject
from pipeline.audit.trial import Bench, Trial
from pipeline.core.types import ANSWER, StageResult, Table
from pipeline.detection.calibrating import Examples
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.stored.format import FILE_NAME
from pipeline.detection.stored.settings import Packer
from pipeline.inputs.tables.targets import doubt_of_task, task_of
from pipeline.inputs.user_data import UserData
from pipeline.stages.common.context import Context
from pipeline.support.errors import InputError, require_choice, require_count
from pipeline.support.progress import announce_time

log = logging.getLogger(__name__)

_UNSAVED = "is compared but never saved, since that would take pickle."
_HYPERPARAMETERS = (
    "Hyperparameters, for scaled inputs. Each kernel has a scale of its own, and so has its noise variance. Compare "
    "the noise over the prior variance, which is the kernel's mean value at the training inputs."
)
_MOST_DRAWN = 12
_BY_METHOD = ("model", "inference")
_TABLES = {
    "flagged": Table(
        "The share of each OOD set that each method flags as a detector, guards included, with its 95% interval.",
        ["flagged"],
        _BY_METHOD,
    ),
    "audit": Table(
        "AUROC of each method's own score with its 95% bootstrap interval, beside the quality of the predictions.",
        ["auroc", "test_accuracy", "test_mse"],
        _BY_METHOD,
    ),
    "detection": Table(
        "All OOD metrics.", ["auroc", "aupr", "fpr95_id_positive", "fpr95_ood_positive"], ("ood_set", *_BY_METHOD)
    ),
    "choice": Table(
        "Means over the OOD sets on the selection rows, and the share of in-distribution report rows that is flagged. "
        "For the saved method, also that of the latest rows.",
        ["selection_flagged", "selection_auroc", "false_alarm_rate", "false_alarm_rate_latest"],
        _BY_METHOD,
    ),
    "reverse_test": Table(
        "The reverse test. A small p-value beside a large control means: certain about inputs unlike the data.",
        ["mmd", "p_value", "control_p_value"],
        _BY_METHOD,
    ),
}


def _subject(context: Context) -> Subject:
    if isinstance(data := context.load((UserData, NetworkData)), NetworkData):
        return NetworkSubject(data, context)
    return TableSubject(data) if data.representation is None else Subject(data)


def _drawn(trials: list[Trial], saved: Trial) -> list[Trial]:
    """As many as a figure can tell apart: the default, the saved one, and the best others that are no single layer."""
    others = sorted((trial for trial in trials if trial.inference != LAYER), key=lambda trial: -trial.selection[0])
    names = list(dict.fromkeys(trial.name for trial in [trials[0], saved, *others]))[:_MOST_DRAWN]
    return [trial for trial in trials if trial.name in names]


def _check_size(gps: list[Any], rows: int, queries: int) -> None:
    for gp in gps:
        # The best detector so far stays in memory while the next is fitted.
        gp.require_room(rows, others=1)
    announce_time("Fitting the GPs", sum(gp.seconds(rows, queries) for gp in gps))


def audit(
    context: Context,
    baselines: Sequence[str] | None,
    network: str,
    choose: str | None,
    false_alarm_rate: float,
    class_folds: int,
    resamples: int,
    langevin_steps: int,
    neighbours: int = 5,
    serve_examples: bool = False,
    **options: Any,
) -> StageResult:
    """Each model is tried as a GP. Any inference but `exact` adds the model `network`, fitted that way.

    The default is saved, unless another flags clearly more, or `choose` names one. `options` are `GPScorer`'s.
    The scorer knn reads `neighbours` from the config. With `serve_examples`, the model's reasons quote training data.
    """
    require_count("class_folds", class_folds, 0)
    require_count("resamples", resamples)
    require_choice("stage.serve_examples", serve_examples, [True, False])
    usual, subject = audit_entries(context, baselines, network, **options), _subject(context)
    entries, seed = subject.entries(usual), context.cache.seed("audit")
    if choose is not None:
        require_choice("stage.choose", choose, entries)
        if not entries[choose].can_be_saved:
            raise InputError(f"stage.choose={choose} {_UNSAVED} Choose another, or leave stage.choose out.")
    grouping = subject.grouping(seed)
    data = subject.data
    task = task_of(data.y, data.task)
    if task == "none" and context.method().works_on == "weights":
        raise InputError(f"inference={context.inference} fits a network, which needs dataset.target")

    splits_seed = context.cache.seed("splits")

    def bench_under(grouping: Grouping | None) -> Bench:
        examples = Examples(subject.representation, data.x, data.y, task, seed, grouping)
        splits = split(data, examples, subject.shifted, false_alarm_rate, class_folds, splits_seed, subject.sets_among)
        sizes = resamples, langevin_steps, subject.has_reverse_test, subject.fold_rows
        return Bench(context, examples, splits, false_alarm_rate, *sizes)

    bench = bench_under(grouping)
    if shown := subject.grouping_shown_by(bench):
        bench = bench_under(shown)
    splits, gps = bench.splits, [entries[name].scorer for name in context.models]
    _check_size(gps, len(splits.rows["train"]), 4 * len(splits.rows["report"]))

    # The default comes first, and others must beat it.
    entries = {subject.default: entries[subject.default]} | entries
    trials: list[Trial] = []
    candidates: dict[str, Trial] = {}
    notes: list[str] = []
    reported: dict[str, float] = {}
    for handle, entry in entries.items():
        log.info("Trying %s", handle)
        trial, detector = bench.run(entry)
        trials.append(trial)
        fit = detector.scorer.report()
        notes += fit.notes
        reported |= fit.hyperparameters
        if not trial.converged:
            context.note(f"{trial.name} {fit.diagnostics.warning or 'has not converged without a class'}.")
        if entry.can_be_saved:
            candidates[handle] = trial
            choice = best_so_far(list(candidates.values()), candidates.get(choose or ""), subject.keeps_default)
            if choice.trial is trial:
                chosen, chosen_entry = detector, entry
        else:
            notes.append(f"{handle} {_UNSAVED}")
        del detector, fit

    chosen.calibration.require_reach(false_alarm_rate)
    chosen = subject.kept(chosen, chosen_entry, seed)
    found = subject.findings(Outcome(bench, entries, trials, chosen_entry, choice.trial, chosen))
    notes += filter(None, [doubt_of_task(data.y, data.task, "dataset.")])
    (needs := Packer()).pack([chosen.representation, chosen.scorer])
    if needs.needs_own_model:
        notes.append("The saved detector uses a model of your own: pass it with --model. No MLflow model is written.")
    is_served = subject.can_be_served and not needs.needs_own_model
    if serve_examples and not is_served:
        context.without_effect("stage.serve_examples", "this audit writes no MLflow model")
    drawn = _drawn(trials, choice.trial)
    figures = {"saved_detector": saved_detector(choice.trial), "roc_curves": roc_curves(drawn)}
    return StageResult(
        metrics=[row for trial in trials for row in trial.metrics] + found.metrics,
        tables=_TABLES | {"hyperparameters": Table(_HYPERPARAMETERS, [NOISE_OVER_SIGNAL.name, *reported], _BY_METHOD)},
        listings={ANSWER: answer(choice.trial, chosen, splits.descriptions)} | found.listings,
        figures=found.figures | figures | {"score_histograms": score_histograms(drawn, list(splits.ood))},
        notes=[*splits.notes, *found.notes, *dict.fromkeys(notes)],
        files={f"detector/{FILE_NAME}": chosen.save} | found.files,
        summary=f"{verdict(trials, choice, chosen, needs, found.warnings)}\n\n{found.summary}".strip(),
        served=replace(chosen, serves_examples=serve_examples) if is_served else None,
        private=[f"detector/{FILE_NAME}", *found.private],
        # These names are what stage.choose takes, and a model's label would give its unfitted hyperparameters.
        labels={"model": {entry.name: entry.name for entry in entries.values()}},
    )
