"""Stochastic-gradient Hamiltonian Monte Carlo."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pipeline.core.tensors import one_thread, seeded, with_gradients
from pipeline.inference.approximate.descent import (
    NetworkApproximation,
    check_descent,
    largest_curvature,
    require_finite,
)
from pipeline.inference.approximate.ensemble import trained_members
from pipeline.inference.approximate.members import Members
from pipeline.inference.mcmc.convergence import Limits, default_probes, r_hat_and_ess
from pipeline.inference.mcmc.density import Density
from pipeline.inference.mcmc.sampled import judged_values
from pipeline.inference.method import method_of
from pipeline.inference.posterior import Diagnostics
from pipeline.models.likelihoods import NOISE_MEDIAN, Gaussian, Likelihood
from pipeline.support.errors import InputError, require_count, require_fraction, require_positive
from pipeline.support.progress import progress


def _mixing(density: Density, weights: Tensor) -> Diagnostics:
    """By the samplers' own limits."""
    r_hat, ess = r_hat_and_ess(judged_values(density, weights, default_probes(density.x)))
    has_mixed = r_hat <= Limits.max_r_hat and ess >= Limits.min_ess
    warning = "" if has_mixed else f"has not converged: R-hat {r_hat:.3f}, ESS {ess:.0f}. Raise steps"
    return Diagnostics(converged=has_mixed, warning=warning, measures={"r_hat": r_hat, "ess": ess})


def _start(density: Density, chains: int, steps: int, learning_rate: float, generator: torch.Generator) -> Tensor:
    """An anchored ensemble. A learned noise is held at its prior's median, as a descent would drive it to zero."""
    held = replace(density, likelihood=Gaussian(NOISE_MEDIAN)) if density.likelihood.learns_noise else density
    weights, _ = trained_members(held, chains, "anchored", steps, learning_rate, generator)
    return torch.nn.functional.pad(weights, (density.noise.size, 0))


@with_gradients
@one_thread()
def sghmc(
    model: Any,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    step_share: float = 0.01,
    friction: float = 0.1,
    batch_size: int = 16,
    chains: int = 10,
    draws: int = 50,
    steps: int = 6000,
    learning_rate: float = 0.1,
    seed: int = 0,
    temperature: float = 1.0,
) -> Members:
    """Approximate a posterior by stochastic-gradient HMC (Chen, Fox and Guestrin), from mini-batches.

    Each step is v ← (1 − α)v + η ∇ log p(z | batch) + N(0, 2αη), and z ← z + v. No Metropolis test corrects it, so
    long steps and small batches widen the result. The chains start at the members of an anchored ensemble.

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
    step_share : float
        η, times the largest curvature at the start.
    friction : float
        α, between 0 and 1.
    batch_size : int
        The points of each step. All chains share them.
    chains, draws : int
        Each chain keeps `draws` draws, evenly spaced.
    steps : int
        Of each chain. Half as many steps of Adam, on all the data, find its start.
    learning_rate : float
        Adam's.
    seed : int
        For the start, the batches and the noise.
    temperature : float
        The whole posterior, prior included, is raised to the power 1 / temperature.

    Returns
    -------
    Posterior
        With `predict(x)`. Its `diagnostics` tell whether the chains have mixed.
    """
    require_positive("step_share", step_share)
    require_fraction("friction", friction)
    require_count("batch_size", batch_size)
    require_count("chains", chains, 2)
    require_count("draws", draws, 4)
    check_descent(steps, learning_rate, seed)
    if draws > steps:
        raise InputError(f"a chain of {steps} steps cannot keep {draws} draws; raise steps")
    density = Density.of(model, x, y, likelihood, integrate_output=False, temperature=temperature)
    generator = seeded(seed)
    density.require_room(chains * draws)
    start = _start(density, chains, steps // 2, learning_rate, generator)

    rate = step_share / largest_curvature(density, start, generator)
    float32_density = density.in_float32()
    weights = start.float()
    velocity = torch.zeros_like(weights)
    noise = torch.empty_like(weights)
    kept = start.new_empty(chains, draws, density.size)
    with torch.inference_mode():
        for draw in progress(range(draws), "SGHMC"):
            for _ in range(steps // draws):
                force = float32_density.batch_gradient(weights, batch_size, generator).sub_(weights)
                noise.normal_(std=(2 * friction * rate) ** 0.5, generator=generator)
                velocity.mul_(1 - friction).add_(force, alpha=rate).add_(noise)
                weights += velocity
            require_finite(weights, "SGHMC")
            kept[:, draw] = weights
    return Members.of(density, kept, _mixing(density, kept))


@method_of(sghmc)
class SGHMCMethod(NetworkApproximation):
    stable_name = "sghmc"
    label = "SGHMC"
