"""What the samplers share as inference methods."""

from typing import Any

from torch import Tensor

from pipeline.inference.method import FunctionMethod
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model


class Sampler(FunctionMethod):
    is_cached = True

    def check(self, model: Model, likelihood: Likelihood) -> None:
        model.network()

    def run_options(self, seed: int, probes: Tensor | None) -> dict[str, Any]:
        return {"seed": seed} if probes is None else {"seed": seed, "probes": probes}
