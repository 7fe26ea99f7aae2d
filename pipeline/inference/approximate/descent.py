"""What the approximations share: a descent on whitened weights, the check that it has settled, and their method."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pipeline.core.tensors import normal
from pipeline.inference.mcmc.density import Density
from pipeline.inference.method import FunctionMethod
from pipeline.inference.posterior import CLOSED_FORM, Diagnostics
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model
from pipeline.support.errors import InputError, require_count, require_positive
from pipeline.support.progress import progress

# In nats, and as a share of the objective. A descent that still gains more than both has not settled.
_LEAST_GAIN = 1.0
_LEAST_SHARE = 0.02
_POWER_ITERATIONS = 20
# Long enough to average over a ReLU's kinks, at which a mode often lies.
_NUDGE = 0.05
# Adam's β₁, β₂ and ε.
_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.999
_EPSILON = 1e-8


class DivergenceError(InputError):
    """The steps were too long."""


def rate_at(step: int, steps: int, learning_rate: float) -> float:
    """Constant for two thirds of the steps, and then falling to zero."""
    return learning_rate * min(1.0, 3 * (1 - step / steps))


def check_descent(steps: int, learning_rate: float, seed: int) -> None:
    require_count("steps", steps, 12)
    require_positive("learning_rate", learning_rate)
    require_count("seed", seed, 0)


def settled(losses: list[float]) -> Diagnostics:
    """Compares the last two sixths at the constant rate. Once the rate falls, any descent looks settled."""
    if not math.isfinite(sum(losses)):
        raise DivergenceError("the descent diverged; lower the learning rate, or scale the data")
    before, after = torch.tensor(losses).tensor_split(6)[2:4]
    gain = float(before.mean() - after.mean())
    noise = float((before.diff().square().mean() / len(before)).sqrt())
    if gain <= max(_LEAST_GAIN, _LEAST_SHARE * abs(float(after.mean()))) + 3 * noise:
        return CLOSED_FORM
    return Diagnostics(converged=False, warning=f"has not converged: it still gained {gain:.1f} nats. Raise steps")


@torch.inference_mode()
def descend(
    weights: Tensor, loss_and_gradient: Callable[[Tensor], tuple[float, Tensor]], steps: int, learning_rate: float
) -> Diagnostics:
    """Adam, which changes `weights` in place. On networks this small, torch's optimiser adds half to a step's time."""
    mean = torch.zeros_like(weights)
    square = torch.zeros_like(weights)
    losses = []
    for step in progress(range(steps), "descent"):
        loss, gradient = loss_and_gradient(weights)
        mean.lerp_(gradient, 1 - _MEAN_DECAY)
        square.lerp_(gradient.square(), 1 - _SQUARE_DECAY)
        # Both averages start at zero, and so are too small by these factors.
        mean_bias = 1 - _MEAN_DECAY ** (step + 1)
        root_bias = math.sqrt(1 - _SQUARE_DECAY ** (step + 1))
        rate = rate_at(step, steps, learning_rate) * root_bias / mean_bias
        weights.addcdiv_(mean, square.sqrt().add_(_EPSILON * root_bias), value=-rate)
        losses.append(loss)
    return settled(losses)


def towards_modes(density: Density, weights: Tensor) -> tuple[float, Tensor]:
    """‖z‖²/2 − log p(y | z): its mean over the rows z, and each one's gradient."""
    value, gradient = density.value_and_gradient(weights)
    return float((weights.square().sum(1) / 2 - value).mean()), weights - gradient


def largest_curvature(density: Density, weights: Tensor, generator: torch.Generator) -> float:
    """The largest eigenvalue of −∇² log p(z | y) at any row z, by power iteration on differences of gradients."""
    direction = normal(generator, *weights.shape)
    slope = density.gradient(weights)
    for _ in range(_POWER_ITERATIONS):
        direction = direction / direction.norm(dim=1, keepdim=True)
        direction = direction + (slope - density.gradient(weights + _NUDGE * direction)) / _NUDGE
    return float(direction.norm(dim=1).max())


def require_finite(weights: Tensor, method: str) -> None:
    if not weights.isfinite().all():
        raise DivergenceError(f"{method} diverged; lower step_share, or raise batch_size")


class Approximation(FunctionMethod):
    is_cached = True

    def check(self, model: Model, likelihood: Likelihood) -> None:
        if not model.has_weights:
            model.kernel()

    def run_options(self, seed: int, probes: Tensor | None) -> dict[str, Any]:
        return {"seed": seed}


class NetworkApproximation(Approximation):
    """One that a plain kernel cannot stand in for."""

    def check(self, model: Model, likelihood: Likelihood) -> None:
        model.require_weights()
