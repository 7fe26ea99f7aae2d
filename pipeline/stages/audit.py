"""The audit as a stage: from a run's config to the methods that it compares, and to its subject."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pipeline.auditing.audit import run_audit
from pipeline.auditing.entries import BASELINE, EXACT, LOCAL, VIEWS, Entry
from pipeline.auditing.network_data import NetworkData
from pipeline.auditing.options import AuditOptions
from pipeline.auditing.subjects.network import NetworkSubject
from pipeline.auditing.subjects.subject import Subject
from pipeline.auditing.subjects.table import TableSubject
from pipeline.core.types import StageResult
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.uncertainty import PosteriorScorer
from pipeline.detection.scorers.views import Views
from pipeline.inference.gp.exact import require_gaussian
from pipeline.inputs.tables.targets import task_of
from pipeline.inputs.user_data import UserData
from pipeline.kernels.standard import rbf_kernel
from pipeline.models.kernel_models import as_model
from pipeline.stages.common.context import Context
from pipeline.support.errors import InputError, require_choice


def _note_idle_options(context: Context, entries: dict[str, Entry]) -> None:
    if context.is_exact():
        for option in ("hyperparameters", "relative"):
            context.without_effect(f"inference.{option}", f"an audit takes stage.{option}")
    if context.method().is_closed_form:
        context.without_effect("stage.network", f"inference={context.inference} fits no network")
    if "knn" not in entries:
        reason = "the baseline knn is left out; the local GP has inference.neighbours"
        context.without_effect("stage.neighbours", reason)


def _entries(context: Context, baselines: Sequence[str] | None, network: str, **options: Any) -> dict[str, Entry]:
    """Each under the name that `choose` takes. `options` are `GPScorer`'s."""
    noise = require_gaussian(context.likelihood).noise_variance
    method = context.method()
    limits = {name: value for name, value in options.items() if name in ("max_exact_rows", "inducing_points")}
    predicting = GPScorer(as_model(rbf_kernel()), **limits)
    local_options = getattr(method, "options", {}) if method.stable_name == LOCAL else {}
    entries = [
        (VIEWS, Entry(VIEWS, VIEWS, Views(), predicting)),
        (LOCAL, Entry(LOCAL, LOCAL, LocalGPScorer(**local_options), predicting)),
    ]
    for name, model in context.models.items():
        # A network that has no kernel is tried by the run's method alone.
        if name != network or method.is_closed_form or model.has_kernel:
            entries.append((name, Entry(name, EXACT, GPScorer(model, noise, **options))))
    # Every audit has the methods in closed form.
    if not method.is_closed_form:
        context.check(context.model(network))
        scorer = PosteriorScorer(context.model(network), noise, inference=method)
        entries.append((context.inference, Entry(network, context.inference, scorer)))
    for name in context.scorers if baselines is None else dict.fromkeys(baselines):
        require_choice("baseline", name, context.scorers)
        entries.append((name, Entry(name, BASELINE, context.scorers[name])))
    for name, count in Counter(name for name, _ in entries).items():
        if count > 1:
            raise InputError(f"more than one of the models, scorers and inference methods is named {name}; rename one")
    return dict(entries)


def _subject(context: Context) -> Subject:
    data = context.load((UserData, NetworkData))
    if isinstance(data, NetworkData):
        return NetworkSubject(data, context)
    return TableSubject(data) if data.representation is None else Subject(data)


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
    **gp_options: Any,
) -> StageResult:
    """Each model is tried as a GP. Any inference but `exact` adds the model `network`, fitted that way.

    The default is saved, unless another flags clearly more, or `choose` names one. `gp_options` are `GPScorer`'s.
    The scorer knn reads `neighbours` from the config. With `serve_examples`, the model's reasons quote training data.
    """
    options = AuditOptions(false_alarm_rate, choose, class_folds, resamples, langevin_steps, serve_examples)
    entries = _entries(context, baselines, network, **gp_options)
    _note_idle_options(context, entries)
    subject = _subject(context)
    if context.method().works_on == "weights" and task_of(subject.data.y, subject.data.task) == "none":
        raise InputError(f"inference={context.inference} fits a network, which needs dataset.target")
    return run_audit(subject, entries, options, context)
