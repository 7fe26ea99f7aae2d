"""What RGPR's slides derive for a last-layer Laplace approximation with one output."""

import math

import torch
from torch import Tensor

from pipeline.inference.trained.laplace import LastLayerLaplace
from pipeline.kernels.dscs import DSCSKernel
from pipeline.kernels.standard import gram


def logit_bound(laplace: LastLayerLaplace) -> float:
    """‖μ‖ / √(π/8 · λ_min(Σ)), which the probit's logit cannot exceed however far away (Kristiadi et al., 2020)."""
    weights = torch.cat([tensor.detach().flatten() for tensor in laplace.tapped.head_layer.parameters()])
    largest_precision = laplace.feature_values.max() * laplace.output_values.max() + laplace.prior_precision
    return float(weights.norm() * (largest_precision * 8 / math.pi).sqrt())


def exact_residual_variance(
    laplace: LastLayerLaplace, x_train: Tensor, x: Tensor, standardising: tuple[Tensor, Tensor], scale: float
) -> Tensor:
    """The variance of f + r given noisy targets at `x_train`, under the kernel φ(x)ᵀφ(x′)/τ + s·k(z, z′).

    φ are the network's last features with a 1 for the bias, k is the DSCS kernel, and z the standardised input.
    RGPR's additive variance leaves out what the targets tell about r.
    """
    mean, factor = standardising
    kernel = DSCSKernel()

    def parts(inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = torch.nn.functional.pad(laplace.tapped.run(inputs)[0], (0, 1), value=1.0)
        return features / math.sqrt(laplace.prior_precision), (inputs - mean) * factor

    known_features, known = parts(x_train)
    features, new = parts(x)
    covariance = known_features @ known_features.T + scale * gram(kernel, known, known)
    covariance.diagonal().add_(laplace.noise_variance or 0.0)
    across = known_features @ features.T + scale * gram(kernel, known, new)
    prior = features.square().sum(1) + scale * kernel(new, diag=True)
    return prior - (across * torch.linalg.solve(covariance, across)).sum(0)
