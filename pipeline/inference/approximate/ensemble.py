"""A deep ensemble."""

from functools import partial
from typing import Any

from pipeline.core.tensors import normal, one_thread, seeded, with_gradients
from pipeline.inference.approximate.descent import Approximation, check_descent, descend, towards_modes
from pipeline.inference.approximate.members import Members
from pipeline.inference.mcmc.density import Density
from pipeline.inference.method import method_of
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model
from pipeline.support.errors import require_count


@with_gradients
@one_thread()
def deep_ensemble(
    model: Any,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    members: int = 10,
    steps: int = 6000,
    learning_rate: float = 0.1,
    seed: int = 0,
) -> Members:
    """Approximate a posterior by some networks, each at a mode of p(z) p(y | z) in the whitened weights z.

    Each starts at a draw of the prior.

    Parameters
    ----------
    model : MLP or RBFNetwork
        It is fitted at its own width.
    x : array of shape (points, features)
        The training inputs.
    y : array of shape (points,)
        Their targets.
    likelihood : Gaussian or Bernoulli
        How the targets depend on f.
    members : int
        The number of networks.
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
    check_descent(steps, learning_rate, seed)
    density = Density.of(model, x, y, likelihood, integrate_output=False)
    density.require_room(2 * members)
    weights = normal(seeded(seed), members, density.size)
    return Members.of(density, weights, descend(weights, partial(towards_modes, density), steps, learning_rate))


@method_of(deep_ensemble)
class EnsembleMethod(Approximation):
    stable_name, label = "ensemble", "deep ensemble"

    def check(self, model: Model, likelihood: Likelihood) -> None:
        model.network()
