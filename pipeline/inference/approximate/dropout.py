"""Monte Carlo dropout."""

from typing import Any

from torch import Tensor

from pipeline.core.tensors import normal, one_thread, seeded, uniform, with_gradients
from pipeline.inference.approximate.descent import NetworkApproximation, check_descent, descend, towards_modes
from pipeline.inference.approximate.members import Members
from pipeline.inference.mcmc.density import Density
from pipeline.inference.method import method_of
from pipeline.models.likelihoods import Likelihood
from pipeline.support.errors import require_count, require_fraction

_MASKS_A_STEP = 8


@with_gradients
@one_thread()
def monte_carlo_dropout(
    model: Any,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    rate: float = 0.1,
    draws: int = 500,
    steps: int = 6000,
    learning_rate: float = 0.1,
    seed: int = 0,
) -> Members:
    """Approximate a posterior by dropout, in training and in prediction.

    It minimises E[‖m ⊙ z‖²/2 − log p(y | m ⊙ z)] over masks m: Gal and Ghahramani's bound under the network's prior.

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
    rate : float
        The chance that a hidden unit is dropped.
    draws : int
        The masks that predictions use.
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
    require_fraction("rate", rate)
    require_count("draws", draws, 2)
    check_descent(steps, learning_rate, seed)
    density = Density.for_modes(model, x, y, likelihood)
    generator = seeded(seed)
    density.require_room(draws)
    senders = density.model.sending_units(density.features)
    weights = normal(generator, 1, density.size).float()
    units = int(senders.max()) + 1
    float32_density = density.in_float32()

    def masks(count: int) -> Tensor:
        """Which weights are kept: those whose sending unit is, and those that have none."""
        kept_units = uniform(generator, count, units) >= rate
        return kept_units.index_select(1, senders.clamp_min(0)) | (senders < 0)

    def loss_and_gradient(weights: Tensor) -> tuple[float, Tensor]:
        kept = masks(_MASKS_A_STEP)
        loss, gradient = towards_modes(float32_density, kept * weights)
        return loss, (kept * gradient).mean(0, keepdim=True)

    diagnostics = descend(weights, loss_and_gradient, steps, learning_rate)
    return Members.of(density, masks(draws) * weights.double(), diagnostics)


@method_of(monte_carlo_dropout)
class DropoutMethod(NetworkApproximation):
    stable_name = label = "dropout"
