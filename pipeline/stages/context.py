"""What the runner hands to a stage."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import torch
from gpytorch.kernels import PeriodicKernel, RBFKernel
from torch import Tensor

from pipeline.datasets.user_data import UserData
from pipeline.errors import InputError, require_choice
from pipeline.inference.exact import ExactPosterior, exact_gp, require_gaussian
from pipeline.inference.hmc import hmc
from pipeline.inference.nuts import nuts
from pipeline.inference.rgpr import RGPR
from pipeline.inference.sampled import (
    SampledPosterior,
    convergence_problem,
    draw_tensors,
    from_tensors,
    predictive_tensors,
)
from pipeline.inference.target import require_network
from pipeline.inference.trained_laplace import trained_laplace
from pipeline.models.classifiers import as_architecture
from pipeline.models.likelihoods import Likelihood
from pipeline.models.network import Model, Network, as_kernel
from pipeline.plots.fields import grid_points
from pipeline.storage import Tensors
from pipeline.types import Dataset, Posterior, Predictive, Provenance

log = logging.getLogger(__name__)

_SAMPLERS = (hmc, nuts)


class Cache(Protocol):
    def call(self, function: Callable[..., Tensors], *arguments: Any, resumable: bool = False) -> Tensors:
        """function(*arguments), computed once. A resumable function also gets a `checkpoint` path."""
        ...

    def seed(self, *identity: Any) -> int:
        """A seed that depends on the run's seed and on these values alone."""
        ...


@dataclass
class Context:
    """`inference` names the run's chosen method among `inferences`."""

    make_dataset: Callable[..., Any]
    models: dict[str, Any]
    inferences: dict[str, Callable[..., Any]]
    inference: str
    likelihood: Likelihood
    seed: int
    device: str
    cache: Cache
    provenance: Provenance = field(default_factory=Provenance)

    def load(self, kind: type[Any], **overrides: Any) -> Any:
        """The run's data, which must be of this kind. Its provenance goes on record."""
        unknown = set(overrides) - set(inspect.signature(self.make_dataset).parameters)
        if unknown:
            raise InputError(f"this stage varies the dataset's {', '.join(unknown)}, and this dataset has none")
        data = self.make_dataset(**overrides)
        if not isinstance(data, kind):
            advice = (
                "; dataset=table and dataset=arrays go with experiment=audit" if UserData in (kind, type(data)) else ""
            )
            raise InputError(
                f"this stage needs a dataset that gives {kind.__name__}, not {type(data).__name__}{advice}"
            )
        self._record(data.provenance)
        return data

    def dataset(self, **overrides: Any) -> Dataset:
        return self.load(Dataset, **overrides)

    def model(self, name: str) -> Model:
        require_choice("model", name, self.models)
        return self.models[name]

    def only_model(self) -> tuple[str, Any]:
        if len(self.models) != 1:
            raise InputError(f"this stage takes one model, not {len(self.models)}")
        return next(iter(self.models.items()))

    def check(self, model: Model, inference: str) -> None:
        """Refuse an impossible pair, so that a stage can do so before its first fit."""
        require_choice("inference", inference, self.inferences)
        if self._method(inference) is exact_gp:
            as_kernel(model)
            require_gaussian(self.likelihood)
        elif self._method(inference) in _SAMPLERS:
            require_network(model)
        elif self._method(inference) is trained_laplace:
            as_architecture(model)

    def _method(self, inference: str) -> Callable[..., Any]:
        return getattr(self.inferences[inference], "func", self.inferences[inference])

    def fit(self, model: Model, dataset: Dataset, inference: str | None = None) -> Posterior:
        inference = inference or self.inference
        self.check(model, inference)
        problem = (model, dataset.x_train, dataset.y_train, self.likelihood)
        method = self.inferences[inference]
        if "seed" in inspect.signature(method).parameters:
            method = partial(method, seed=self.cache.seed(self._method(inference), problem))
        if self._method(inference) in _SAMPLERS:
            sampler = partial(method, probes=probes_for(dataset))
            sampled = from_tensors(self.cache.call(draw_tensors, sampler, *problem), *problem)
            if trouble := convergence_problem(sampled):
                self.note(f"{inference.upper()}: {trouble}")
            return sampled
        posterior = method(*problem)
        if isinstance(posterior, ExactPosterior) and posterior.jitter:
            self.note(f"{describe(model)} needed jitter {posterior.jitter:.1e}.")
        return posterior

    def predict(
        self, posterior: Posterior, x: Tensor, transform: Callable[[Tensor], Tensor] | None = None
    ) -> Predictive:
        """Moments of f or of transform(f). Costly ones are cached."""
        if transform is not None and not isinstance(posterior, SampledPosterior):
            raise InputError("class probabilities need a sampled posterior: use inference=hmc or inference=nuts")
        if _is_costly(posterior, x):
            return Predictive(**self.cache.call(predictive_tensors, posterior, x, transform))
        return posterior.predict(x)

    def note(self, text: str) -> None:
        self._record(Provenance(notes=[text]))

    def _record(self, provenance: Provenance) -> None:
        for note in provenance.notes:
            if note not in self.provenance.notes:
                log.warning("%s", note)
        self.provenance.add(provenance)


def _is_costly(posterior: Any, x: Tensor) -> bool:
    """Whether predicting takes longer than hashing the posterior and the inputs."""
    base = posterior.base if isinstance(posterior, RGPR) else posterior
    return isinstance(base, SampledPosterior) or (isinstance(base, ExactPosterior) and len(base.x) * x.numel() > 1e9)


def probes_for(dataset: Dataset) -> Tensor:
    """Where convergence is measured: a 7 × 7 grid of the map, and a few points of each evaluation set."""
    points = [x[:10] for x in (dataset.x_test, *dataset.ood.values())]
    if dataset.bounds and dataset.dimension <= 2:
        points.append(grid_points(dataset.bounds, dataset.dimension, 7 if dataset.dimension == 2 else 49))
    return torch.cat(points)


def describe(model: Model) -> str:
    """A label read from the model itself, so that it stays true under overrides."""
    if isinstance(model, Network):
        return model.label
    if type(model) is RBFKernel and model.lengthscale.numel() == 1:
        return f"RBF kernel, l = {model.lengthscale.item():.4g}"
    if type(model) is PeriodicKernel and model.lengthscale.numel() == 1:
        return f"periodic kernel, period {model.period_length.item():.4g}"
    return type(model).__name__.replace("Kernel", " kernel").replace("Linear", "linear")


def describe_fit(model: Model, posterior: Posterior, inference: str) -> str:
    """Two lines: the model, and how it was fitted."""
    if not isinstance(posterior, ExactPosterior):
        width = f"width {model.width}, " if isinstance(model, Network) else ""
        return f"{describe(model)}\n{width}{'Laplace' if inference == 'laplace' else inference.upper()}"
    return f"{describe(model)}\n{'infinite width' if isinstance(model, Network) else 'exact GP'}"
