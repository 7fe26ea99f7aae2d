"""Draw inputs from p(x) ∝ exp(−E(x)/T) in a box, with a posterior's uncertainty as the energy E (Section 8)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from pipeline.core.tensors import as_float64, as_inputs, normal, seeded, uniform, with_gradients
from pipeline.core.types import Predictor
from pipeline.support.errors import InputError, require_choice, require_count, require_positive
from pipeline.support.progress import progress

Energy = Callable[[Tensor], Tensor]

# Functions of σ². The last is footnote 9's, whose density 1 − σ² ends where σ² reaches 1.
ENERGIES: dict[str, Energy] = {
    "std": lambda variance: variance.clamp_min(1e-300).sqrt(),
    "variance": lambda variance: variance,
    "log_density": lambda variance: -torch.log1p(-variance.clamp_max(1)),
}
_FORMULAS = {"std": "σ", "variance": "σ²", "log_density": "−log(1 − σ²)"}
_PROPOSALS_AT_ONCE = 2048
_PROPOSALS_TO_JUDGE = 20_000
# The best rate for Langevin proposals in many dimensions (Roberts and Rosenthal, 1998).
_TARGET_ACCEPTANCE = 0.574


@dataclass(frozen=True)
class Samples:
    """`x` has shape (samples, features). `acceptance` is the share of proposals that were accepted."""

    x: Tensor
    energy: Tensor
    acceptance: float


class _LangevinState(NamedTuple):
    """Of each chain: its place u, the energy there, and the log density of u with its gradient."""

    u: Tensor
    energy: Tensor
    log_density: Tensor
    gradient: Tensor


def as_energy(source: Predictor | Energy, energy: str) -> Energy:
    require_choice("energy", energy, ENERGIES)
    if hasattr(source, "predict"):
        return lambda x: ENERGIES[energy](source.predict(x).variance.reshape(len(x), -1).mean(1))
    if not callable(source):
        raise InputError(f"sampling needs a posterior or an energy function, not a {type(source).__name__}")
    return source


def describe_energy(energy: str, temperature: float) -> str:
    return f"E = {_FORMULAS[energy]}, T = {temperature:g}"


def _as_box(bounds: Any) -> tuple[Tensor, Tensor]:
    box = torch.atleast_2d(as_float64("bounds", bounds))
    if box.ndim != 2 or box.shape[1] != 2 or (box[:, 0] >= box[:, 1]).any():
        raise InputError("bounds must be a pair (low, high) for each feature, with low below high")
    return box[:, 0], box[:, 1] - box[:, 0]


def _evaluate(energy: Energy, x: Tensor) -> Tensor:
    values = torch.as_tensor(energy(x))
    if values.shape != (len(x),) or values.isnan().any():
        raise InputError("the energy must give one number for each input, and no NaN")
    return values


@torch.no_grad()
def rejection_sample(
    source: Predictor | Energy,
    bounds: Any,
    count: int = 100,
    *,
    energy: str = "variance",
    temperature: float = 0.01,
    lowest_energy: float = 0.0,
    max_proposals: int = 5_000_000,
    seed: int = 0,
) -> Samples:
    """Draw inputs that a posterior is certain about, from p(x) ∝ exp(−E(x)/T). It is exact, and for few dimensions.

    A uniform proposal is kept with probability exp(−(E − lowest_energy)/T).

    Parameters
    ----------
    source : Posterior or callable
        A posterior, or a function from inputs of shape (points, features) to their energies.
    bounds : array of shape (features, 2)
        The lowest and highest value of each feature.
    count : int
        The number of samples.
    energy : {"variance", "std", "log_density"}
        A posterior's energy E: σ², σ or −log(1 − σ²).
    temperature : float
        T. The lower it is, the closer the samples keep to the least energy.
    lowest_energy : float
        A lower bound of E. A tighter one wastes fewer proposals.
    max_proposals : int
        It gives up beyond this many.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    Samples
        With `x` of shape (samples, features), their `energy`, and the share of proposals accepted, as `acceptance`.
    """
    require_count("count", count)
    require_count("max_proposals", max_proposals, count)
    require_positive("temperature", temperature)
    function = as_energy(source, energy)
    low, size = _as_box(bounds)
    generator = seeded(seed)
    kept, energies = [], []
    accepted = proposed = 0
    # The sum of the chances, which tells the acceptance rate before any proposal is accepted.
    expected = 0.0
    least = math.inf
    while accepted < count:
        is_hopeless = proposed >= _PROPOSALS_TO_JUDGE and expected / proposed * max_proposals < count
        if is_hopeless or proposed >= max_proposals:
            raise InputError(
                f"the acceptance rate is about {expected / proposed:.1e}, too low for {count} samples in "
                f"{max_proposals} proposals. Raise the temperature, narrow the bounds, raise lowest_energy "
                f"(the least seen was {least:.3g}), or use langevin_sample, which suits many dimensions."
            )
        x = low + size * uniform(generator, _PROPOSALS_AT_ONCE, len(low))
        values = _evaluate(function, x)
        least = min(least, float(values.min()))
        if least < lowest_energy:
            raise InputError(
                f"the envelope does not hold: an energy of {least:.6g} lies below lowest_energy = {lowest_energy:g}"
            )
        chances = torch.exp((lowest_energy - values) / temperature)
        keep = uniform(generator, len(x)) < chances
        kept.append(x[keep])
        energies.append(values[keep])
        accepted += int(keep.sum())
        expected += float(chances.sum())
        proposed += len(x)
    return Samples(torch.cat(kept)[:count], torch.cat(energies)[:count], accepted / proposed)


@with_gradients
@torch.no_grad()
def langevin_sample(
    source: Predictor | Energy,
    bounds: Any,
    start: Any,
    *,
    energy: str = "variance",
    temperature: float = 0.01,
    steps: int = 600,
    seed: int = 0,
) -> Samples:
    """Draw inputs from p(x) ∝ exp(−E(x)/T) in any number of dimensions, by Metropolis-adjusted Langevin chains.

    Chains move in u = logit of the place in the box, where the density gains the Jacobian:
    u′ = u + ε∇log p(u) + √(2ε) ξ. A chain seldom leaves the basin that it starts in.

    Parameters
    ----------
    source : Posterior or callable
        A posterior, or a function from inputs of shape (points, features) to their energies.
    bounds : array of shape (features, 2)
        The lowest and highest value of each feature. One pair may stand for all.
    start : array of shape (chains, features)
        Where each chain starts. Its last state is its sample.
    energy : {"variance", "std", "log_density"}
        A posterior's energy E: σ², σ or −log(1 − σ²).
    temperature : float
        T. The lower it is, the closer the samples keep to the least energy.
    steps : int
        Of each chain. Its ε adapts in the first half, and is then fixed.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    Samples
        With `x` of shape (samples, features), their `energy`, and the share of proposals accepted, as `acceptance`.
    """
    require_count("steps", steps, 2)
    require_positive("temperature", temperature)
    function = as_energy(source, energy)
    low, size = _as_box(bounds)
    generator = seeded(seed)
    place = (as_inputs(start, None if len(low) == 1 else len(low)) - low) / size
    if len(place) == 0 or place.min() < 0 or place.max() > 1:
        raise InputError("start must hold at least one point, and all within the bounds")

    @torch.enable_grad()
    def state(u: Tensor) -> _LangevinState:
        u = u.detach().requires_grad_()
        values = _evaluate(function, low + size * u.sigmoid())
        if not values.requires_grad:
            raise InputError("this energy has no gradient in the inputs; use rejection_sample")
        log_density = (logsigmoid(u) + logsigmoid(-u)).sum(1) - values / temperature
        (gradient,) = torch.autograd.grad(log_density.sum(), u)
        return _LangevinState(u.detach(), values.detach(), log_density.detach(), gradient)

    current = state(place.logit(eps=0.01))
    if not current.log_density.isfinite().all():
        raise InputError("the energy is infinite at a starting point")
    step = torch.full_like(place[:, :1], 1e-3)
    warmup = steps // 2
    moves = 0.0
    for index in progress(range(steps), "Langevin"):
        noise = normal(generator, *current.u.shape)
        proposal = state(current.u + step * current.gradient + (2 * step).sqrt() * noise)
        noise_back = (current.u - proposal.u - step * proposal.gradient) / (2 * step).sqrt()
        log_ratio = proposal.log_density - current.log_density + (noise.square() - noise_back.square()).sum(1) / 2
        # Where the energy is infinite the ratio is NaN, and the move is refused.
        chances = log_ratio.clamp_max(0).exp().nan_to_num(0)
        accept = uniform(generator, len(chances)) < chances
        for old, new in zip(current, proposal, strict=True):
            old[accept] = new[accept]
        if index < warmup:
            step *= torch.exp((chances[:, None] - _TARGET_ACCEPTANCE) * 2 / math.sqrt(index + 1))
        else:
            moves += float(accept.double().mean())
    return Samples(low + size * current.u.sigmoid(), current.energy, moves / (steps - warmup))
