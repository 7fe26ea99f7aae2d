"""The methods that an audit compares."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.uncertainty import PosteriorScorer
from pipeline.detection.scorers.views import Views
from pipeline.detection.stored.settings import Packer
from pipeline.inference.gp.exact import require_gaussian
from pipeline.kernels.standard import rbf_kernel
from pipeline.models.kernel_models import as_model
from pipeline.stages.common.context import Context
from pipeline.support.errors import InputError, require_choice

VIEWS, LOCAL, BASELINE, LAYER = "views", "local", "baseline", "layer"


@dataclass(frozen=True)
class Entry:
    """A scorer with its labels in the tables. `predicting` is a GP that gives its predictions.

    If it `is_detail`, its numbers are in the tables and not in MLflow.
    """

    name: str
    inference: str
    scorer: Scorer
    predicting: GPScorer | None = None
    is_detail: bool = False

    @property
    def can_be_saved(self) -> bool:
        with suppress(InputError):
            return bool(Packer().pack(self.scorer))
        return False


def adds_method(context: Context) -> bool:
    """Every audit has the exact GPs and the local one, which are the methods in closed form."""
    return not context.method().is_closed_form


def _note_idle_options(context: Context, entries: dict[str, Entry]) -> None:
    if context.is_exact():
        for option in ("hyperparameters", "relative"):
            context.without_effect(f"inference.{option}", f"an audit takes stage.{option}")
    if not adds_method(context):
        context.without_effect("stage.network", f"inference={context.inference} fits no network")
    if "knn" not in entries:
        context.without_effect(
            "stage.neighbours", "the baseline knn is left out; the local GP has inference.neighbours"
        )


def audit_entries(context: Context, baselines: Sequence[str] | None, network: str, **options: Any) -> dict[str, Entry]:
    """Each under the name that `choose` takes. `options` are `GPScorer`'s."""
    noise, method = require_gaussian(context.likelihood).variance, context.method()
    limits = {name: value for name, value in options.items() if name in ("max_exact_rows", "inducing_points")}
    local = LocalGPScorer(**getattr(method, "options", {}) if method.stable_name == LOCAL else {})
    predicting = GPScorer(as_model(rbf_kernel()), **limits)
    entries = [(name, Entry(name, name, scorer, predicting)) for name, scorer in ((VIEWS, Views()), (LOCAL, local))]
    entries += [(name, Entry(name, "exact", GPScorer(own, noise, **options))) for name, own in context.models.items()]
    if adds_method(context):
        context.check(context.model(network))
        scorer = PosteriorScorer(context.model(network), noise, inference=method)
        entries.append((context.inference, Entry(network, context.inference, scorer)))
    for name in context.scorers if baselines is None else dict.fromkeys(baselines):
        require_choice("baseline", name, context.scorers)
        entries.append((name, Entry(name, BASELINE, context.scorers[name])))
    if twice := [name for name, count in Counter(name for name, _ in entries).items() if count > 1]:
        raise InputError(f"more than one of the models, scorers and inference methods is named {twice[0]}; rename one")
    _note_idle_options(context, dict(entries))
    return dict(entries)
