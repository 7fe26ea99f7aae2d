"""A GP as a linear model of its whitened function values, so that whatever fits a network can fit a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.core.storage import Tensors, load_parameters, prefixed, section
from pipeline.core.tensors import as_inputs, as_training_data, sample_normal, seeded
from pipeline.core.types import Predictive
from pipeline.inference.posterior import BoundTerms, Diagnostics, Posterior, State, Transform, packed, unpacked
from pipeline.kernels.standard import cross_gram, gram, squared_norms
from pipeline.models.kernel_models import as_kernel, as_model
from pipeline.models.linear import LinearModel
from pipeline.models.model import Model
from pipeline.support.errors import InputError
from pipeline.support.memory import require_memory

Fit = TypeVar("Fit", bound=Callable[..., Any])
# Directions with less of the largest prior variance are rounding.
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class Whitening:
    """With K = U diag(λ) Uᵀ on the training inputs X, f(x) = φ(x)ᵀv + r(x) ε for φ(x) = λ^−½ Uᵀ k(X, x).

    v and ε are N(0, I) a priori, and r² = k(x, x) − ‖φ‖² is zero on X, so ε keeps its prior. One ε for all inputs
    gives each on its own the right law.
    """

    kernel: Kernel
    x: Tensor
    root: Tensor

    @classmethod
    def of(cls, kernel: Kernel, x: Tensor) -> "Whitening":
        require_memory(32 * len(x) ** 2, f"whitening a GP on {len(x):,} rows", "Use fewer rows.")
        values, vectors = torch.linalg.eigh(gram(kernel, x, x))
        kept = values > _LEAST_VARIANCE * values.max()
        return cls(kernel, x, vectors[:, kept] * values[kept].rsqrt())

    @property
    def model(self) -> LinearModel:
        return LinearModel(self.root.shape[1])

    def features(self, x: Any) -> Tensor:
        """φ, and then r."""
        x = as_inputs(x, self.x.shape[1])
        known = torch.cat([cross_gram(self.kernel, rows, self.x) @ self.root for rows in x.split(1024)])
        rest = (self.kernel(x, diag=True) - squared_norms(known)).clamp_min(1e-300).sqrt()
        return torch.cat([known, rest[:, None]], 1)


@dataclass(frozen=True)
class WhitenedPosterior(Posterior):
    """`inner` is the posterior of the linear model."""

    stable_name = "whitened"

    whitening: Whitening
    inner: Any

    @cached_property
    def diagnostics(self) -> Diagnostics:  # type: ignore[override]
        return self.inner.diagnostics

    @cached_property
    def noise_variance(self) -> float | None:  # type: ignore[override]
        return self.inner.noise_variance

    @cached_property
    def draw_count(self) -> int | None:  # type: ignore[override]
        return self.inner.draw_count

    @cached_property
    def chain_count(self) -> int:  # type: ignore[override]
        return self.inner.chain_count

    @cached_property
    def has_exact_moments(self) -> bool:  # type: ignore[override]
        return self.inner.has_exact_moments

    def other_draws(self) -> Tensors:
        return self.inner.other_draws()

    def predict(self, x: Any) -> Predictive:
        return self.inner.predict(self.whitening.features(x))

    def moments_of(self, transform: Transform, x: Any) -> Predictive:
        return self.inner.moments_of(transform, self.whitening.features(x))

    def function_draws(self, x: Tensor) -> Tensor:
        return self.inner.function_draws(self.whitening.features(x))

    def sample(self, x: Any, draws: int, seed: int = 0) -> Tensor:
        """Joint draws of shape (draws, points)."""
        features = self.whitening.features(x)
        x = as_inputs(x)
        features[:, -1] = 0
        rest = gram(self.whitening.kernel, x, x) - features @ features.T
        known = self.inner.sample(features, draws, seed)
        if known.ndim > 2:
            raise InputError("joint samples need a single output")
        return known + sample_normal(self.inner.form.temperature * rest, draws, seeded(seed + 1))

    def pac_bayes_terms(self, temperatures: int, seed: int) -> BoundTerms:
        return self.inner.pac_bayes_terms(temperatures, seed)

    def is_slow_on(self, x: Tensor) -> bool:
        return self.inner.is_slow_on(x)

    def without_data(self) -> Posterior:
        return replace(self, inner=self.inner.without_data())

    def state(self) -> State:
        whitening = self.whitening
        tensors = prefixed("kernel", whitening.kernel.state_dict())
        tensors |= prefixed("inner", packed(self.inner, whitening.model.width + 1))
        return tensors | {"x": whitening.x, "root": whitening.root}, {}

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> Posterior:
        kernel = as_kernel(model)
        load_parameters(kernel, section("kernel", tensors), "this is not the fitted model")
        whitening = Whitening(kernel, tensors["x"], tensors["root"])
        return cls(whitening, unpacked(section("inner", tensors), whitening.model))


def also_for_kernels(fit: Fit) -> Fit:
    """Let a function of (model, x, y, likelihood) take a model without weights."""

    @wraps(fit)
    def fit_either(model: Any, x: Any, y: Any, likelihood: Any, **options: Any) -> Any:
        if as_model(model).has_weights:
            return fit(model, x, y, likelihood, **options)
        x, y = as_training_data(x, y)
        whitening = Whitening.of(as_kernel(model), x)
        if options.get("probes") is not None:
            options["probes"] = whitening.features(options["probes"])
        return WhitenedPosterior(whitening, fit(whitening.model, whitening.features(x), y, likelihood, **options))

    return fit_either  # type: ignore[return-value]
