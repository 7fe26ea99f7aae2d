"""What the samplers share as inference methods."""

import inspect
from typing import Any

from torch import Tensor

from pipeline.inference.method import FLOPS, FunctionMethod
from pipeline.models.likelihoods import Likelihood
from pipeline.models.linear import LinearModel
from pipeline.models.model import Model
from pipeline.support.errors import MismatchError


class Sampler(FunctionMethod):
    is_cached = True

    def check(self, model: Model, likelihood: Likelihood) -> None:
        """A kernel under Gaussian noise has its posterior in closed form, and so is not sampled."""
        if model.has_weights:
            return
        if likelihood.is_regression and not likelihood.learns_noise:
            model.require_weights()
        model.kernel()

    def run_options(self, seed: int, probes: Tensor | None) -> dict[str, Any]:
        return {"seed": seed} if probes is None else {"seed": seed, "probes": probes}

    def option(self, name: str) -> Any:
        return self.options[name] if name in self.options else inspect.unwrap(self.function).__kwdefaults__[name]

    @property
    def moves(self) -> int:
        return self.option("warmup") + self.option("draws") * self.option("thin")

    @staticmethod
    def typical_steps(points: int) -> float:
        """The posterior narrows as the points grow, and the steps with it."""
        return 10 * points**0.5

    @staticmethod
    def gradient_seconds(model: Model, points: int, features: int) -> float:
        """For one chain, in float32. A module's cost is not known before it runs."""
        try:
            network = model.network() if model.has_weights else LinearModel(points)
        except MismatchError:
            return 0.0
        weights = network.weight_count(min(points, features))
        smaller = min(points, network.width)
        operations = points * (6 * weights + network.width * (4 * smaller + 100)) + 20 * smaller**3 + 80 * weights
        return operations / (2 * FLOPS)
