"""Mean-field variational inference."""

from typing import Any

import torch
from torch import Tensor

from pipeline.core.tensors import normal, one_thread, seeded, with_gradients
from pipeline.inference.approximate.descent import Approximation, check_descent, descend
from pipeline.inference.approximate.members import Members
from pipeline.inference.mcmc.density import Density
from pipeline.inference.method import method_of
from pipeline.inference.whitened import also_for_kernels
from pipeline.models.likelihoods import Likelihood
from pipeline.support.errors import require_count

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
    temperature: float = 1.0,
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
    likelihood : Gaussian, Bernoulli or Softmax
        How the targets depend on f.
    draws : int
        The draws of q that predictions use.
    steps : int
        Of Adam, on all the data.
    learning_rate : float
        It falls to zero over the last third of the steps.
    seed : int
        For the start, and for any draws.
    temperature : float
        The whole posterior, prior included, is raised to the power 1 / temperature.

    Returns
    -------
    Posterior
        With `predict(x)`. Its `diagnostics` tell whether the descent has settled.
    """
    require_count("draws", draws, 2)
    check_descent(steps, learning_rate, seed)
    density = Density.of(model, x, y, likelihood, integrate_output=False, temperature=temperature)
    generator = seeded(seed)
    density.require_room(draws)
    start = density.noise.started(normal(generator, density.size), density.y).float()
    float32_density = density.in_float32()

    def loss_and_gradient(parameters: Tensor) -> tuple[float, Tensor]:
        """Of −ELBO in μ and log s, through z = μ + sε. The KL is Σ (μ² + s² − 1)/2 − log s."""
        mean, log_scale = parameters
        scale = log_scale.exp()
        offsets = torch.randn(_PARTICLES, len(mean), generator=generator, dtype=mean.dtype).mul_(scale)
        fit, slopes = float32_density.value_and_gradient(mean + offsets)
        excess = scale.square() - 1
        loss = ((mean.square() + excess) / 2 - log_scale).sum() - fit.mean()
        return float(loss), torch.stack([mean - slopes.mean(0), excess - slopes.mul_(offsets).mean(0)])

    parameters = torch.stack([start, torch.full_like(start, _FIRST_LOG_SCALE)])
    diagnostics = descend(parameters, loss_and_gradient, steps, learning_rate)
    mean, log_scale = parameters.double()
    return Members.of(density, mean + log_scale.exp() * normal(generator, draws, len(mean)), diagnostics)


@method_of(mean_field)
class MeanFieldMethod(Approximation):
    stable_name = "vi"
    label = "mean-field VI"
