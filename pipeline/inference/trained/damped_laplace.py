"""The last-layer Laplace approximation as RGPR's authors built it, with each Kronecker factor damped on its own."""

import math
from dataclasses import dataclass, replace

from torch import Tensor

from pipeline.inference.latent import Latent
from pipeline.inference.trained.laplace import PRECISIONS, LastLayerLaplace, spectrum

# The head's inputs and its outputs.
HeadValues = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class DampedLaplace:
    """The weights have covariance (√N·A + √τ·I)⁻¹ ⊗ (√N·G + √τ·I)⁻¹, and the bias (N·G + τ·I)⁻¹.

    A and G are the factors of the mean loss over N = `count` inputs. With A = V diag(a) Vᵀ and G = U diag(g) Uᵀ, the
    outputs have covariance U diag(s) Uᵀ, where sⱼ = q / (√N·gⱼ + √τ) + 1 / (N·gⱼ + τ), q = Σᵢ (Vᵀφ)ᵢ² / (√N·aᵢ + √τ).
    """

    feature_values: Tensor
    feature_basis: Tensor
    output_values: Tensor
    output_basis: Tensor
    count: int
    has_bias: bool
    prior_precision: float = 1.0

    @classmethod
    def of(cls, exact: LastLayerLaplace, count: int) -> "DampedLaplace":
        """From the same factors. There, A is a sum, and has a last row for the bias."""
        has_bias = exact.tapped.has_bias
        basis = exact.feature_basis[:-1] if has_bias else exact.feature_basis
        values, vectors = spectrum(basis * exact.feature_values @ basis.T / count)
        return cls(values, vectors, exact.output_values, exact.output_basis, count, has_bias)

    def projections(self, features: Tensor) -> Tensor:
        """(Vᵀφ)², which does not depend on τ."""
        return (features @ self.feature_basis).square_()

    def latent(self, projections: Tensor, outputs: Tensor) -> Latent:
        root_count = math.sqrt(self.count)
        root_precision = math.sqrt(self.prior_precision)
        of_features = projections @ (root_count * self.feature_values + root_precision).reciprocal()
        spread = of_features[:, None] / (root_count * self.output_values + root_precision)
        if self.has_bias:
            spread += 1 / (self.count * self.output_values + self.prior_precision)
        return Latent(outputs, spread, self.output_basis)

    def tuned(self, inside: HeadValues, y: Tensor, outside: HeadValues, weight: float) -> "DampedLaplace":
        """With the τ that minimises the NLL of y, plus `weight` times the cross-entropy to uniform `outside`."""
        known = self.projections(inside[0]), inside[1]
        outliers = self.projections(outside[0]), outside[1]

        def loss(fit: DampedLaplace) -> float:
            misfit = fit.latent(*known).negative_log_likelihood(y, None)
            return float(misfit + weight * fit.latent(*outliers).cross_entropy_to_uniform())

        return min((replace(self, prior_precision=precision) for precision in PRECISIONS), key=loss)
