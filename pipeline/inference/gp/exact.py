"""Exact Gaussian process regression, by a float64 Cholesky factor."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from gpytorch.kernels import Kernel, ScaleKernel
from torch import Tensor

from pipeline.core.storage import Tensors, load_parameters, prefixed, section
from pipeline.core.tensors import as_inputs, as_training_data, sample_normal, seeded, with_gradients
from pipeline.core.types import Predictive
from pipeline.inference.gp.hyperparameters import by_evidence, most_probable_noise
from pipeline.inference.linalg import cholesky, flush, predict_in_chunks
from pipeline.inference.method import FLOPS, FunctionMethod, method_of
from pipeline.inference.posterior import BoundTerms, Diagnostics, Posterior, State
from pipeline.kernels.far_field import decaying_part, log_correlation
from pipeline.kernels.nngp import integration_error
from pipeline.kernels.standard import cross_gram, gram, squared_norms
from pipeline.models.kernel_models import as_kernel, as_model
from pipeline.models.likelihoods import Gaussian, Likelihood
from pipeline.models.model import Model
from pipeline.support.errors import InputError, MismatchError, require_choice, require_count
from pipeline.support.memory import require_memory
from pipeline.support.progress import progress

_ENTRIES_AT_ONCE = 2**20
_WAY_OUT = "Use fewer rows, as by dataset.train_limit for images, or OODDetector, which turns to inducing points."
_FITTED_PRIOR = "the prior was fitted to the same data, so the bound is no guarantee"


def rows_at_once(x_train: Tensor) -> int:
    return max(256, _ENTRIES_AT_ONCE // max(x_train.shape))


@dataclass(frozen=True)
class ExactPosterior(Posterior):
    """f* ~ N(k*ᵀα, k** − k*ᵀA⁻¹k*), with A = K + σ²I = LLᵀ and α = A⁻¹y (Eq. 2).

    `jitter` is what had to be added to σ², and is included in `noise_variance`. `fitted` holds the
    hyperparameters, if the evidence chose them. If `relative`, the score is the variance over the prior's.
    """

    stable_name = "exact"
    has_exact_moments = True

    kernel: Kernel
    x: Tensor
    y: Tensor
    noise_variance: float = field()
    jitter: float
    factor: Tensor
    alpha: Tensor
    fitted: dict[str, float] = field(default_factory=dict)
    relative: bool = False

    def predict(self, x: Any) -> Predictive:
        """The mean and variance at each input. Gradients flow to inputs that ask for them."""
        x = as_inputs(x, self.x.shape[1])
        predictive = predict_in_chunks(self._predict, x, rows_at_once(self.x))
        return over_prior(predictive, self.kernel, x) if self.relative else predictive

    @cached_property
    def diagnostics(self) -> Diagnostics:  # type: ignore[override]
        warning = f"needed jitter {self.jitter:.1e}" if self.jitter else ""
        error = integration_error(self.kernel, self.x)
        measures = self.fitted if error is None else self.fitted | {"kernel_error": error}
        return Diagnostics(converged=True, warning=warning, measures=measures)

    def is_slow_on(self, x: Tensor) -> bool:
        return len(self.x) * x.numel() > 1e9

    def state(self) -> State:
        tensors, header = exact_state(self.kernel, self.x, self.y, self.noise_variance - self.jitter)
        return tensors, header | {"fitted": self.fitted, "relative": self.relative}

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "ExactPosterior":
        fitted = header.get("fitted", {})
        if "amplitude" in fitted:
            # The evidence has given the kernel an amplitude.
            model = as_model(ScaleKernel(as_kernel(model)))
        kernel = fitted_kernel(model, tensors)
        likelihood = Gaussian(header["noise_variance"])
        posterior = exact_gp(kernel, tensors["x"], tensors["y"], likelihood, relative=header.get("relative", False))
        return replace(posterior, fitted=fitted)

    def pac_bayes_terms(self, temperatures: int, seed: int) -> BoundTerms:
        """At the training inputs the mean is y − σ²α, and the variance σ² − σ⁴A⁻¹ᵢᵢ."""
        noise = self.noise_variance
        warning = _FITTED_PRIOR if "amplitude" in self.fitted else ""
        variance = (noise - noise**2 * self._inverse_diagonal).clamp_min(0)
        variance = variance.view(-1, *[1] * (self.y.ndim - 1))
        mean = (self.y - noise * self.alpha)[None, None]
        return BoundTerms(self.y, mean, variance, self.kl_from_prior, self.log_evidence, warning=warning)

    def expansion(self) -> tuple[Tensor, Tensor]:
        """Points p and weights w, with which the mean is Σᵢ wᵢ k(x, pᵢ)."""
        return self.x, self.alpha

    def _whiten(self, cross: Tensor) -> Tensor:
        """L⁻¹k*, for each row k* of `cross`."""
        return torch.linalg.solve_triangular(self.factor, cross.mT, upper=False).mT

    def _predict(self, x: Tensor) -> Predictive:
        prior = self.kernel(x, diag=True)
        log_cross = log_correlation(self.kernel, x, self.x)
        if log_cross is not None:
            return self._from_log_correlation(prior, log_cross)
        parts = decaying_part(self.kernel, x, self.x)
        if parts is not None:
            return self._from_decaying_part(prior, *parts)
        cross = flush(cross_gram(self.kernel, x, self.x))
        variance = prior - squared_norms(self._whiten(cross))
        return Predictive(cross @ self.alpha, variance.clamp_min(0), variance)

    def _from_log_correlation(self, prior: Tensor, log_cross: Tensor) -> Predictive:
        """The score is −log(k*ᵀA⁻¹k* / k**). Rows scaled to a peak of one cannot underflow."""
        peak = log_cross.detach().amax(-1)
        scaled = (log_cross - peak[:, None]).clamp_min_(-200).exp_()
        score = -2 * peak - (prior * squared_norms(self._whiten(scaled))).log()
        mean = torch.einsum("i,i...->i...", prior * peak.exp(), scaled @ self.alpha)
        return Predictive(mean, (-prior * torch.expm1(-score)).clamp_min(0), score)

    def _from_decaying_part(self, prior: Tensor, constant: float, decaying: Tensor, excess: Tensor) -> Predictive:
        """The score is the variance less its far-field limit, so no constant swallows its digits."""
        varying = self._whiten(flush(decaying))
        fixed = self._whiten(torch.full_like(self.x[:, 0], constant)[None])[0]
        pull = torch.linalg.solve_triangular(self.factor.mT, fixed[:, None], upper=True)[:, 0]
        score = excess - 2 * (decaying @ pull) - squared_norms(varying)
        variance = prior - squared_norms(varying + fixed)
        return Predictive((decaying + constant) @ self.alpha, variance.clamp_min(0), score)

    def sample(self, x: Any, draws: int, seed: int = 0) -> Tensor:
        """Joint draws of shape (draws, points)."""
        require_count("draws", draws)
        if self.y.ndim > 1:
            raise InputError("joint samples need a single output")
        x = as_inputs(x, self.x.shape[1])
        cross = gram(self.kernel, x, self.x)
        whitened = self._whiten(cross)
        covariance = gram(self.kernel, x, x) - whitened @ whitened.mT
        return cross @ self.alpha + sample_normal(covariance, draws, seeded(seed))

    @cached_property
    def _inverse_diagonal(self) -> Tensor:
        """A⁻¹ᵢᵢ = ‖L⁻¹eᵢ‖², for a few i at a time, so that it takes no further matrix."""
        blocks = torch.arange(len(self.x)).split(rows_at_once(self.x))
        unit_vectors = (torch.nn.functional.one_hot(rows, len(self.x)).double() for rows in progress(blocks, "bound"))
        return torch.cat([squared_norms(self._whiten(units)) for units in unit_vectors])

    @property
    def _outputs(self) -> int:
        return self.y.numel() // len(self.y)

    @property
    def _log_determinant(self) -> float:
        return 2 * float(self.factor.diagonal().log().sum())

    @property
    def log_evidence(self) -> float:
        """log p(y) = −½ (yᵀα + log|A| + N log 2π)."""
        normaliser = self._log_determinant + len(self.y) * math.log(2 * math.pi)
        return -(float((self.y * self.alpha).sum()) + self._outputs * normaliser) / 2

    @property
    def kl_from_prior(self) -> float:
        """½ (log|A| − N log σ² − tr(KA⁻¹) + αᵀKα). K = A − σ²I removes K, which may be singular."""
        count = len(self.y)
        noise = self.noise_variance
        trace = count - noise * float(self._inverse_diagonal.sum())
        fit = float((self.alpha * (self.y - noise * self.alpha)).sum())
        return (self._outputs * (self._log_determinant - count * math.log(noise) - trace) + fit) / 2


def over_prior(predictive: Predictive, kernel: Kernel, x: Tensor) -> Predictive:
    """With the score Var f(x) / k(x, x). Under a constant prior variance, its own score has that order already."""
    if kernel.is_stationary:
        return predictive
    return replace(predictive, score=predictive.variance / kernel(x, diag=True).clamp_min(1e-300))


def exact_state(kernel: Kernel, x: Tensor, y: Tensor, noise_variance: float) -> State:
    """The factor is left out: it is larger than all else, and follows from it."""
    return prefixed("kernel", kernel.state_dict()) | {"x": x, "y": y}, {"noise_variance": noise_variance}


def fitted_kernel(model: Model, tensors: Tensors) -> Kernel:
    kernel = as_kernel(model)
    load_parameters(kernel, section("kernel", tensors), "this model is not the one that was fitted")
    return kernel


def require_gaussian(likelihood: Likelihood) -> Gaussian:
    if not isinstance(likelihood, Gaussian):
        raise MismatchError(
            "exact inference needs the Gaussian likelihood; use likelihood=gaussian, or inference=gp_hmc"
        )
    return likelihood


def require_room(rows: int, matrices: int, way_out: str) -> None:
    require_memory(8 * matrices * rows**2, f"exact inference on {rows:,} rows", way_out)


@with_gradients
def exact_gp(
    model: Model | Kernel,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    hyperparameters: str = "fixed",
    relative: bool = False,
) -> ExactPosterior:
    """Condition a Gaussian process on data, in closed form.

    f* ~ N(k*ᵀA⁻¹y, k** − k*ᵀA⁻¹k*), with A = K + σ²I. Several outputs are independent, and share the kernel.

    Parameters
    ----------
    model : Model or kernel
        A network stands for its infinite-width limit.
    x : array of shape (points, features)
        The training inputs.
    y : array of shape (points,) or (points, outputs)
        Their targets.
    likelihood : Gaussian
        How the targets depend on f.
    hyperparameters : {"fixed", "fit"}
        "fit" chooses the kernel's, its amplitude and the noise by the evidence.
    relative : bool
        Score by the posterior variance over the prior's.

    Returns
    -------
    Posterior
        With `predict(x)`, `sample(x, draws)`, `log_evidence`, and the `fitted` hyperparameters.

    Examples
    --------
    >>> data = bo.two_rings()
    >>> posterior = bo.exact_gp(bo.rbf_kernel(), data.x_train, data.y_train, bo.Gaussian(0.02))
    >>> posterior.predict([[0, 100]]).std.tolist()
    [1.0]
    """
    require_choice("hyperparameters", hyperparameters, ["fixed", "fit"])
    likelihood = require_gaussian(likelihood)
    kernel = as_kernel(model)
    x, y = as_training_data(x, y, several_outputs=True)
    require_room(len(x), 2, _WAY_OUT)
    fitted: dict[str, float] = {}
    if hyperparameters == "fit":
        kernel, noise, fitted = by_evidence(as_model(model), x, y.reshape(len(y), -1))
    elif likelihood.learns_noise:
        noise = most_probable_noise(kernel, x, y.reshape(len(y), -1))
        fitted = {"noise_variance": noise}
    else:
        noise = likelihood.noise_variance
    # Row blocks keep a deep kernel's temporaries small.
    matrix = x.new_empty(len(x), len(x))
    blocks = list(zip(x.split(rows_at_once(x)), matrix.split(rows_at_once(x)), strict=True))
    for rows, block in progress(blocks, "kernel matrix"):
        block.copy_(flush(gram(kernel, rows, x)))
    matrix.diagonal().copy_(kernel(x, diag=True) + noise)
    factor, jitter = cholesky(matrix)
    del matrix, block, blocks
    factor = flush(factor)
    alpha = torch.cholesky_solve(y.reshape(len(y), -1), factor).reshape(y.shape)
    return ExactPosterior(kernel, x, y, noise + jitter, jitter, factor, alpha, fitted, relative)


class ClosedFormMethod(FunctionMethod):
    """What the GPs under Gaussian noise share."""

    works_on = "kernel"
    is_closed_form = takes_several_outputs = True

    def check(self, model: Model, likelihood: Likelihood) -> None:
        require_gaussian(likelihood)
        model.kernel()


@method_of(exact_gp)
class ExactMethod(ClosedFormMethod):
    stable_name = label = "exact"

    def announce(self, model: Model, x: Tensor, fits: int = 1) -> None:
        require_room(len(x), 2, _WAY_OUT)
        super().announce(model, x, fits)

    def seconds(self, model: Model, points: int, features: int) -> float:
        return points**2 * (points / 3 + 2 * features + 300) / FLOPS

    def title(self, model: Model) -> str:
        if self.options.get("hyperparameters") == "fit":
            return f"{model.limit_label}, refitted by evidence"
        return model.limit_label
