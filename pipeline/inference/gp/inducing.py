"""An approximate GP on inducing points, in time linear in the rows and in constant memory."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from gpytorch.kernels import Kernel
from linear_operator.utils.cholesky import psd_safe_cholesky
from scipy.linalg.lapack import dpstrf
from torch import Tensor

from pipeline.core.storage import Tensors, prefixed
from pipeline.core.tensors import as_inputs, random_rows
from pipeline.core.types import Predictive
from pipeline.inference.gp.exact import fitted_kernel, rows_at_once
from pipeline.inference.linalg import cholesky, flush, predict_in_chunks
from pipeline.inference.posterior import CLOSED_FORM, Posterior, State
from pipeline.kernels.standard import cross_gram, gram, squared_norms
from pipeline.models.model import Model

_CANDIDATES_PER_POINT = 4
# No point is added that the others explain but for this share of the largest variance.
_UNEXPLAINED = 1e-9
_PARTS = ("points", "weights", "factor")


class _Features:
    """φ(x) with φ(x)ᵀφ(x′) = k(x, Z) k(Z, Z)⁻¹ k(Z, x′)."""

    def __init__(self, kernel: Kernel, points: Tensor) -> None:
        self.kernel = kernel
        self.points = points
        factor = psd_safe_cholesky(gram(kernel, points, points), upper=True)
        self.root = torch.linalg.solve_triangular(factor, torch.eye(len(points), dtype=points.dtype), upper=True)

    def __call__(self, x: Tensor) -> Tensor:
        return flush(flush(cross_gram(self.kernel, x, self.points)) @ self.root)


@dataclass(frozen=True)
class InducingPosterior(Posterior):
    """Titsias's variational posterior: f* ~ N(φᵀB⁻¹Φᵀy, k** − φᵀφ + σ²φᵀB⁻¹φ), with B = ΦᵀΦ + σ²I.

    `weights` is B⁻¹Φᵀy, and `factor` is the Cholesky factor of B/σ².
    """

    stable_name = "inducing"
    diagnostics = CLOSED_FORM

    kernel: Kernel
    points: Tensor
    weights: Tensor
    factor: Tensor
    noise_variance: float = field()

    def state(self) -> State:
        tensors = prefixed("kernel", self.kernel.state_dict()) | {name: getattr(self, name) for name in _PARTS}
        return tensors, {"noise_variance": self.noise_variance}

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "InducingPosterior":
        points, weights, factor = (tensors[name].contiguous() for name in _PARTS)
        return cls(fitted_kernel(model, tensors), points, weights, factor, header["noise_variance"])

    @cached_property
    def _features(self) -> _Features:
        return _Features(self.kernel, self.points)

    def predict(self, x: Any) -> Predictive:
        return predict_in_chunks(self._predict, as_inputs(x, self.points.shape[1]), rows_at_once(self.points))

    def expansion(self) -> tuple[Tensor, Tensor]:
        """Points p and weights w, with which the mean is Σᵢ wᵢ k(x, pᵢ)."""
        return self.points, self._features.root @ self.weights

    def _predict(self, x: Tensor) -> Predictive:
        features = self._features(x)
        remaining = squared_norms(torch.linalg.solve_triangular(self.factor, features.mT, upper=False).mT)
        change = remaining - squared_norms(features)
        variance = self.kernel(x, diag=True) + change
        # Where the prior variance is a constant, it would only swallow the score's digits.
        score = change if self.kernel.is_stationary else variance
        return Predictive(features @ self.weights, variance.clamp_min(0), score)


def inducing_gp(
    kernel: Kernel, x: Tensor, y: Tensor, noise_variance: float, count: int, seed: int
) -> InducingPosterior:
    """Takes up to `count` points from a random subset: each time, the one that the others explain least."""
    candidates = x[random_rows(len(x), _CANDIDATES_PER_POINT * count, seed)]
    matrix = gram(kernel, candidates, candidates).detach().numpy()
    # LAPACK's pivoted Cholesky factorisation, whose pivots count from one.
    _, order, rank, _ = dpstrf(matrix, _UNEXPLAINED * matrix.diagonal().max())
    points = candidates[order[: min(count, max(rank, 1))] - 1]
    features_of = _Features(kernel, points)
    size = rows_at_once(points)
    precision = torch.eye(len(points), dtype=x.dtype)
    pull = x.new_zeros(len(points), y.shape[1])
    for rows, targets in zip(x.split(size), y.split(size), strict=True):
        features = features_of(rows)
        precision.addmm_(features.T, features, alpha=1 / noise_variance)
        pull.addmm_(features.T, targets, alpha=1 / noise_variance)
    factor = cholesky(precision)[0]
    return InducingPosterior(kernel, points, torch.cholesky_solve(pull, factor), factor, noise_variance)
