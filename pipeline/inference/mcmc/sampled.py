"""A posterior held as draws of a finite network's weights."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.core.tensors import random_rows, seeded
from pipeline.core.types import Predictive
from pipeline.inference.coarse_maps import SPLINE_TOLERANCE, TOLERANCE, agree, can_be_thinned, from_every_second_line
from pipeline.inference.mcmc.convergence import (
    ChainDiagnostics,
    Limits,
    default_probes,
    judge_chains,
    mean_and_error,
    r_hat_and_ess,
)
from pipeline.inference.mcmc.density import Density
from pipeline.inference.mcmc.evidence import estimate_evidence
from pipeline.inference.mcmc.noise import noise_of
from pipeline.inference.mcmc.span import Span, placed
from pipeline.inference.posterior import BoundTerms, Posterior, State, Transform
from pipeline.models.form import Form
from pipeline.models.likelihoods import Bernoulli, Gaussian, Likelihood, Softmax
from pipeline.models.model import Model, Network
from pipeline.support.errors import ConvergenceWarning, InputError, MismatchError, require_count
from pipeline.support.warning import warn

_DRAWS_AT_ONCE = 8
_UNITS_AT_ONCE = 2**18
_POINTS_CHECKED = 50


def _blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _point_blocks(model: Network, x: Tensor) -> Iterator[slice]:
    return _blocks(len(x), max(16, _UNITS_AT_ONCE // (_DRAWS_AT_ONCE * max(model.activations, 1))))


def function_values(model: Network, weights: Tensor, x: Tensor) -> Tensor:
    """f for weights of shape (…, weight count), as (…, points), and then any classes."""
    flat = weights.flatten(0, -2)
    values = x.new_empty(len(flat), len(x), *model.output_shape)
    for draws in _blocks(len(flat), _DRAWS_AT_ONCE):
        for points in _point_blocks(model, x):
            values[draws, points] = model.function(flat[draws], x[points])
    return values.view(*weights.shape[:-1], *values.shape[1:])


def network_header(network: Network, form: Form) -> dict[str, Any]:
    return form.header() | {"fingerprint": network.fingerprint()}


def stored_network(header: dict[str, Any], model: Model) -> tuple[Network, Form]:
    """What a stored posterior was fitted with."""
    form = Form.from_header(header)
    network = model.network_for(form)
    stored, present = (torch.tensor(numbers) for numbers in (header.get("fingerprint", []), network.fingerprint()))
    if stored.shape != present.shape or (stored - present).norm() > 1e-4 * stored.norm():
        raise InputError("this model is not the one that was fitted: its layers, its prior or its fixed values differ")
    return network, form


def stored_likelihood(header: dict[str, Any]) -> Likelihood:
    if header["noise_variance"] is not None:
        return Gaussian(header["noise_variance"])
    return Softmax() if header.get("output_shape") else Bernoulli()


@dataclass(frozen=True)
class SampledPosterior(Posterior):
    """`draws` are whitened weights, of shape (chains, draws, weight count), in the coordinates of any `span`.
    A learned noise comes before them.

    With a collapsed `density`, each draw contributes the exact mean and variance of f given its hidden weights:
    Var f = E[Var(f | z)] + Var E[f | z]. That has less Monte Carlo error than the draws of f themselves.
    """

    stable_name = "sampled"

    model: Network
    likelihood: Likelihood
    form: Form
    draws: Tensor
    diagnostics: ChainDiagnostics = field()
    density: Density | None
    span: Span | None = None

    @property
    def _noise(self) -> Any:
        return noise_of(self.likelihood, self.form.temperature)

    @property
    def _network_draws(self) -> Tensor:
        return self._noise.without(self.draws)

    @property
    def weights(self) -> Tensor:
        """The draws as whitened weights of the whole network."""
        return self._completed(self._network_draws.flatten(0, 1), seeded(0)).unflatten(0, self.draws.shape[:2])

    @property
    def parameters(self) -> Tensors:
        """The draws of each of a module's parameters, and of a learned `noise_variance`, as (chains, draws, …)."""
        flat = self.model.parameters(self.weights.flatten(0, 1), self.form.dimension)
        return {name: values.unflatten(0, self.draws.shape[:2]) for name, values in flat.items()} | self.other_draws()

    def other_draws(self) -> Tensors:
        return {"noise_variance": self._noise.variances(self.draws)[..., 0]} if self.likelihood.learns_noise else {}

    def _completed(self, draws: Tensor, generator: torch.Generator) -> Tensor:
        return self.span.completed(draws, self.model.width, generator) if self.span else draws

    def _placed(self, x: Any) -> Tensor:
        return placed(self.form.inputs(x), self.span)

    def predict(self, x: Any) -> Predictive:
        return self._moments(self._placed(x), None)

    def moments_of(self, transform: Transform, x: Any) -> Predictive:
        """The mean and variance of transform(f), such as the class probability under `torch.sigmoid`."""
        return self._moments(self._placed(x), transform)

    def sketch(self, x: Tensor, transform: Transform | None) -> Predictive:
        """In float32 and by interpolation, if at some of the points that is within the Monte Carlo error."""
        x = self._placed(x)
        if len(x) <= 10 * _POINTS_CHECKED or self.model.output_shape:
            return self._moments(x, transform)

        def in_float32(points: Tensor) -> Predictive:
            return self._moments(points.float(), transform)

        def is_close(rough: Predictive, tolerance: float) -> bool:
            # Digits are lost where the variance is least.
            checked = torch.cat([rough.variance.argsort()[:10], random_rows(len(x), _POINTS_CHECKED, 0)])
            there = Predictive(rough.mean[checked], rough.variance[checked], rough.score[checked])
            return bool(agree(there, self._moments(x[checked], transform), tolerance).all())

        if can_be_thinned(x):
            interpolated = from_every_second_line(in_float32, x)
            if is_close(interpolated, SPLINE_TOLERANCE):
                return interpolated
        rough = in_float32(x)
        return rough if is_close(rough, TOLERANCE) else self._moments(x, transform)

    def _moments(self, x: Tensor, transform: Transform | None) -> Predictive:
        """Features are in the precision of x, and sums in float64."""
        if self.density is not None and self.density.collapsed and transform is None:
            return self._moments_given_hidden_weights(self.density, x)
        return self._moments_of_draws(x, transform)

    def _moments_of_draws(self, x: Tensor, transform: Transform | None) -> Predictive:
        mean = torch.zeros(len(x), *self.model.output_shape, dtype=torch.float64)
        variance = torch.zeros_like(mean)
        weights = self._network_draws.to(x.dtype)
        for points in _blocks(len(x), 2048):
            values = function_values(self.model, weights, x[points]).flatten(0, 1).double()
            variance[points], mean[points] = torch.var_mean(transform(values) if transform else values, dim=0)
        return Predictive(mean, variance, variance.view(len(x), -1).mean(1))

    def _moments_given_hidden_weights(self, density: Density, x: Tensor) -> Predictive:
        first_moment = torch.zeros(len(x), dtype=torch.float64)
        second_moment = torch.zeros_like(first_moment)
        hidden = self.draws.flatten(0, 1)[:, : density.size]
        for draws in hidden.split(_DRAWS_AT_ONCE):
            layer = density.output_layer(draws)
            draws = density.noise.without(draws).to(x.dtype)
            for points in _point_blocks(self.model, x):
                mean, variance = (part.double() for part in layer.moments(self.model.features(draws, x[points])))
                first_moment[points] += mean.sum(0) / len(hidden)
                second_moment[points] += (variance + mean.square()).sum(0) / len(hidden)
        variance = (second_moment - first_moment.square()).clamp_min(0)
        return Predictive(first_moment, variance, variance)

    def sample(self, x: Any, draws: int, seed: int = 0) -> Tensor:
        """f under stored draws taken at random. None repeats until all are used."""
        require_count("draws", draws)
        x = self.form.inputs(x)
        stored = self._network_draws.flatten(0, 1)
        generator = seeded(seed)
        order = torch.randperm(len(stored), generator=generator)[torch.arange(draws) % len(stored)]
        blocks = (self._completed(stored[block], generator) for block in order.split(_DRAWS_AT_ONCE))
        return torch.cat([function_values(self.model, weights, x) for weights in blocks])

    def without_data(self) -> "SampledPosterior":
        """The same posterior from its weight draws alone."""
        return replace(self, density=None)

    @cached_property
    def noise_variance(self) -> float | None:  # type: ignore[override]
        """Of a learned one, the posterior mean."""
        return self._noise.mean_variance(self.draws)

    @cached_property
    def chain_count(self) -> int:  # type: ignore[override]
        return len(self.draws)

    @cached_property
    def draw_count(self) -> int:  # type: ignore[override]
        return self.draws.shape[:2].numel()

    def function_draws(self, x: Tensor) -> Tensor:
        return function_values(self.model, self._network_draws, self._placed(x))

    def pac_bayes_terms(self, temperatures: int, seed: int) -> BoundTerms:
        if self.model.output_shape:
            raise MismatchError("the PAC-Bayes bound's loss needs one output, and the softmax likelihood has several")
        if self.form.temperature != 1:
            raise MismatchError("the PAC-Bayes bound is estimated for the posterior itself, at the temperature 1")
        density = self.density
        if density is None:
            raise InputError("the PAC-Bayes bound needs the training data, which this posterior no longer holds")
        f = function_values(self.model, self._network_draws, density.x)
        fit, fit_error = mean_and_error(density.noise.log_likelihood(f, density.y, self.draws))
        evidence = estimate_evidence(density, self.draws.flatten(0, 1)[:, : density.size], temperatures, seed)
        errors = {"log_evidence": evidence.error, "kl": math.hypot(evidence.error, fit_error)}
        kl = fit - evidence.value
        # A draw is a normal without variance.
        variance = f.new_zeros(())
        return BoundTerms(density.y, self.likelihood.mean(f), variance, kl, evidence.value, errors, evidence.warning)

    def is_slow_on(self, x: Tensor) -> bool:
        return True

    def state(self) -> State:
        tensors: Tensors = {"weights": self.draws}
        header = network_header(self.model, self.form) | {"diagnostics": asdict(self.diagnostics)}
        header["noise_variance"] = "learned" if self.likelihood.learns_noise else self.noise_variance
        if self.density:
            tensors["x"] = self.density.x
            tensors["y"] = self.density.y
            header["collapsed"] = self.density.collapsed
        if self.span:
            tensors["basis"] = self.span.basis
            header["scale"] = self.span.scale
        return tensors, header

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "SampledPosterior":
        network, form = stored_network(header, model)
        likelihood = stored_likelihood(header)
        span = Span(tensors["basis"], header["scale"]) if "basis" in tensors else None
        density = None
        if "x" in tensors:
            density = Density(network, tensors["x"], tensors["y"], likelihood, form, header["collapsed"], span)
        diagnostics = ChainDiagnostics(**header["diagnostics"])
        return cls(network, likelihood, form, tensors["weights"], diagnostics, density, span)


