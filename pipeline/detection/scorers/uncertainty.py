"""A posterior's uncertainty, by any inference method."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.detection.scorers.scorer import Call, Scorer, directly
from pipeline.detection.targets import regression_outputs
from pipeline.inference.method import InferenceMethod
from pipeline.inference.posterior import packed, unpacked
from pipeline.models.likelihoods import Gaussian
from pipeline.models.model import Model
from pipeline.models.specs import model_from_spec, model_spec
from pipeline.support.errors import InputError, require_positive


@dataclass
class PriorScorer(Scorer):
    """What the scorers share that have a model. Classes are regressed as ±1."""

    is_prior = True

    model: Model
    noise_variance: float = 0.1

    def __post_init__(self) -> None:
        require_positive("noise_variance", self.noise_variance)

    def score(self, features: Tensor) -> Tensor:
        return self.outputs(features)[1]

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"model": model_spec(self.model)}

    @classmethod
    def rebuilt(cls, settings: dict[str, Any], own_model: Any) -> Self:
        return super().rebuilt(settings | {"model": model_from_spec(settings["model"], own_model)}, None)

    def estimator_arguments(self) -> dict[str, Any]:
        return self.settings() | {"model": self.model.as_given()}

    @property
    def needs_own_model(self) -> bool:  # type: ignore[override]
        return self.model.arguments() is None


@dataclass
class PosteriorScorer(PriorScorer):
    """The mean variance of the outputs. A saved one has no `method`, and needs none to score."""

    stable_name = "posterior"

    method: InferenceMethod | None = None

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        if y is None or self.method is None:
            raise InputError("a finite network needs a target to learn")
        outputs, likelihood = regression_outputs(y, len(features)), Gaussian(self.noise_variance)
        state: Tensors = {}
        self.method.check(self.model, likelihood)
        parts = [outputs] if self.method.takes_several_outputs else list(outputs.T)
        self.method.announce(self.model, features, len(parts))
        for index, part in enumerate(parts):
            posterior = self.method.fit(self.model, features, part, likelihood, seed, None)
            state |= prefixed(str(index), packed(posterior.without_data(), features.shape[1]))
        return state

    def fit(self, features: Tensor, y: Tensor | None = None, seed: int = 0, call: Call = directly) -> Self:
        return super().fit(features, y, seed, call if self.method and self.method.is_cached else directly)

    def prepare(self) -> None:
        count = len({name.partition("/")[0] for name in self.state})
        self._posteriors = [unpacked(section(str(index), self.state), self.model) for index in range(count)]
        self.diagnostics = min((fit.diagnostics for fit in self._posteriors), key=lambda found: found.converged)

    def outputs(self, features: Tensor) -> tuple[Tensor, Tensor]:
        found = [posterior.predict(features) for posterior in self._posteriors]
        means = torch.cat([part.mean.reshape(len(features), -1) for part in found], 1)
        return means, torch.stack([part.score for part in found]).mean(0)

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if name != "method"}
