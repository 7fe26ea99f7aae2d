"""Deep ensembles, which differ in what pulls on each member besides the data."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pipeline.core.tensors import normal, one_thread, seeded, with_gradients
from pipeline.inference.approximate.descent import NetworkApproximation, check_descent, descend
from pipeline.inference.approximate.members import Members
from pipeline.inference.mcmc.density import Density
from pipeline.inference.method import method_of
from pipeline.inference.posterior import Diagnostics
from pipeline.models.likelihoods import Likelihood
from pipeline.support.errors import require_choice, require_count

_LABELS = {"shared": "ensemble of modes", "none": "plain ensemble", "anchored": "anchored ensemble"}


def trained_members(
    density: Density, members: int, prior: str, steps: int, learning_rate: float, generator: torch.Generator
) -> tuple[Tensor, Diagnostics]:
    """Each row of the weights minimises ‖z − a‖²/2 − log p(y | z), or under no prior the second term alone."""
    weights = normal(generator, members, density.size)
    anchors = weights.clone() if prior == "anchored" else 0.0
    noise = density.likelihood.noise_variance
    if prior == "anchored" and noise:
        density = replace(density, y=density.y + noise**0.5 * normal(generator, members, len(density.y)))

    def loss_and_gradient(weights: Tensor) -> tuple[float, Tensor]:
        fit, slope = density.value_and_gradient(weights)
        if prior == "none":
            return -float(fit.mean()), -slope
        pull = weights - anchors
        return float((pull.square().sum(1) / 2 - fit).mean()), pull.sub_(slope)

    return weights, descend(weights, loss_and_gradient, steps, learning_rate)


@with_gradients
@one_thread()
def deep_ensemble(
    model: Any,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    members: int = 10,
    prior: str = "shared",
    steps: int = 6000,
    learning_rate: float = 0.1,
    seed: int = 0,
) -> Members:
    """Approximate a posterior by some networks, each trained from its own draw of the prior.

    Parameters
    ----------
    model : MLP, RBFNetwork or BayesianNetwork
        A finite network.
    x : array of shape (points, features)
        The training inputs.
    y : array of shape (points,)
        Their targets.
    likelihood : Gaussian, Bernoulli or Softmax
        How the targets depend on f.
    members : int
        The number of networks.
    prior : {"shared", "none", "anchored"}
        "none" trains on the likelihood alone, as Lakshminarayanan et al. do. "anchored" pulls each member to its
        own start a, by ‖z − a‖²/2 in the whitened weights z (Pearce et al.), and under Gaussian noise gives it its
        own noisy targets; on a linear model that samples the posterior exactly. "shared" pulls all to zero, so
        that each finds a mode of the posterior. Those modes are often nearly one function, and σ is then too small.
    steps : int
        Of Adam, on all the data.
    learning_rate : float
        It falls to zero over the last third of the steps.
    seed : int
        For the start, and for any draws.

    Returns
    -------
    Posterior
        With `predict(x)`. Its `diagnostics` tell whether the descent has settled.
    """
    require_count("members", members, 2)
    require_choice("prior", prior, _LABELS)
    check_descent(steps, learning_rate, seed)
    density = Density.for_modes(model, x, y, likelihood)
    density.require_room(2 * members)
    return Members.of(density, *trained_members(density, members, prior, steps, learning_rate, seeded(seed)))


@method_of(deep_ensemble)
class EnsembleMethod(NetworkApproximation):
    stable_name = "ensemble"
    label_follows_options = True

    @property
    def label(self) -> str:  # type: ignore[override]
        return _LABELS.get(self.options.get("prior", "shared"), "ensemble")
