"""SWAG: a normal fitted to the path of stochastic gradient descent."""

from typing import Any

import torch

from pipeline.core.tensors import normal, one_thread, seeded, with_gradients
from pipeline.inference.approximate.descent import (
    NetworkApproximation,
    check_descent,
    largest_curvature,
    require_finite,
)
from pipeline.inference.approximate.ensemble import trained_members
from pipeline.inference.approximate.members import Members
from pipeline.inference.mcmc.density import Density
from pipeline.inference.method import method_of
from pipeline.models.likelihoods import Likelihood
from pipeline.support.errors import InputError, require_count, require_positive
from pipeline.support.progress import progress

MOMENTUM = 0.9
_SNAPSHOTS = 100


@with_gradients
@one_thread()
def swag(
    model: Any,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    step_share: float = 0.1,
    batch_size: int = 16,
    rank: int = 20,
    draws: int = 500,
    steps: int = 6000,
    learning_rate: float = 0.1,
    seed: int = 0,
) -> Members:
    """Approximate a posterior by SWAG (Maddox et al.): a normal fitted to the path of SGD around a mode.

    The weights are N(z̄, (diag Var z + DDᵀ/(K − 1))/2), over about 100 snapshots z of the path. D holds the last K
    of them, less their mean z̄.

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
        SGD's constant rate, times the largest curvature at the mode. Its momentum is 0.9.
    batch_size : int
        The points of each step of SGD. Their noise is all that spreads the path, so they must be fewer than all.
    rank : int
        K.
    draws : int
        The draws of the normal that predictions use.
    steps : int
        Of Adam to the mode, on all the data, and then again of SGD.
    learning_rate : float
        Adam's. It falls to zero over the last third of its steps.
    seed : int
        For the start, the batches and the draws.

    Returns
    -------
    Posterior
        With `predict(x)`. Its `diagnostics` tell whether the descent to the mode has settled.
    """
    require_positive("step_share", step_share)
    require_count("batch_size", batch_size)
    require_count("rank", rank, 2)
    require_count("draws", draws, 2)
    check_descent(steps, learning_rate, seed)
    density = Density.for_modes(model, x, y, likelihood)
    generator = seeded(seed)
    if batch_size >= len(density.x):
        raise InputError(f"SWAG needs noisy gradients: lower batch_size below the {len(density.x)} training points")
    density.require_room(draws + 2 * _SNAPSHOTS)
    weights, diagnostics = trained_members(density, 1, "shared", steps, learning_rate, generator)

    rate = step_share / largest_curvature(density, weights, generator)
    velocity = torch.zeros_like(weights)
    snapshots = []
    with torch.inference_mode():
        for step in progress(range(1, steps + 1), "SGD"):
            force = density.batch_gradient(weights, batch_size, generator).sub_(weights)
            velocity.mul_(MOMENTUM).add_(force, alpha=rate)
            weights = weights + velocity
            if step % max(1, steps // _SNAPSHOTS) == 0:
                snapshots.append(weights)
    path = torch.cat(snapshots)
    require_finite(path, "SWAG")

    mean = path.mean(0)
    latest = path[-rank:] - mean
    offsets = normal(generator, draws, len(latest)) @ latest / (len(latest) - 1) ** 0.5
    offsets += path.std(0) * normal(generator, draws, len(mean))
    return Members.of(density, mean + offsets / 2**0.5, diagnostics)


@method_of(swag)
class SWAGMethod(NetworkApproximation):
    stable_name = "swag"
    label = "SWAG"
