"""Compare priors and baselines on a user's data, and keep the detector that does best."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.analysis.detection.detector import FILE_NAME, Detector, Method
from pipeline.analysis.detection.model_names import BASELINES, model_spec
from pipeline.analysis.detection.scorers import Settings
from pipeline.analysis.detection.targets import task_of
from pipeline.datasets.user_data import UserData
from pipeline.errors import InputError, require_choice, require_count
from pipeline.inference.exact import require_gaussian
from pipeline.models.network import as_kernel
from pipeline.stages.audit.figures import roc_curves, score_histograms
from pipeline.stages.audit.splits import split
from pipeline.stages.audit.trial import SIDE_ROWS, Bench, Trial
from pipeline.stages.audit.verdict import verdict
from pipeline.stages.context import Context
from pipeline.types import StageResult, Table

log = logging.getLogger(__name__)

_BY_METHOD = ("model", "inference")
_TABLES = {
    "audit": Table(
        "AUROC on each OOD set with its 95% bootstrap interval, beside the quality of the predictions.",
        ["auroc", "test_accuracy", "test_mse"],
        _BY_METHOD,
    ),
    "detection": Table(
        "All OOD metrics.", ["auroc", "aupr", "fpr95_id_positive", "fpr95_ood_positive"], ("ood_set", *_BY_METHOD)
    ),
    "choice": Table(
        "The mean AUROC on the selection rows, and the share of in-distribution report rows that is flagged.",
        ["selection_auroc", "false_alarm_rate"],
        _BY_METHOD,
    ),
    "reverse_test": Table(
        "The reverse test. A small p-value beside a large control means: certain about inputs unlike the data.",
        ["mmd", "p_value", "control_p_value"],
        _BY_METHOD,
    ),
    "hyperparameters": Table(
        "Hyperparameters, for scaled inputs.",
        ["lengthscale", "weight_variance", "bias_variance", "noise_variance"],
        _BY_METHOD,
    ),
}


def _methods(
    context: Context, baselines: Sequence[str], network: str, settings: Settings
) -> dict[tuple[str, str], Method]:
    for baseline in baselines:
        require_choice("baseline", baseline, BASELINES)
    for model in context.models.values():
        as_kernel(model)
    methods = {(name, "exact"): Method(model, None, settings) for name, model in context.models.items()}
    if context.inference != "exact":
        context.check(context.model(network), context.inference)
        inference = context.inferences[context.inference]
        methods[network, context.inference] = Method(context.model(network), inference, settings)
    return methods | {(name, "baseline"): Method(name, None, settings) for name in baselines}


def _notes(bench: Bench, chosen: Detector, priors: dict[str, Any], settings: Settings) -> list[str]:
    rows, notes = len(bench.splits.rows["train"]), [*bench.splits.notes, *chosen.encoder.notes]
    task = "none, as there is no target" if bench.task == "none" else bench.task
    notes.append(f"Task: {task}. Scaling ({bench.data.scaling}) was learned from the training rows alone.")
    how = {
        "fixed": "fixed as configured",
        "heuristic": "set by a heuristic: the length scale is the median distance to the √n-th nearest row",
        "marginal likelihood": "fitted by marginal likelihood, on at most 1,000 training rows",
    }
    notes.append(f"The GPs' hyperparameters were {how[priors['hyperparameters']]}.")
    if priors["kind"] == "inducing":
        notes.append(
            f"The GPs are approximate: {rows:,} training rows exceed max_exact_rows, "
            f"so each uses up to {settings.inducing_points} inducing points."
        )
    if rows > SIDE_ROWS:
        notes.append(f"The reverse test, and any fit without a class, use {SIDE_ROWS:,} of the training rows.")
    if shortage := chosen.shortage(bench.false_alarm_rate):
        notes.append(f"With the saved detector, {shortage}")
    if model_spec(chosen.method.model)["name"] == "own":
        notes.append("The saved detector uses a model of your own: pass it to bayes-ood score with --model.")
    return notes


def audit(
    context: Context,
    baselines: Sequence[str],
    network: str,
    choose: str | None,
    false_alarm_rate: float,
    class_folds: int,
    resamples: int,
    langevin_steps: int,
    **options: Any,
) -> StageResult:
    """Each model is tried as a GP. Any inference but `exact` adds the model `network`, fitted that way.

    The best mean AUROC on the selection rows wins, unless `choose` names a method. `options` are `Settings`.
    """
    require_count("class_folds", class_folds, 0)
    require_count("resamples", resamples)
    settings = Settings(noise_variance=require_gaussian(context.likelihood).variance, **options)
    methods = _methods(context, baselines, network, settings)
    handles = {key: key[0] if key[1] in ("exact", "baseline") else key[1] for key in methods}
    if choose is not None:
        require_choice("stage.choose", choose, list(handles.values()))
    data = context.load(UserData)
    task = task_of(data.y, data.task)
    if task == "none" and context.inference != "exact":
        raise InputError(f"inference={context.inference} fits a network, which needs dataset.target")
    splits = split(data, task, false_alarm_rate, class_folds, context.cache.seed("splits"))
    # The best detector so far stays in memory while the next is fitted.
    settings.require_room(len(splits.rows["train"]), posteriors=2)
    bench = Bench(context, data, task, splits, false_alarm_rate, resamples, langevin_steps)

    trials: list[Trial] = []
    kept: list[tuple[tuple[bool, bool, float], Trial, Detector]] = []
    abouts = []
    for key, method in methods.items():
        log.info("Trying %s", handles[key])
        trial, detector = bench.run(*key, replace(method, scaling=data.scaling))
        trials.append(trial)
        abouts.append(detector.about)
        if not trial.converged:
            context.note(f"{trial.name} has not converged. Raise inference.warmup, inference.draws or inference.thin.")
        rank = (handles[key] == choose, trial.converged, trial.selection_auroc)
        kept = [max([*kept, (rank, trial, detector)], key=lambda entry: entry[0])]
        del detector
    ((_, chosen_trial, chosen),) = kept

    def save(folder: Path) -> None:
        chosen.save(folder / FILE_NAME)

    return StageResult(
        metrics=[row for trial in trials for row in trial.metrics],
        tables=dict(_TABLES),
        figures={"roc_curves": roc_curves(trials), "score_histograms": score_histograms(trials)},
        notes=_notes(bench, chosen, abouts[0], settings),
        folders={"detector": save},
        summary=verdict(trials, chosen_trial),
    )
