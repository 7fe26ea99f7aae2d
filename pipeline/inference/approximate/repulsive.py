"""An ensemble whose members repel each other in function space."""

import math
from typing import Any

import torch
from torch import Tensor

from pipeline.core.tensors import normal, one_thread, seeded, with_gradients
from pipeline.inference.approximate.descent import NetworkApproximation, check_descent, descend
from pipeline.inference.approximate.members import Members
from pipeline.inference.mcmc.density import Density
from pipeline.inference.method import method_of
from pipeline.models.likelihoods import Likelihood
from pipeline.support.errors import InputError, MismatchError, require_count

_PLACES = 500
# As a share of the prior variance. It bounds the prior's pull between two places that nearly coincide.
_JITTER = 1e-3


def repulsion(values: Tensor) -> Tensor:
    """−∇ᵢ log Σⱼ exp(−‖fᵢ − fⱼ‖²/h) for each row fᵢ, with h the median squared distance over log(rows)."""
    differences = values[:, None] - values
    squares = differences.square().sum(-1)
    bandwidth = (squares.median() / math.log(len(values))).clamp_min(1e-12)
    return 2 / bandwidth * ((-squares / bandwidth).softmax(1)[:, None] @ differences)[:, 0]


def _places_and_prior(density: Density, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Training inputs blurred by their own sd, and the prior mean and covariance of f there."""
    x = density.x
    places = x[torch.randint(len(x), (_PLACES,), generator=generator)]
    places = places + x.std(0, correction=0) * normal(generator, *places.shape)
    mean, covariance = density.model.prior_moments(places, generator)
    return places.float(), mean.float(), (covariance + _JITTER * covariance.diagonal().diag()).float()


@with_gradients
@one_thread()
def repulsive_ensemble(
    model: Any,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    members: int = 10,
    points: int = 4,
    steps: int = 6000,
    learning_rate: float = 0.03,
    seed: int = 0,
) -> Members:
    """Approximate a posterior by networks whose functions repel each other (D'Angelo and Fortuin's kde-fWGD).

    Each function moves along ∇ log p(y | f) + ∇ log p(f) − ∇ log Σⱼ k(f, fⱼ), pulled back to its weights. As in
    Wang et al., the last two terms are taken at a few random inputs around the data, with a normal for p(f).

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
        The number of networks, at least three.
    points : int
        The random inputs of each step, up to 500.
    steps : int
        Of Adam, on all the data.
    learning_rate : float
        It falls to zero over the last third of the steps.
    seed : int
        For the start, and for the random inputs.

    Returns
    -------
    Posterior
        With `predict(x)`. Its `diagnostics` tell whether the fit to the data has settled.
    """
    require_count("members", members, 3)
    require_count("points", points)
    if points > _PLACES:
        raise InputError(f"points must be at most {_PLACES}, not {points}")
    check_descent(steps, learning_rate, seed)
    density = Density.of(model, x, y, likelihood, integrate_output=False)
    if likelihood.learns_noise:
        raise MismatchError("a repulsive ensemble cannot honour a learned noise; use inference=hmc, nuts, sghmc or vi")
    generator = seeded(seed)
    density.require_room(2 * members)
    weights = normal(generator, members, density.size).float()
    x_train, y_train = density.x.float(), density.y.float()
    places, mean, covariance = _places_and_prior(density, generator)

    def loss_and_gradient(weights: Tensor) -> tuple[float, Tensor]:
        chosen = torch.randperm(_PLACES, generator=generator)[:points]
        f, pullback = density.model.function_and_pullback(weights, torch.cat([x_train, places[chosen]]))
        at_data, around = f.split([len(x_train), points], 1)
        deviations = (around - mean[chosen]).reshape(members, points, -1)
        pull = torch.linalg.inv(covariance[chosen[:, None], chosen]) @ deviations
        force = repulsion(around.flatten(1)).view_as(around) - pull.view_as(around)
        loss = -likelihood.log_density(at_data, y_train).sum(1).mean()
        return float(loss), pullback(-torch.cat([likelihood.slope(at_data, y_train), force], 1))

    diagnostics = descend(weights, loss_and_gradient, steps, learning_rate)
    return Members.of(density, weights.double(), diagnostics)


@method_of(repulsive_ensemble)
class RepulsiveMethod(NetworkApproximation):
    stable_name = "repulsive_ensemble"
    label = "repulsive ensemble"
