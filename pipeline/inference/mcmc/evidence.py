"""A finite network's log evidence, by annealed importance sampling in both directions."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from scipy.optimize import brentq
from torch import Tensor

from pipeline.core.tensors import normal, one_thread, seeded
from pipeline.inference.mcmc.chains import LONGEST_STEP, Chains
from pipeline.inference.mcmc.density import Density
from pipeline.support.progress import progress

CHAINS = 8
_MOST_STEPS = 128
_WARM_UP = 15
_ACCEPTANCE = 0.7
_FIRST_TEMPERATURES = 25
# In nats. For normal log weights, the gap between the two directions is their variance.
_WANTED_GAP = 2.0
_WIDEST_GAP = 5.0


@dataclass(frozen=True)
class Evidence:
    """log p(y), with its standard error. On average, `forward` lies below the truth and `reverse` above it."""

    value: float
    error: float
    forward: float
    reverse: float

    @property
    def gap(self) -> float:
        return abs(self.reverse - self.forward)

    @property
    def warning(self) -> str:
        if self.gap <= _WIDEST_GAP:
            return ""
        return (
            f"the log evidence cannot be estimated well: annealing gives {self.forward:.1f} from the prior and "
            f"{self.reverse:.1f} from the posterior. Raise temperatures"
        )


def bridged(forward: Tensor, reverse: Tensor) -> Evidence:
    """Bennett's bridge between the two directions' log weights: the c with Σ s(w_f − c) = Σ s(c − w_r)."""
    forward_mean, reverse_mean = float(forward.mean()), float(reverse.mean())
    gap = abs(reverse_mean - forward_mean)
    # A gap that is NaN counts as too wide.
    if not gap <= _WIDEST_GAP:
        return Evidence((forward_mean + reverse_mean) / 2, gap / 2, forward_mean, reverse_mean)

    def sides(value: float) -> tuple[Tensor, Tensor]:
        return torch.sigmoid(forward - value), torch.sigmoid(value - reverse)

    def imbalance(value: float) -> float:
        left, right = sides(value)
        return float((left - right).sum())

    pooled = torch.cat([forward, reverse])
    value = brentq(imbalance, float(pooled.min()) - 1, float(pooled.max()) + 1)
    variance = sum(float(terms.var() / terms.mean() ** 2) / len(terms) for terms in sides(value))
    return Evidence(value, math.sqrt(variance), forward_mean, reverse_mean)


def _adapting_move(chains: Chains, gain: float) -> None:
    acceptance, _ = chains.advance()
    chains.step_size = min(chains.step_size * math.exp(gain * (acceptance - _ACCEPTANCE)), LONGEST_STEP)


def _anneal(chains: Chains, start: Tensor, powers: list[float]) -> Evidence:
    """From the posterior at `start` to the prior, which finds each power's step size, and then back from new draws."""
    density = chains.density
    levels = range(len(powers) - 1, 0, -1)
    step_sizes = {}
    down = Chains(density, start, chains.generator, chains.step_size, _MOST_STEPS)
    reverse = torch.zeros_like(down.log_likelihood)
    forward = torch.zeros_like(down.log_likelihood)
    down.choose_precision()
    for level in progress(levels, "evidence, from the posterior"):
        reverse += (powers[level] - powers[level - 1]) * down.log_likelihood
        if level > 1:
            # The likelihood's curvature is in proportion to its power.
            longer = down.step_size * math.sqrt(powers[level] / powers[level - 1])
            down.power = powers[level - 1]
            down.step_size = min(longer, LONGEST_STEP)
            step_sizes[level - 1] = down.step_size
            _adapting_move(down, 0.7)
    up = Chains(density, normal(chains.generator, *start.shape), chains.generator, LONGEST_STEP, _MOST_STEPS)
    up.choose_precision()
    for level in progress(levels[::-1], "evidence, from the prior"):
        forward += (powers[level] - powers[level - 1]) * up.log_likelihood
        if level in step_sizes:
            up.power = powers[level]
            up.step_size = step_sizes[level]
            up.advance()
    return bridged(forward, reverse)


@torch.no_grad()
@one_thread()
def estimate_evidence(density: Density, positions: Tensor, temperatures: int, seed: int) -> Evidence:
    """Chains pass through p(z) p(y | z)^β, and gather the log weight Σₜ (βₜ − βₜ₋₁) log p(y | zₜ).

    `positions` are posterior draws. A short pass tells how many powers β are needed, up to `temperatures`.
    """
    generator = seeded(seed)

    def from_prior() -> Tensor:
        return normal(generator, CHAINS, density.size)

    def from_posterior() -> Tensor:
        # With fewer draws than chains, some are taken twice.
        return positions[torch.randperm(len(positions), generator=generator).repeat(CHAINS)[:CHAINS]]

    def log_likelihood_sd(draw: Callable[[], Tensor]) -> Tensor:
        return torch.cat([density.log_likelihood(draw()) for _ in range(4)]).std()

    prior_sd = log_likelihood_sd(from_prior)
    posterior_sd = log_likelihood_sd(from_posterior)
    # Where the sd of the log likelihood falls as 1/(1 + (r − 1)β), these powers give each step the same variance.
    ratio = float((prior_sd / posterior_sd).nan_to_num(1).clamp(2, 1e12))

    def powers(count: int) -> list[float]:
        return [(ratio ** (level / count) - 1) / (ratio - 1) for level in range(count + 1)]

    chains = Chains(density, from_posterior(), generator, 0.05, _MOST_STEPS)
    chains.choose_precision()
    for _ in range(min(_WARM_UP, temperatures)):
        _adapting_move(chains, 1.0)
    count = min(_FIRST_TEMPERATURES, temperatures)
    evidence = _anneal(chains, from_posterior(), powers(count))
    if evidence.gap > _WANTED_GAP and count < temperatures:
        needed = math.ceil(min(2 * count * evidence.gap / _WANTED_GAP, temperatures))
        evidence = _anneal(chains, from_posterior(), powers(needed))
    return evidence
