"""A finite network's log evidence, by annealed importance sampling in both directions."""

import math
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
_WANTED_GAP, _WIDEST_GAP = 2.0, 5.0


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
    pooled, ends = torch.cat([forward, reverse]), (float(forward.mean()), float(reverse.mean()))
    gap = abs(ends[1] - ends[0])
    if not gap <= _WIDEST_GAP:
        return Evidence(sum(ends) / 2, gap / 2, *ends)

    def terms(value: float) -> tuple[Tensor, Tensor]:
        return torch.sigmoid(forward - value), torch.sigmoid(value - reverse)

    value = brentq(lambda c: float(torch.sub(*terms(c)).sum()), float(pooled.min()) - 1, float(pooled.max()) + 1)
    variance = sum(float(own.var() / own.mean() ** 2) / len(own) for own in terms(value))
    return Evidence(value, math.sqrt(variance), *ends)


def _adapting_move(chains: Chains, gain: float) -> None:
    acceptance, _ = chains.advance()
    chains.step_size = min(chains.step_size * math.exp(gain * (acceptance - _ACCEPTANCE)), LONGEST_STEP)


def _anneal(chains: Chains, start: Tensor, powers: list[float]) -> Evidence:
    """From the posterior at `start` to the prior, which finds each power's step size, and then back from new draws."""
    density, levels, steps = chains.density, range(len(powers) - 1, 0, -1), {}
    down = Chains(density, start, chains.generator, chains.step_size, _MOST_STEPS)
    reverse, forward = torch.zeros_like(down.log_likelihood), torch.zeros_like(down.log_likelihood)
    down.choose_precision()
    for level in progress(levels, "evidence, from the posterior"):
        reverse += (powers[level] - powers[level - 1]) * down.log_likelihood
        if level > 1:
            # The likelihood's curvature is in proportion to its power.
            longer = down.step_size * math.sqrt(powers[level] / powers[level - 1])
            down.power, down.step_size = powers[level - 1], min(longer, LONGEST_STEP)
            steps[level - 1] = down.step_size
            _adapting_move(down, 0.7)
    up = Chains(density, normal(chains.generator, *start.shape), chains.generator, LONGEST_STEP, _MOST_STEPS)
    up.choose_precision()
    for level in progress(levels[::-1], "evidence, from the prior"):
        forward += (powers[level] - powers[level - 1]) * up.log_likelihood
        if level in steps:
            up.power, up.step_size = powers[level], steps[level]
            up.advance()
    return bridged(forward, reverse)


@torch.no_grad()
@one_thread()
def estimate_evidence(density: Density, positions: Tensor, temperatures: int, seed: int) -> Evidence:
    """Chains pass through p(z) p(y | z)^β, and gather the log weight Σₜ (βₜ − βₜ₋₁) log p(y | zₜ).

    `positions` are posterior draws. A short pass tells how many powers β are needed, up to `temperatures`.
    """
    generator = seeded(seed)

    def some(count: int) -> Tensor:
        return positions[torch.randperm(len(positions), generator=generator).repeat(count)[:count]]

    prior, posterior = (
        torch.cat([density.log_likelihood(draw(CHAINS)) for _ in range(4)]).std()
        for draw in (lambda count: normal(generator, count, density.size), some)
    )
    # Where the sd of the log likelihood falls as 1/(1 + (r − 1)β), these powers give each step the same variance.
    ratio = float((prior / posterior).nan_to_num(1).clamp(2, 1e12))

    def powers(count: int) -> list[float]:
        return [(ratio ** (level / count) - 1) / (ratio - 1) for level in range(count + 1)]

    chains = Chains(density, some(CHAINS), generator, 0.05, _MOST_STEPS)
    chains.choose_precision()
    for _ in range(min(_WARM_UP, temperatures)):
        _adapting_move(chains, 1.0)
    count = min(_FIRST_TEMPERATURES, temperatures)
    found = _anneal(chains, some(CHAINS), powers(count))
    if found.gap > _WANTED_GAP and count < temperatures:
        needed = math.ceil(min(2 * count * found.gap / _WANTED_GAP, temperatures))
        found = _anneal(chains, some(CHAINS), powers(needed))
    return found
