"""Compare priors and baselines on a user's data, and keep the detector that does best."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pipeline.core.types import StageResult, Table
from pipeline.datasets.targets import doubt_of_task, task_of
from pipeline.datasets.user_data import UserData
from pipeline.detection.calibration.holding_out import Examples
from pipeline.detection.estimators.table_scorers import default_for
from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.representations.table.table import TableRows
from pipeline.detection.stored.format import FILE_NAME
from pipeline.detection.stored.settings import Packer
from pipeline.stages.audit.checks import SUSPECTS_FILE, RateCheck, check_rate, suspect_rows, suspects_in_words
from pipeline.stages.audit.choice import best_so_far
from pipeline.stages.audit.entries import audit_entries
from pipeline.stages.audit.figures import roc_curves, saved_detector, score_histograms
from pipeline.stages.audit.readings import FOLD_ROWS
from pipeline.stages.audit.splits import split
from pipeline.stages.audit.trial import REVERSE_ROWS, Bench, Trial
from pipeline.stages.audit.verdict import verdict
from pipeline.stages.common.context import Context
from pipeline.support.errors import InputError, require_choice, require_count
from pipeline.support.progress import announce_time
from pipeline.support.text import write_csv

log = logging.getLogger(__name__)

_UNSAVED = "is compared but never saved, since that would take pickle."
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


def _table_notes(bench: Bench, table: Any) -> list[str]:
    task = "none, as there is no target" if bench.examples.task == "none" else bench.examples.task
    notes = [*table.encoder.notes, f"Task: {task}. Scaling ({table.scaling}) was learned from the training rows alone."]
    if len(bench.splits.rows["train"]) > REVERSE_ROWS:
        notes.append(
            f"The reverse test uses {REVERSE_ROWS} training rows, and a fit without a class up to {FOLD_ROWS}."
        )
    return notes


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
    **options: Any,
) -> StageResult:
    """Each model is tried as a GP. Any inference but `exact` adds the model `network`, fitted that way.

    The default is saved, unless another flags clearly more, or `choose` names one. `options` are `GPScorer`'s.
    The scorer knn reads `neighbours` from the config.
    """
    require_count("class_folds", class_folds, 0)
    require_count("resamples", resamples)
    entries = audit_entries(context, baselines, network, **options)
    if choose is not None:
        require_choice("stage.choose", choose, entries)
        if not entries[choose].can_be_saved:
            raise InputError(f"stage.choose={choose} {_UNSAVED} Choose another, or leave stage.choose out.")
    data = context.load(UserData)
    task = task_of(data.y, data.task)
    if task == "none" and context.method().works_on == "weights":
        raise InputError(f"inference={context.inference} fits a network, which needs dataset.target")
    is_table, ordinary = data.representation is None, OrdinaryRows(data.x, data.y, data.groups, data.time)
    table = TableRows(data.schema, data.scaling, bounds=data.bounds, bad_cells=data.bad_cells)
    seed = context.cache.seed("audit")
    examples = Examples(data.representation or table, data.x, data.y, task, seed, ordinary.grouping)
    splits = split(data, examples, false_alarm_rate, class_folds, context.cache.seed("splits"))
    gps = [entries[name].scorer for name in context.models]
    _check_size(gps, len(splits.rows["train"]), 4 * len(splits.rows["report"]))
    bench = Bench(context, examples, splits, false_alarm_rate, resamples, langevin_steps, reverse_test=is_table)

    # The default comes first, and others must beat it.
    default = default_for(data.scaling if is_table else "none")
    entries = {default: entries[default]} | entries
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
            if (choice := best_so_far(list(candidates.values()), candidates.get(choose or ""))).trial is trial:
                chosen, chosen_entry = detector, entry
        else:
            notes.append(f"{handle} {_UNSAVED}")
        del detector, fit

    options = {"seed": examples.seed, "calibration_share": 0.25}
    chosen = replace(chosen, options=options, ordinary=ordinary if is_table else None)
    check = check_rate(bench, data, chosen_entry, choice.trial, chosen) if is_table else RateCheck()
    notes += [*check.notes, *filter(None, [doubt_of_task(data.y, data.task, "dataset.")])]
    (needs := Packer()).pack([chosen.representation, chosen.scorer])
    if needs.needs_own_model:
        notes.append("The saved detector uses a model of your own: pass it with --model. No MLflow model is written.")
    result = StageResult(
        metrics=[row for trial in trials for row in trial.metrics] + check.metrics,
        tables=_TABLES | {"hyperparameters": Table("Hyperparameters, for scaled inputs.", list(reported), _BY_METHOD)},
        figures={
            "saved_detector": saved_detector(choice.trial),
            "roc_curves": roc_curves(trials),
            "score_histograms": score_histograms(trials, list(splits.ood)),
        },
        notes=[*splits.notes, *(_table_notes(bench, chosen.representation) if is_table else []), *dict.fromkeys(notes)],
        files={f"detector/{FILE_NAME}": chosen.save},
        summary=verdict(trials, choice, chosen, needs, check.warnings),
        served=chosen if is_table and not needs.needs_own_model else None,
        # These names are what stage.choose takes, and a model's label would give its unfitted hyperparameters.
        labels={"model": {entry.name: entry.name for entry in entries.values()}},
    )
    if is_table:
        suspects = suspect_rows(bench, entries[default].scorer)
        result.summary += f"\n\n{suspects_in_words(suspects)}"
        result.files[SUSPECTS_FILE] = partial(write_csv, suspects)
    return result
