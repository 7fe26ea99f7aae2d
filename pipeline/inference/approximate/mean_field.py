"""Mean-field variational inference, by Pyro's SVI."""

from typing import Any

import pyro
import torch
from pyro.distributions import Normal
from pyro.infer import SVI, TraceMeanField_ELBO
from pyro.optim import PyroLRScheduler

from pipeline.core.tensors import normal, one_thread, seeded, with_gradients
from pipeline.inference.approximate.descent import Approximation, check_descent, rate_at, settled
from pipeline.inference.approximate.members import Members
from pipeline.inference.mcmc.density import Density
from pipeline.inference.method import method_of
from pipeline.inference.whitened import also_for_kernels
from pipeline.models.likelihoods import Likelihood
from pipeline.support.errors import require_count
from pipeline.support.progress import progress

_PARTICLES = 8
_FIRST_LOG_SCALE = -3.0


@with_gradients
@also_for_kernels
@one_thread()
def mean_field(
    model: Any,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    draws: int = 500,
    steps: int = 6000,
    learning_rate: float = 0.1,
    seed: int = 0,
) -> Members:
    """Approximate a posterior by mean-field variational inference.

    q(z) = N(μ, diag s²) maximises E log p(y | z) − KL(q ‖ N(0, I)), in the whitened weights z.

    Parameters
    ----------
    model : Model or kernel
        A network is fitted at its own width. For a kernel, the whitened function values take the place of weights.
    x : array of shape (points, features)
        The training inputs.
    y : array of shape (points,)
        Their targets.
    likelihood : Gaussian or Bernoulli
        How the targets depend on f.
    draws : int
        The draws of q that predictions use.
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
    require_count("draws", draws, 2)
    check_descent(steps, learning_rate, seed)
    density, generator = Density.of(model, x, y, likelihood, integrate_output=False), seeded(seed)
    density.require_room(draws)
    start = normal(generator, density.size)

    def joint() -> None:
        weights = pyro.sample("weights", Normal(torch.zeros_like(start), 1).to_event(1))
        pyro.factor("likelihood", density.log_likelihood(weights))

    def guide() -> None:
        log_scale = pyro.param("log_scale", lambda: torch.full_like(start, _FIRST_LOG_SCALE))
        pyro.sample("weights", Normal(pyro.param("mean", start), log_scale.exp()).to_event(1))

    adam = {"optimizer": torch.optim.Adam, "optim_args": {"lr": learning_rate}}
    schedule = PyroLRScheduler(
        torch.optim.lr_scheduler.LambdaLR, adam | {"lr_lambda": lambda step: rate_at(step, steps, 1)}
    )
    svi = SVI(joint, guide, schedule, TraceMeanField_ELBO(_PARTICLES, max_plate_nesting=0, vectorize_particles=True))
    # Pyro draws from the global generator and keeps a global store, so both are borrowed and put back.
    with torch.random.fork_rng([]), pyro.get_param_store().scope(), pyro.validation_enabled(False):
        torch.default_generator.manual_seed(seed)
        losses = []
        for _ in progress(range(steps), "SVI"):
            losses.append(svi.step())
            schedule.step()
        mean, scale = pyro.param("mean").detach(), pyro.param("log_scale").detach().exp()
    return Members.of(density, mean + scale * normal(generator, draws, len(mean)), settled(losses))


@method_of(mean_field)
class MeanFieldMethod(Approximation):
    stable_name, label = "vi", "mean-field VI"
