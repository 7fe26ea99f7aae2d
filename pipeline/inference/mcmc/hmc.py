"""Hamiltonian Monte Carlo, with all chains in one batch."""

import math
from functools import cached_property
from typing import Any

import torch
from pyro.ops.dual_averaging import DualAveraging
from torch import Tensor

from pipeline.errors import require_choice, require_count, require_fraction, require_positive
from pipeline.inference.mcmc.convergence import Limits
from pipeline.inference.mcmc.density import DOUBLE, PRECISIONS, Density
from pipeline.inference.mcmc.sampled import (
    SampledPosterior,
    check_lengths,
    diagnose,
    probe_points,
    warn_unless_converged,
)
from pipeline.inference.mcmc.sampler import Sampler
from pipeline.inference.method import method_of
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model
from pipeline.models.network import Network
from pipeline.progress import progress
from pipeline.tensors import normal, one_thread, seeded, uniform, with_gradients

_DIVERGENT_ENERGY = 1000
_FORCE_TOLERANCE = 2e-3
_CAUTION = 0.6
_LONGEST_STEP = math.pi / 4


class _Chains:
    """Split HMC. The N(0, I) prior's flow is a rotation of (z, p), so only the likelihood needs kicks."""

    def __init__(
        self, density: Density, count: int, generator: torch.Generator, step_size: float, max_steps: int
    ) -> None:
        self.density, self.generator, self.step_size, self.max_steps = density, generator, step_size, max_steps
        self.position = normal(generator, count, density.size)
        self.log_likelihood = density.log_likelihood(self.position)
        self.precision, self.gradient = DOUBLE, density.gradient(self.position)

    def choose_precision(self) -> None:
        """The cheapest whose kicks are close to those of float64.

        Any force that depends on the position alone keeps the map reversible, and the Metropolis test is in
        float64. So rounding can cost acceptance, and never exactness.
        """
        exact = self.density.gradient(self.position)
        for self.precision in PRECISIONS:
            self.gradient = self.density.gradient(self.position, self.precision)
            if ((self.gradient - exact).norm(dim=1) <= _FORCE_TOLERANCE * exact.norm(dim=1)).all():
                break

    def _trajectory(self, momentum: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # A quarter turn gives an independent draw of the prior. Jitter avoids resonance.
        path = math.pi / 2 * (0.6 + 0.8 * float(uniform(self.generator)))
        steps = min(math.ceil(path / self.step_size), self.max_steps)
        # Each chain varies its step too, so that none stays stuck where the curvature is high.
        size = self.step_size * (0.5 + uniform(self.generator, len(momentum), 1))
        # The rotation is three shears: p −= z tan(ε/2), z += p sin ε, p −= z tan(ε/2). Those of p join the kicks.
        sin, shear = size.sin(), (size / 2).tan()
        position, gradient = self.position.clone(), self.gradient
        momentum = momentum.addcmul(gradient, size, value=0.5).addcmul_(position, shear, value=-1)
        for step in range(1, steps + 1):
            gradient = self.density.gradient(position.addcmul_(momentum, sin), self.precision)
            share = 1 if step == steps else 2
            momentum.addcmul_(gradient, size, value=share / 2).addcmul_(position, shear, value=-share)
        return position, momentum, gradient

    @torch.inference_mode()
    def advance(self) -> tuple[float, int]:
        """One Metropolis-corrected move of each chain. Returns the mean acceptance and the divergences."""
        momentum = normal(self.generator, *self.position.shape)
        before = (self.position.square() + momentum.square()).sum(-1) / 2 - self.log_likelihood
        position, momentum, gradient = self._trajectory(momentum)
        log_likelihood = self.density.log_likelihood(position)
        error = ((position.square() + momentum.square()).sum(-1) / 2 - log_likelihood - before).nan_to_num(math.inf)
        acceptance = torch.exp(-error).clamp_max(1)
        accepted = uniform(self.generator, len(error)) < acceptance
        self.position = torch.where(accepted[:, None], position, self.position)
        self.gradient = torch.where(accepted[:, None], gradient, self.gradient)
        self.log_likelihood = torch.where(accepted, log_likelihood, self.log_likelihood)
        return float(acceptance.mean()), int((error > _DIVERGENT_ENERGY).sum())


class _PublishedChains(_Chains):
    """Plain leapfrog with unit mass on the raw weights w = s·z, which is a step of ε/s on z."""

    def choose_precision(self) -> None:
        """It stays in float64."""

    @cached_property
    def _scales(self) -> Tensor:
        scales = self.density.model.weight_scales(self.density.x.shape[1])
        return torch.where(scales > 0, scales, 1)

    def _trajectory(self, momentum: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        size = self.step_size / self._scales
        position, gradient = self.position, self.gradient
        for _ in range(self.max_steps):
            momentum = momentum + size / 2 * (gradient - position)
            position = position + size * momentum
            gradient = self.density.gradient(position)
            momentum = momentum + size / 2 * (gradient - position)
        return position, momentum, gradient


def _warm_up(chains: _Chains, iterations: int, target_acceptance: float | None) -> None:
    """Adapt one step size for all chains by dual averaging, afresh once they have left their start."""
    for phase in (iterations // 3, iterations - iterations // 3):
        chains.choose_precision()
        averaging = DualAveraging(prox_center=math.log(2 * chains.step_size))
        for iteration in progress(range(1, phase + 1), "HMC warm-up"):
            acceptance, _ = chains.advance()
            if target_acceptance is not None:
                averaging.step(target_acceptance - acceptance)
                latest, average = averaging.get_state()
                chains.step_size = min(math.exp(average if iteration == phase else latest), _LONGEST_STEP)


@with_gradients
def hmc(
    model: Network,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    chains: int = 4,
    warmup: int = 200,
    draws: int = 250,
    thin: int = 1,
    seed: int = 0,
    integrate_output: bool = True,
    max_doublings: int = 0,
    target_acceptance: float = 0.75,
    max_steps: int = 128,
    step_size: float | None = None,
    protocol: str = "adaptive",
    probes: Any = None,
    max_r_hat: float = Limits.max_r_hat,
    min_ess: float = Limits.min_ess,
    max_divergences: int = Limits.max_divergences,
) -> SampledPosterior:
    """Sample a finite network's posterior, keeping `draws` draws of each chain, `thin` moves apart.

    While R-hat or ESS at `probes` miss their limits, the run doubles in length and keeps every second
    draw, at most `max_doublings` times. After too many divergences it starts again with shorter steps instead.
    A given `step_size` is not adapted.

    `protocol="published"` is Section F's sampler: 50 leapfrog steps on all raw weights, of size 0.001
    up to width 5 and 0.0001 beyond.
    """
    check_lengths(chains, warmup, draws, thin, seed)
    require_count("max_doublings", max_doublings, 0)
    require_count("max_steps", max_steps)
    require_fraction("target_acceptance", target_acceptance)
    require_choice("protocol", protocol, ["adaptive", "published"])
    if step_size is not None:
        require_positive("step_size", step_size)
    density = Density.of(model, x, y, likelihood, integrate_output and protocol == "adaptive")
    probes, generator, limits = probe_points(density, probes), seeded(seed), Limits(max_r_hat, min_ess, max_divergences)
    adapts = protocol == "adaptive" and step_size is None

    with one_thread(), torch.no_grad():
        if protocol == "published":
            state: _Chains = _PublishedChains(
                density, chains, generator, step_size or (1e-3 if model.width <= 5 else 1e-4), 50
            )
        else:
            state = _Chains(density.in_span(), chains, generator, step_size or 0.05, max_steps)
        _warm_up(state, warmup, target_acceptance if adapts else None)

        weights = density.x.new_empty(chains, draws, model.weight_count(density.x.shape[1]))
        moves: list[tuple[float, int]] = []
        kept = 0
        for _ in range(max_doublings + 1):
            if adapts and sum(divergences for _, divergences in moves) > max_divergences:
                # A longer run would keep its divergences, so this one starts again with shorter steps.
                state.step_size, moves, kept = state.step_size * _CAUTION, [], 0
            elif moves:
                kept, thin = draws // 2, 2 * thin
                weights[:, :kept] = weights[:, draws % 2 + 1 :: 2].clone()
            for draw in progress(range(kept, draws), "HMC"):
                moves += [state.advance() for _ in range(thin)]
                weights[:, draw] = state.density.all_weights(state.position, generator)
            acceptances, divergences = zip(*moves, strict=True)
            posterior = diagnose(density, weights, probes, sum(acceptances) / len(moves), sum(divergences), limits)
            if posterior.diagnostics.converged:
                break
    return warn_unless_converged(posterior)


@method_of(hmc)
class HMCMethod(Sampler):
    stable_name, label = "hmc", "HMC"

    def seconds(self, model: Model, points: int, features: int) -> float:
        steps = (
            50 if self.option("protocol") == "published" else min(self.option("max_steps"), self.typical_steps(points))
        )
        return self.moves * steps * (2e-4 + self.option("chains") * self.gradient_seconds(model, points, features))
