"""A posterior's uncertainty, by any inference method."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import torch
from torch import Tensor

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.detection.scorers.scorer import Call, FitReport, Scorer, directly
from pipeline.inference.method import InferenceMethod, as_method
from pipeline.inference.posterior import packed, unpacked
from pipeline.inputs.tables.targets import regression_outputs
from pipeline.models.kernel_models import as_model
from pipeline.models.likelihoods import Gaussian
from pipeline.models.model import Model
from pipeline.support.errors import InputError, require_positive


@dataclass
class PriorScorer(Scorer):
    """What the scorers share that have a model. Classes are regressed as ±1."""

    model: Model
    noise_variance: float = 0.1

    def __post_init__(self) -> None:
        self.model = as_model(self.model)
        require_positive("noise_variance", self.noise_variance)

    def score(self, features: Tensor) -> Tensor:
        return self.outputs(features)[1]


@dataclass
class PosteriorScorer(PriorScorer):
    """The mean variance of the outputs."""

    stable_name = "posterior"

    _: KW_ONLY
    inference: InferenceMethod

    def __post_init__(self) -> None:
        super().__post_init__()
        self.inference = as_method(self.inference)

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        method = self.inference
        likelihood = Gaussian(self.noise_variance)
        method.check(self.model, likelihood)
        # A GP's variance does not depend on the targets.
        if y is None and method.works_on == "weights":
            raise InputError("a finite network needs a target to learn")
        outputs = regression_outputs(y, len(features))
        state: Tensors = {}
        parts = [outputs] if method.takes_several_outputs else list(outputs.T)
        method.announce(self.model, features, len(parts))
        for index, part in enumerate(parts):
            posterior = method.fit(self.model, features, part, likelihood, seed, None)
            state |= prefixed(str(index), packed(posterior.without_data(), features.shape[1]))
        return state

    def fit(self, features: Tensor, y: Tensor | None = None, seed: int = 0, call: Call = directly) -> Self:
        return super().fit(features, y, seed, call if self.inference.is_cached else directly)

    def prepare(self) -> None:
        count = len({name.partition("/")[0] for name in self.state})
        self._posteriors = [unpacked(section(str(index), self.state), self.model) for index in range(count)]

    def outputs(self, features: Tensor) -> tuple[Tensor, Tensor]:
        predictions = [posterior.predict(features) for posterior in self._posteriors]
        means = torch.cat([prediction.mean.reshape(len(features), -1) for prediction in predictions], 1)
        scores = torch.stack([prediction.score for prediction in predictions]).mean(0)
        return means, scores

    def report(self) -> FitReport:
        """With the diagnostics of a posterior that has not converged, if there is one."""
        all_diagnostics = [posterior.diagnostics for posterior in self._posteriors]
        return FitReport(min(all_diagnostics, key=lambda diagnostics: diagnostics.converged))
