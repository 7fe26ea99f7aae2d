"""An approximate posterior held as some networks."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.inference.mcmc.density import Density
from pipeline.inference.mcmc.sampled import SampledPosterior, network_and_likelihood
from pipeline.inference.posterior import BoundTerms, Diagnostics, Posterior
from pipeline.models.model import Model


@dataclass(frozen=True)
class Members(SampledPosterior):
    stable_name = "members"

    @classmethod
    def of(cls, density: Density, weights: Tensor, diagnostics: Any) -> "Members":
        return cls(density.model, density.likelihood, density.features, weights[None], diagnostics, None)

    def pac_bayes_terms(self, temperatures: int, seed: int) -> BoundTerms:
        return Posterior.pac_bayes_terms(self, temperatures, seed)

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "Members":
        diagnostics: Any = Diagnostics(**header["diagnostics"])
        return cls(*network_and_likelihood(header, model), header["features"], tensors["weights"], diagnostics, None)
