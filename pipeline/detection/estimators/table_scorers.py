"""Between `OODDetector`'s options and the scorers that they stand for."""

from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

from pipeline.core.naming import presets_of
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.presets import default_for
from pipeline.detection.scorers.scikit import as_scorer
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.uncertainty import PosteriorScorer
from pipeline.detection.scorers.views import Views
from pipeline.kernels.standard import rbf_kernel
from pipeline.models.kernel_models import as_model
from pipeline.models.model import Model
from pipeline.support.errors import require_choice, require_count
from pipeline.support.warning import warn_of_no_effect

_LIMITS = ("max_exact_rows", "inducing_points")
SCORERS_OPTIONS = ("inference", "hyperparameters", "noise_variance", "neighbours", "relative", *_LIMITS)
# These train on all rows, and leave predictions to a GP of their own.
CROSS_VALIDATED = (Views, LocalGPScorer)


class TableScorers(NamedTuple):
    """The `scorer`, and any GP that predicts for it."""

    scorer: Scorer
    predicting: GPScorer | None


def _preset(name: str, scaling: str, given: dict[str, Any]) -> Any:
    presets = presets_of(Model, Scorer)
    require_choice("model", name, ["auto", *presets])
    if name == "auto":
        asks_for_gp = given.keys() & {"inference", "hyperparameters", *_LIMITS}
        name = "rbf" if asks_for_gp else default_for(scaling)
    return presets[name]()


def _taking(scorer: Any, given: dict[str, Any]) -> Scorer:
    """With those of the `given` options that it has settings for, which are taken out of them."""
    if isinstance(scorer, Views):
        return replace(scorer, inner=_taking(scorer.inner, given))
    return replace(scorer, **{name: given.pop(name) for name in scorer.settings() if name in given})


def scorers_for(model: Any, scaling: str, given: dict[str, Any], has_target: bool) -> TableScorers:
    """`given` are the options that differ from their defaults."""
    require_choice("hyperparameters", given.get("hyperparameters", "fit"), ["fit", "fixed"])
    require_count("neighbours", given.get("neighbours", 1))
    is_named = isinstance(model, str)
    name = model if is_named else type(model).__name__
    if is_named:
        model = _preset(model, scaling, given)
    is_prior = not isinstance(model, Scorer | BaseEstimator)
    if is_prior:
        model = PosteriorScorer(model, inference=given["inference"]) if "inference" in given else GPScorer(model)
    scorer = as_scorer(model)
    unused = dict(given)
    if is_named or is_prior:
        scorer = _taking(scorer, unused)
    predicting = None
    if isinstance(scorer, CROSS_VALIDATED) and has_target:
        limits = {limit: unused.pop(limit) for limit in _LIMITS if limit in unused}
        predicting = GPScorer(as_model(rbf_kernel()), **limits)
    warn_of_no_effect(unused, f"with the model {name}")
    if has_target and "noise_variance" in given and scorer.settings().get("hyperparameters") == "fit":
        warn_of_no_effect(["noise_variance"], 'when the noise is fitted to y; hyperparameters="fixed" keeps it')
    return TableScorers(scorer, predicting)


def as_options(scorer: Any) -> dict[str, Any]:
    """One of our scorers as a name or a prior with options, if that says all."""
    if scorer == Views():
        return {"model": "views"}
    settings = scorer.settings()
    changed = {name: value for name, value in settings.items() if value != getattr(type(scorer), name, None)}
    if type(scorer).__module__.startswith("pipeline.") and changed.keys() <= {"model", *SCORERS_OPTIONS}:
        return changed | {"model": changed["model"].as_given() if "model" in changed else scorer.stable_name}
    return {"model": scorer.restored(settings, None)}