def check_lengths(chains: int, warmup: int, draws: int, thin: int, seed: int) -> None:
    require_count("chains", chains)
    require_count("warmup", warmup, 0)
    require_count("draws", draws, 4)
    require_count("thin", thin)
    require_count("seed", seed, 0)


def probe_points(density: Density, probes: Any) -> Tensor:
    return default_probes(density.x) if probes is None else placed(density.form.inputs(probes), density.span)


def judged_values(density: Density, draws: Tensor, probes: Tensor) -> Tensor:
    """What must have mixed: f at the probes, and any learned noise."""
    f = function_values(density.model, density.noise.without(draws), probes).flatten(2)
    return torch.cat([f, draws[..., : density.noise.size]], -1)


def noise_measures(density: Density, draws: Tensor) -> dict[str, Any]:
    return {"noise_variance": density.noise.mean_variance(draws)} if density.likelihood.learns_noise else {}


def diagnose(
    density: Density, weights: Tensor, probes: Tensor, acceptance: float, divergences: int, limits: Limits
) -> SampledPosterior:
    diagnostics = judge_chains(*r_hat_and_ess(judged_values(density, weights, probes)), acceptance, divergences, limits)
    diagnostics.measures.update(noise_measures(density, weights))
    return SampledPosterior(
        density.model, density.likelihood, density.form, weights, diagnostics, density, density.span
    )


def warn_unless_converged(posterior: SampledPosterior) -> SampledPosterior:
    warning = posterior.diagnostics.warning
    if warning:
        model = posterior.model
        warn(f"{model.label}, {model.size_label}, {warning}.", category=ConvergenceWarning)
    return posterior
