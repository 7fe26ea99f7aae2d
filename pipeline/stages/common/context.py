"""What the runner hands to a stage."""

import logging
import math
import warnings
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.auditing.network_data import NetworkData
from pipeline.core.cache import Cache
from pipeline.core.storage import Tensors
from pipeline.core.types import Dataset, Predictive, Provenance
from pipeline.datasets.gaps import GapSplit
from pipeline.datasets.image_task import ImageTask
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inference.gp.exact import ExactMethod, exact_gp
from pipeline.inference.method import InferenceMethod
from pipeline.inference.posterior import Posterior, Transform, packed, unpacked
from pipeline.inputs.user_data import UserData
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model
from pipeline.plots.chains import least_mixed
from pipeline.plots.fields import grid_points
from pipeline.plots.undrawn import are_drawn
from pipeline.support.errors import ConvergenceWarning, InputError, MismatchError, require_choice

log = logging.getLogger(__name__)

_DATA_FOR = {
    Dataset: "dataset=gmm",
    GapSplit: "dataset=uci, or dataset=gap_table",
    ImageTask: "dataset=mnist",
    UserData: "dataset=table with a dataset.path",
}
_STAGE_FOR = {
    UserData: ". Your own tables and arrays go with experiment=audit",
    NetworkData: ". Your own pictures and texts go with experiment=audit",
}


def _packed_fit(method: InferenceMethod, model: Model, x: Tensor, *rest: Any) -> Tensors:
    return packed(method.announced_fit(model, x, *rest), x.shape[1])


def _numbered_classes(y: Tensor) -> int:
    """How many, if the targets look like class numbers."""
    values = y.unique()
    return len(values) if len(values) <= min(20, len(y) / 4) and (values == values.round()).all() else 0


def _predicted(posterior: Posterior, x: Tensor) -> Tensors:
    return asdict(posterior.predict(x))


def _sketched(posterior: Posterior, x: Tensor, transform: Transform | None) -> Tensors:
    return asdict(posterior.sketch(x, transform))


class Trace(NamedTuple):
    """Of a sampled fit: f where its chains agree least, as (chains, draws)."""

    r_hat: float
    title: str
    values: np.ndarray


