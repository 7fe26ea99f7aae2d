"""Compare priors and baselines on a user's data, and keep the detector that does best."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from pipeline.core.types import StageResult, Table
from pipeline.datasets.user_data import UserData
from pipeline.detection.detector import FILE_NAME, Detector
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.uncertainty import PosteriorScorer
from pipeline.detection.targets import task_of
from pipeline.inference.gp.exact import require_gaussian
from pipeline.stages.audit.choice import best_so_far
from pipeline.stages.audit.figures import roc_curves, saved_detector, score_histograms
from pipeline.stages.audit.splits import split
from pipeline.stages.audit.trial import FOLD_ROWS, REVERSE_ROWS, Bench, Trial
from pipeline.stages.audit.verdict import verdict
from pipeline.stages.common.context import Context
from pipeline.support.errors import InputError, require_choice, require_count
from pipeline.support.progress import announce_time

log = logging.getLogger(__name__)

_UNSAVED = "is compared but never saved, since that would take pickle."
_BY_METHOD = ("model", "inference")
_DEFAULT = "local"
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
        "Means over the OOD sets on the selection rows, and the share of in-distribution report rows that is flagged.",
        ["selection_flagged", "selection_auroc", "false_alarm_rate"],
        _BY_METHOD,
    ),
    "reverse_test": Table(
        "The reverse test. A small p-value beside a large control means: certain about inputs unlike the data.",
        ["mmd", "p_value", "control_p_value"],
        _BY_METHOD,
    ),
}


class _Entry(NamedTuple):
    """A scorer, and its labels in the tables."""

    name: str
    inference: str
    scorer: Scorer


def _adds_network(context: Context) -> bool:
    """Every audit has the exact GPs and the local one."""
    return not context.method().is_exact and context.inference != _DEFAULT


def _entries(context: Context, baselines: Sequence[str] | None, network: str, **options: Any) -> dict[str, _Entry]:
    """Each under the name that `choose` takes, with the default first."""
    noise = require_gaussian(context.likelihood).variance
    limits = {name: value for name, value in options.items() if name in ("max_exact_rows", "inducing_points")}
    entries = [(_DEFAULT, _Entry(_DEFAULT, _DEFAULT, LocalGPScorer(**limits)))]
    entries += [(name, _Entry(name, "exact", GPScorer(own, noise, **options))) for name, own in context.models.items()]
    if _adds_network(context):
        context.check(context.model(network))
        scorer = PosteriorScorer(context.model(network), noise, context.method())
        entries.append((context.inference, _Entry(network, context.inference, scorer)))
    for name in context.scorers if baselines is None else dict.fromkeys(baselines):
        require_choice("baseline", name, context.scorers)
        entries.append((name, _Entry(name, "baseline", context.scorers[name])))
    if twice := [name for name, count in Counter(name for name, _ in entries).items() if count > 1]:
        raise InputError(f"more than one of the models, scorers and inference methods is named {twice[0]}; rename one")
    return dict(entries)


def _notes(bench: Bench, chosen: Detector, scorers_notes: list[str]) -> list[str]:
    notes = [*bench.splits.notes, *chosen.encoder.notes]
    task = "none, as there is no target" if bench.task == "none" else bench.task
    notes.append(f"Task: {task}. Scaling ({bench.data.scaling}) was learned from the training rows alone.")
    notes += dict.fromkeys(scorers_notes)
    if len(bench.splits.rows["train"]) > REVERSE_ROWS:
        notes.append(
            f"The reverse test uses {REVERSE_ROWS} training rows, and a fit without a class up to {FOLD_ROWS}."
        )
    if chosen.scorer.needs_own_model:
        notes.append("The saved detector uses a model of your own: pass it with --model. No MLflow model is written.")
    return notes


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

    The local GP is saved, unless another flags clearly more, or `choose` names one. `options` are `GPScorer`'s.
    The scorer knn reads `neighbours` from the config.
    """
    require_count("class_folds", class_folds, 0)
    require_count("resamples", resamples)
    entries = _entries(context, baselines, network, **options)
    if choose is not None:
        require_choice("stage.choose", choose, entries)
        if not entries[choose].scorer.can_be_saved:
            raise InputError(f"stage.choose={choose} {_UNSAVED} Choose another, or leave stage.choose out.")
    data = context.load(UserData)
    task = task_of(data.y, data.task)
    if task == "none" and _adds_network(context):
        raise InputError(f"inference={context.inference} fits a network, which needs dataset.target")
    splits = split(data, task, false_alarm_rate, class_folds, context.cache.seed("splits"))
    rows, queries = len(splits.rows["train"]), 4 * len(splits.rows["report"])
    for entry in entries.values():
        # The best detector so far stays in memory while the next is fitted.
        entry.scorer.require_room(rows, others=1)
    announce_time("Fitting the GPs", sum(entry.scorer.seconds(rows, queries) for entry in entries.values()))
    bench = Bench(context, data, task, splits, false_alarm_rate, resamples, langevin_steps)

    trials: list[Trial] = []
    candidates: dict[str, Trial] = {}
    notes: list[str] = []
    reported: dict[str, float] = {}
    for handle, entry in entries.items():
        log.info("Trying %s", handle)
        trial, detector = bench.run(*entry)
        trials.append(trial)
        notes += detector.scorer.notes()
        reported |= detector.scorer.reported()
        if not trial.converged:
            context.note(f"{trial.name} {detector.scorer.diagnostics.warning or 'has not converged without a class'}.")
        if entry.scorer.can_be_saved:
            candidates[handle] = trial
            if (choice := best_so_far(list(candidates.values()), candidates.get(choose or ""))).trial is trial:
                chosen = detector
        else:
            notes.append(f"{handle} {_UNSAVED}")
        del detector

    return StageResult(
        metrics=[row for trial in trials for row in trial.metrics],
        tables=_TABLES | {"hyperparameters": Table("Hyperparameters, for scaled inputs.", list(reported), _BY_METHOD)},
        figures={
            "saved_detector": saved_detector(choice.trial),
            "roc_curves": roc_curves(trials),
            "score_histograms": score_histograms(trials, list(splits.ood)),
        },
        notes=_notes(bench, chosen, notes),
        files={f"detector/{FILE_NAME}": chosen.save},
        summary=verdict(trials, choice, chosen),
        served=None if chosen.scorer.needs_own_model else chosen,
        # These names are what stage.choose takes, and a model's label would give its unfitted hyperparameters.
        labels={"model": {entry.name: entry.name for entry in entries.values()}},
    )
