"""The GP of any model under any likelihood, by HMC on its whitened function values."""

import inspect
from typing import Any

from pipeline.inference.mcmc.hmc import HMCMethod, hmc
from pipeline.inference.method import method_of
from pipeline.models.kernel_models import as_kernel
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model


def gp_hmc(model: Any, x: Any, y: Any, likelihood: Likelihood, **options: Any) -> Any:
    """Sample a Gaussian process by `hmc`, as classification under the Bernoulli likelihood needs.

    Parameters
    ----------
    model : Model or kernel
        A network stands for its infinite-width limit.
    x : array of shape (points, features)
        The training inputs.
    y : array of shape (points,)
        Their targets.
    likelihood : Gaussian, Bernoulli or Softmax
        How the targets depend on f.
    **options
        Those of `hmc`.

    Returns
    -------
    Posterior
        With `predict(x)`, `sample(x, draws)`, `moments_of(transform, x)` and `diagnostics`.
    """
    return hmc(as_kernel(model), x, y, likelihood, **options)


@method_of(gp_hmc)
class GPHMCMethod(HMCMethod):
    stable_name = "gp_hmc"
    label = "GP by HMC"
    works_on = "kernel"

    def check(self, model: Model, likelihood: Likelihood) -> None:
        model.kernel()

    def option(self, name: str) -> Any:
        return self.options.get(name, inspect.unwrap(hmc).__kwdefaults__[name])

    def title(self, model: Model) -> str:
        return f"{model.limit_label}, HMC".replace("exact ", "")
