"""Hamiltonian Monte Carlo, with all chains in one batch."""

import math
from typing import Any

import torch
from pyro.ops.dual_averaging import DualAveraging

from pipeline.core.tensors import normal, one_thread, seeded, with_gradients
from pipeline.inference.mcmc.chains import LONGEST_STEP, Chains, PublishedChains
from pipeline.inference.mcmc.convergence import Limits
from pipeline.inference.mcmc.density import Density
from pipeline.inference.mcmc.sampled import (
    SampledPosterior,
    check_lengths,
    diagnose,
    probe_points,
    warn_unless_converged,
)
from pipeline.inference.mcmc.sampler import Sampler
from pipeline.inference.method import method_of
from pipeline.inference.whitened import also_for_kernels
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model, Network
from pipeline.support.errors import MismatchError, require_choice, require_count, require_fraction, require_positive
from pipeline.support.progress import Clock

# The factor on the step size after too many divergences.
_CAUTION = 0.6
_PUBLISHED_STEPS = 50


def _warm_up(chains: Chains, iterations: int, target_acceptance: float | None, clock: Clock) -> None:
    """Adapt one step size for all chains by dual averaging, afresh once they have left their start."""
    for phase in (iterations // 3, iterations - iterations // 3):
        chains.choose_precision()
        averaging = DualAveraging(prox_center=math.log(2 * chains.step_size))
        for iteration in range(1, phase + 1):
            clock.tick()
            acceptance, _ = chains.advance()
            if target_acceptance is not None:
                averaging.step(target_acceptance - acceptance)
                latest, average = averaging.get_state()
                chains.step_size = min(math.exp(average if iteration == phase else latest), LONGEST_STEP)


@with_gradients
@also_for_kernels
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
    temperature: float = 1.0,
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
    """Sample a finite network's posterior by Hamiltonian Monte Carlo, with all chains as one batch.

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
    chains : int
        The number of independent chains.
    warmup : int
        The moves of each chain that adapt its step, and are dropped.
    draws, thin : int
        Each chain keeps `draws` draws, `thin` moves apart.
    seed : int
        The same seed gives the same draws.
    temperature : float
        The whole posterior, prior included, is raised to the power 1 / temperature.
    integrate_output : bool
        Under a Gaussian likelihood, integrate the output layer out, which leaves the posterior as it is.
    target_acceptance : float
        What the step size adapts to.
    max_doublings : int
        Until it converges, the run doubles in length and keeps every second draw, at most this often. After too
        many divergences it starts again with shorter steps instead.
    max_steps : int
        The most leapfrog steps of one move.
    step_size : float, optional
        If given, it is not adapted.
    protocol : {"adaptive", "published"}
        The second is Section F's sampler: 50 leapfrog steps on all raw weights, of size 0.001 up to width 5 and
        0.0001 beyond.
    probes : array of shape (points, features), optional
        Where R-hat and the effective sample size of f are measured. By default, around the training inputs.
    max_r_hat, min_ess, max_divergences : float
        A fit beyond any of these has not converged, and gives a `ConvergenceWarning`.

    Returns
    -------
    Posterior
        With `predict(x)`, `sample(x, draws)`, `moments_of(transform, x)`, `to_arviz(x)`, the draws of the
        `parameters`, and `diagnostics`.

    Examples
    --------
    >>> data = bo.gaussian_mixture(train_size=6)
    >>> posterior = bo.hmc(bo.MLP("cosine", width=50), data.x_train, data.y_train, bo.Gaussian(0.1), warmup=50)
    >>> near, far = posterior.predict([data.x_train[0].tolist(), [-9, 9]]).std
    >>> bool(far > 2 * near)
    True
    """
    check_lengths(chains, warmup, draws, thin, seed)
    require_count("max_doublings", max_doublings, 0)
    require_count("max_steps", max_steps)
    require_fraction("target_acceptance", target_acceptance)
    require_choice("protocol", protocol, ["adaptive", "published"])
    if step_size is not None:
        require_positive("step_size", step_size)
    is_adaptive = protocol == "adaptive"
    density = Density.of(model, x, y, likelihood, integrate_output and is_adaptive, is_adaptive, temperature)
    if not is_adaptive and likelihood.learns_noise:
        raise MismatchError("the published protocol has a fixed noise variance; use protocol=adaptive")
    probes = probe_points(density, probes)
    generator = seeded(seed)
    limits = Limits(max_r_hat, min_ess, max_divergences)
    density.require_room(chains * draws)
    adapts = is_adaptive and step_size is None

    with one_thread(), torch.no_grad(), Clock("HMC", warmup + draws * thin) as clock:
        start = density.noise.started(normal(generator, chains, density.size), density.y)
        if is_adaptive:
            state = Chains(density, start, generator, step_size or 0.05, max_steps)
        else:
            published_step = 1e-3 if density.model.width <= 5 else 1e-4
            state = PublishedChains(density, start, generator, step_size or published_step, _PUBLISHED_STEPS)
        _warm_up(state, warmup, target_acceptance if adapts else None, clock)

        weights = density.x.new_empty(chains, draws, density.draw_size)
        moves: list[tuple[float, int]] = []
        kept = 0
        for attempt in range(max_doublings + 1):
            if adapts and sum(divergences for _, divergences in moves) > max_divergences:
                # A longer run would keep its divergences, so this one starts again with shorter steps.
                state.step_size = state.step_size * _CAUTION
                moves = []
                kept = 0
            elif moves:
                # Every second draw stays, and the other half is drawn twice as far apart.
                kept = draws // 2
                thin = 2 * thin
                weights[:, :kept] = weights[:, draws % 2 + 1 :: 2].clone()
            if attempt:
                clock.extend((draws - kept) * thin)
            for draw in range(kept, draws):
                for _ in range(thin):
                    moves.append(state.advance())
                    clock.tick()
                weights[:, draw] = density.all_weights(state.position, generator)
            acceptances, divergences = zip(*moves, strict=True)
            posterior = diagnose(density, weights, probes, sum(acceptances) / len(moves), sum(divergences), limits)
            if posterior.diagnostics.converged:
                break
    return warn_unless_converged(posterior)


@method_of(hmc)
class HMCMethod(Sampler):
    stable_name = "hmc"
    label = "HMC"

    def seconds(self, model: Model, points: int, features: int) -> float:
        if self.option("protocol") == "published":
            steps: float = _PUBLISHED_STEPS
        else:
            steps = min(self.option("max_steps"), self.typical_steps(points))
        return self.moves * steps * (2e-4 + self.option("chains") * self.gradient_seconds(model, points, features))
