"""Pyro's No-U-Turn sampler."""

from typing import Any

import pyro
import torch
from joblib import Parallel, delayed
from pyro.infer import NUTS
from torch import Tensor

from pipeline.core.tensors import one_thread, seeded, with_gradients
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
from pipeline.support.errors import require_count, require_fraction
from pipeline.support.progress import progress


class _Potential(torch.autograd.Function):
    """‖z‖²/2 − log p(y | z), as one step for Pyro's autograd."""

    @staticmethod
    def forward(ctx: Any, position: Tensor, density: Density) -> Tensor:
        with torch.inference_mode():
            value, gradient = density.value_and_gradient(position[None])
        ctx.slope = position - gradient[0]
        return position @ position / 2 - value[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return gradient * ctx.slope, None


def _run_chain(
    density: Density, seed: int, warmup: int, draws: int, thin: int, options: dict[str, Any]
) -> tuple[Tensor, float, int]:
    def potential(sites: dict[str, Tensor]) -> Tensor:
        return _Potential.apply(sites["weights"], density)

    # Pyro draws from the global generator, so that is borrowed and put back.
    with one_thread(), torch.random.fork_rng([]), pyro.validation_enabled(False), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        # Whitening already sets the scales, and a short warm-up would estimate them worse.
        kernel = NUTS(potential_fn=potential, step_size=0.1, adapt_mass_matrix=False, **options)
        sites = {"weights": density.noise.started(torch.randn(density.size, dtype=torch.float64), density.y)}
        kernel.initial_params = sites
        kernel.setup(warmup)
        weights = []
        for iteration in progress(range(1 - warmup, draws * thin + 1), "NUTS"):
            sites = kernel.sample(sites)
            if iteration > 0 and iteration % thin == 0:
                weights.append(density.all_weights(sites["weights"].detach()[None], torch.default_generator))
        return torch.cat(weights), float(kernel.logging()["acc. prob"]), len(kernel.diagnostics()["divergences"])


@with_gradients
@also_for_kernels
def nuts(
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
    target_acceptance: float = 0.8,
    max_tree_depth: int = 8,
    workers: int = 1,
    probes: Any = None,
    max_r_hat: float = Limits.max_r_hat,
    min_ess: float = Limits.min_ess,
    max_divergences: int = Limits.max_divergences,
) -> SampledPosterior:
    """Sample a finite network's posterior by Pyro's No-U-Turn sampler. It is slower than `hmc`, and checks it.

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
    max_tree_depth : int
        A move takes fewer than 2 to this power leapfrog steps.
    workers : int
        The processes that share the chains. The draws do not depend on their number.
    probes : array of shape (points, features), optional
        Where R-hat and the effective sample size of f are measured. By default, around the training inputs.
    max_r_hat, min_ess, max_divergences : float
        A fit beyond any of these has not converged, and gives a `ConvergenceWarning`.

    Returns
    -------
    Posterior
        With `predict(x)`, `sample(x, draws)`, `moments_of(transform, x)`, `to_arviz(x)`, the draws of the
        `parameters`, and `diagnostics`.
    """
    check_lengths(chains, warmup, draws, thin, seed)
    require_count("workers", workers)
    require_count("max_tree_depth", max_tree_depth)
    require_fraction("target_acceptance", target_acceptance)
    density = Density.of(model, x, y, likelihood, integrate_output, in_span=True, temperature=temperature)
    density.require_room(chains * draws)
    probes = probe_points(density, probes)
    limits = Limits(max_r_hat, min_ess, max_divergences)
    options = {"target_accept_prob": target_acceptance, "max_tree_depth": max_tree_depth}
    seeds = torch.randint(2**31, (chains,), generator=seeded(seed)).tolist()
    # Unlike Pyro's own chain processes, loky's can be started from inside a sweep's worker.
    runs = Parallel(min(workers, chains), backend="loky")(
        delayed(_run_chain)(density, chain_seed, warmup, draws, thin, options) for chain_seed in seeds
    )
    weights, acceptances, divergences = zip(*runs, strict=True)
    posterior = diagnose(density, torch.stack(weights), probes, sum(acceptances) / chains, sum(divergences), limits)
    return warn_unless_converged(posterior)


@method_of(nuts)
class NUTSMethod(Sampler):
    stable_name = "nuts"
    label = "NUTS"

    def seconds(self, model: Model, points: int, features: int) -> float:
        steps = min(2 ** self.option("max_tree_depth"), 4 * self.typical_steps(points))
        chains = self.option("chains") / self.option("workers")
        return chains * self.moves * steps * (7e-4 + 2 * self.gradient_seconds(model, points, features))
