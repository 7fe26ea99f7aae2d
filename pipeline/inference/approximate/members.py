"""An approximate posterior held as some networks."""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.inference.mcmc.density import Density
from pipeline.inference.mcmc.sampled import SampledPosterior, noise_measures, stored_likelihood, stored_network
from pipeline.inference.posterior import BoundTerms, Diagnostics, Posterior
from pipeline.models.model import Model


@dataclass(frozen=True)
class Members(SampledPosterior):
    stable_name = "members"

    @classmethod
    def of(cls, density: Density, weights: Tensor, diagnostics: Any) -> "Members":
        """`weights` are rows, or chains of rows."""
        draws = weights.view(-1, *weights.shape[-2:])
        diagnostics = replace(diagnostics, measures=diagnostics.measures | noise_measures(density, draws))
        return cls(density.model, density.likelihood, density.form, draws, diagnostics, None)

    def pac_bayes_terms(self, temperatures: int, seed: int) -> BoundTerms:
        return Posterior.pac_bayes_terms(self, temperatures, seed)

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "Members":
        diagnostics: Any = Diagnostics(**header["diagnostics"])
        network, form = stored_network(header, model)
        return cls(network, stored_likelihood(header), form, tensors["weights"], diagnostics, None)