@dataclass
class Context:
    """`inference` names the run's chosen method among `inferences`. `dataset_keys` are what a stage may vary.

    All seeds of a run share the settings that its first has `tuned`.
    """

    make_dataset: Callable[..., Any]
    dataset_keys: Collection[str]
    models: dict[str, Model]
    inferences: dict[str, InferenceMethod]
    inference: str
    scorers: dict[str, Scorer]
    likelihood: Likelihood
    seed: int
    device: str
    cache: Cache
    # The keys that the user's overrides set.
    given_keys: Collection[str] = ()
    tuned: dict[Any, dict[str, Any]] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)
    # The overrides of each data set that was loaded, and a hash of what it held.
    loads: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    # The names of all that the fits have reported of themselves.
    measured: dict[str, None] = field(default_factory=dict)
    traces: list[Trace] = field(default_factory=list)

    def load(self, kind: Any, **overrides: Any) -> Any:
        """The run's data, which must be of this kind, or of one in a tuple. Its provenance goes on record."""
        unknown = set(overrides) - set(self.dataset_keys)
        if unknown:
            raise MismatchError(
                f"this stage varies the dataset's {', '.join(unknown)}, and this dataset has none; use stage=maps"
            )
        data = self.make_dataset(**overrides)
        if not isinstance(data, kind):
            kind = kind[0] if isinstance(kind, tuple) else kind
            raise MismatchError(
                f"this stage needs a dataset that gives {kind.__name__}, not {type(data).__name__}; "
                f"use {_DATA_FOR.get(kind, 'one that does')}" + _STAGE_FOR.get(type(data), "")
            )
        self._record(data.provenance)
        self.loads.append((overrides, self.cache.fingerprint(data)))
        return data

    def dataset(self, **overrides: Any) -> Dataset:
        return self.load((Dataset, ImageTask), **overrides).as_dataset()

    def model(self, name: str) -> Model:
        require_choice("model", name, self.models)
        return self.models[name]

    def only_model(self) -> tuple[str, Model]:
        if len(self.models) != 1:
            raise InputError(
                f"this stage takes one model, not {len(self.models)}; remove the others, each with ~models.NAME"
            )
        return next(iter(self.models.items()))

    def method(self, inference: str | None = None) -> InferenceMethod:
        require_choice("inference", inference or self.inference, self.inferences)
        return self.inferences[inference or self.inference]

    def is_exact(self, inference: str | None = None) -> bool:
        """Whether the method gives the GP's own posterior, against which others are measured."""
        return isinstance(self.method(inference), ExactMethod)

    def check(self, model: Model, inference: str | None = None) -> None:
        """Refuse an impossible pair, so that a stage can do so before its first fit."""
        self.method(inference).check(model, self.likelihood)

    def check_models(self) -> None:
        for model in self.models.values():
            self.check(model)

    def fitted_label(self, name: str) -> str:
        """A model's label without its configured values, for where the data choose them."""
        labels = {key: model.label.partition(",")[0] for key, model in self.models.items()}
        return labels[name] if list(labels.values()).count(labels[name]) == 1 else f"{labels[name]}, {name}"

    def title(self, model: Model, inference: str | None = None) -> str:
        """Two lines: the model, and how it is fitted."""
        return f"{model.label}\n{self.method(inference).title(model)}"

    def fit(self, model: Model, dataset: Dataset, inference: str | None = None) -> Posterior:
        self.check(model, inference)
        method = self.method(inference)
        if self.likelihood.is_regression and dataset.regression_targets.ndim == 1:
            classes = _numbered_classes(dataset.y_train)
            if classes > 2:
                self.note(f"The targets' {classes} values are regressed. If they are classes, use likelihood=softmax.")
        posterior = self.quiet_fit(method, model, dataset)
        self.measured |= dict.fromkeys(posterior.diagnostics.measures)
        warning = posterior.diagnostics.warning
        if warning:
            self.note(f"{model.label} ({method.title(model)}) {warning}.")
        if posterior.chain_count > 1 and are_drawn():
            r_hat = posterior.diagnostics.measures.get("r_hat", math.nan)
            values = least_mixed(posterior.function_draws(probes_for(dataset)))
            self.traces.append(Trace(r_hat, f"{model.label}, {method.title(model)}: R-hat {r_hat:.3f}", values))
        return posterior

    def quiet_fit(self, method: InferenceMethod, model: Model, dataset: Dataset) -> Posterior:
        """For a stage that makes many fits, and sums up their diagnostics itself."""
        y = dataset.regression_targets if self.likelihood.is_regression else dataset.y_train
        if y.ndim > 1 and not method.takes_several_outputs:
            raise MismatchError(f"{method.label} cannot regress several classes at once; use likelihood=softmax")
        problem = (model, dataset.x_train, y, self.likelihood)
        seed = 0 if method.is_closed_form else self.cache.seed(type(method), problem)
        # The diagnostics say the same, and for cached fits too.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if method.is_cached:
                return unpacked(self.cache.call(_packed_fit, method, *problem, seed, probes_for(dataset)), model)
            return method.announced_fit(*problem, seed, probes_for(dataset))

    def exact_fit(self, model: Model, dataset: Dataset) -> Any:
        """For a stage that needs the closed form. It follows the run's method only if that is exact."""
        if self.is_exact():
            return self.fit(model, dataset)
        self.without_effect("inference", "this stage needs the exact GP")
        return exact_gp(model, dataset.x_train, dataset.regression_targets, self.likelihood)

    def predict(self, posterior: Posterior, x: Tensor) -> Predictive:
        """Slow predictions are cached."""
        if posterior.is_slow_on(x):
            return Predictive(**self.cache.call(_predicted, posterior, x))
        return posterior.predict(x)

    def sketch(self, posterior: Posterior, x: Tensor, transform: Transform | None = None) -> Predictive:
        """The same for a map."""
        if posterior.is_slow_on(x):
            return Predictive(**self.cache.call(_sketched, posterior, x, transform))
        return posterior.sketch(x, transform)

    def without_effect(self, key: str, reason: str) -> None:
        """Say so, if the user has set this key or one under it."""
        for given in self.given_keys:
            if given == key or given.startswith(f"{key}."):
                self.note(f"{given} has no effect, as {reason}.")

    def note(self, text: str) -> None:
        self._record(Provenance(notes=[text]))

    def _record(self, provenance: Provenance) -> None:
        for note in provenance.notes:
            if note not in self.provenance.notes:
                log.warning("%s", note)
        self.provenance.add(provenance)


def probes_for(dataset: Dataset) -> Tensor:
    """Where convergence is measured: a 7 × 7 grid of the map, and a few points of each evaluation set."""
    points = [x[:10] for x in (dataset.x_test, *dataset.ood.values())]
    if dataset.bounds and dataset.dimension <= 2:
        points.append(grid_points(dataset.bounds, dataset.dimension, 7 if dataset.dimension == 2 else 49))
    return torch.cat(points)
