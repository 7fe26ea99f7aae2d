"""A posterior held as draws of a finite network's weights."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any

import torch
from torch import Tensor

from pipeline.errors import ConvergenceWarning, require_count
from pipeline.inference.diagnostics import ESS_LIMIT, R_HAT_LIMIT, Diagnostics, default_probes, r_hat_and_ess
from pipeline.inference.target import Target
from pipeline.models.likelihoods import Likelihood
from pipeline.models.network import Network
from pipeline.storage import Tensors
from pipeline.tensors import as_inputs, seeded
from pipeline.types import Predictive

_DRAWS_AT_ONCE = 8
_UNITS_AT_ONCE = 2**18


def _blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _point_blocks(model: Network, x: Tensor) -> Iterator[slice]:
    return _blocks(len(x), max(16, _UNITS_AT_ONCE // (_DRAWS_AT_ONCE * model.width)))


def function_values(model: Network, weights: Tensor, x: Tensor) -> Tensor:
    """f for weights of shape (…, weight count), as (…, points)."""
    flat = weights.flatten(0, -2)
    values = x.new_empty(len(flat), len(x))
    for draws in _blocks(len(flat), _DRAWS_AT_ONCE):
        for points in _point_blocks(model, x):
            values[draws, points] = model.function(flat[draws], x[points])
    return values.view(*weights.shape[:-1], len(x))


@dataclass(frozen=True)
class SampledPosterior:
    """`weights` are whitened, of shape (chains, draws, weight count).

    With `target`, each draw contributes the exact mean and variance of f given its hidden weights:
    Var f = E[Var(f | z)] + Var E[f | z]. That has less Monte Carlo error than the draws of f themselves.
    """

    model: Network
    likelihood: Likelihood
    dimension: int
    weights: Tensor
    diagnostics: Diagnostics
    target: Target | None

    def predict(self, x: Any) -> Predictive:
        x = as_inputs(x, self.dimension)
        if self.target is None:
            return self.moments_of(lambda f: f, x)
        hidden = self.weights.flatten(0, 1)[:, : self.target.size]
        first, second = x.new_zeros(len(x)), x.new_zeros(len(x))
        for draws in hidden.split(_DRAWS_AT_ONCE):
            layer = self.target.output_layer(draws)
            for points in _point_blocks(self.model, x):
                mean, variance = layer.moments(self.model.features(draws, x[points]))
                first[points] += mean.sum(0) / len(hidden)
                second[points] += (variance + mean.square()).sum(0) / len(hidden)
        variance = (second - first.square()).clamp_min(0)
        return Predictive(first, variance, variance)

    def moments_of(self, transform: Callable[[Tensor], Tensor], x: Any) -> Predictive:
        """The mean and variance of transform(f), such as the class probability under `torch.sigmoid`."""
        x = as_inputs(x, self.dimension)
        mean, variance = x.new_empty(len(x)), x.new_empty(len(x))
        for points in _blocks(len(x), 2048):
            values = transform(function_values(self.model, self.weights, x[points])).flatten(0, 1)
            variance[points], mean[points] = torch.var_mean(values, dim=0)
        return Predictive(mean, variance, variance)

    def sample(self, x: Any, draws: int, seed: int = 0) -> Tensor:
        """f under stored draws taken at random. None repeats until all are used."""
        require_count("draws", draws)
        weights = self.weights.flatten(0, 1)
        order = torch.randperm(len(weights), generator=seeded(seed))
        return function_values(
            self.model, weights[order[torch.arange(draws) % len(order)]], as_inputs(x, self.dimension)
        )

    def without_data(self) -> "SampledPosterior":
        """The same posterior from its weight draws alone."""
        return replace(self, target=None)


def check_lengths(chains: int, warmup: int, draws: int, thin: int, seed: int) -> None:
    require_count("chains", chains)
    require_count("warmup", warmup, 0)
    require_count("draws", draws, 4)
    require_count("thin", thin)
    require_count("seed", seed, 0)


def probe_points(target: Target, probes: Any) -> Tensor:
    return default_probes(target.x) if probes is None else as_inputs(probes, target.x.shape[1])


def _posterior(target: Target, weights: Tensor, diagnostics: Diagnostics) -> SampledPosterior:
    return SampledPosterior(
        target.model, target.likelihood, target.x.shape[1], weights, diagnostics, target if target.collapsed else None
    )


def diagnose(target: Target, weights: Tensor, probes: Tensor, acceptance: float, divergences: int) -> SampledPosterior:
    mixing = r_hat_and_ess(function_values(target.model, weights, probes))
    return _posterior(target, weights, Diagnostics(*mixing, acceptance, divergences))


def convergence_problem(posterior: SampledPosterior) -> str:
    found = posterior.diagnostics
    if found.converged:
        return ""
    return (
        f"{posterior.model.label}, width {posterior.model.width}, has not converged: R-hat {found.r_hat:.3f} "
        f"(limit {R_HAT_LIMIT}), ESS {found.ess:.0f} (at least {ESS_LIMIT}). Raise warmup, draws or thin."
    )


def warn_unless_converged(posterior: SampledPosterior) -> SampledPosterior:
    if problem := convergence_problem(posterior):
        warnings.warn(problem, ConvergenceWarning, stacklevel=3)
    return posterior


def draw_tensors(sampler: Callable[..., SampledPosterior], *problem: Any) -> Tensors:
    """Run a sampler on (model, x, y, likelihood), for a cache. The caller reports convergence."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        posterior = sampler(*problem)
    diagnostics = torch.tensor(astuple(posterior.diagnostics), dtype=torch.float64)
    return {
        "weights": posterior.weights,
        "diagnostics": diagnostics,
        "collapsed": torch.tensor(posterior.target is not None),
    }


def predictive_tensors(posterior: Any, x: Tensor, transform: Callable[[Tensor], Tensor] | None) -> Tensors:
    return asdict(posterior.predict(x) if transform is None else posterior.moments_of(transform, x))


def from_tensors(tensors: Tensors, model: Network, x: Tensor, y: Tensor, likelihood: Likelihood) -> SampledPosterior:
    target = Target.of(model, x, y, likelihood, bool(tensors["collapsed"]))
    return _posterior(target, tensors["weights"], Diagnostics(*tensors["diagnostics"].tolist()))
