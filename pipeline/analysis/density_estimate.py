"""1 − σ² of a GP with an RBF kernel as an estimate of the inputs' density, beside the plain kernel estimate."""

import math

import torch
from torch import Tensor


def _squared_distances(first: Tensor, second: Tensor) -> Tensor:
    return torch.cdist(first, second).square()


def certainty_log_density(x_train: Tensor, x: Tensor, lengthscale: float, noise_variance: float) -> Tensor:
    """log of (1 − σ²(x)) / Z = k*ᵀA⁻¹k* / Z, where Z = (πl²)^(d/2) Σᵢⱼ (A⁻¹)ᵢⱼ exp(−‖xᵢ − xⱼ‖² / 4l²)."""
    exponents = -_squared_distances(x_train, x_train) / (2 * lengthscale**2)
    noisy = exponents.exp() + noise_variance * torch.eye(len(x_train), dtype=x_train.dtype)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(noisy))
    log_volume = x.shape[1] / 2 * math.log(math.pi * lengthscale**2)
    log_total = (inverse * (exponents / 2).exp()).sum().log() + log_volume
    across = (-_squared_distances(x, x_train) / (2 * lengthscale**2)).exp()
    return (across @ inverse * across).sum(1).clamp_min(0).log() - log_total


def kernel_log_density(x_train: Tensor, x: Tensor, bandwidth: float) -> Tensor:
    """log of meanᵢ N(x | xᵢ, h²I)."""
    log_volume = x.shape[1] / 2 * math.log(2 * math.pi * bandwidth**2)
    return (-_squared_distances(x, x_train) / (2 * bandwidth**2)).logsumexp(1) - math.log(len(x_train)) - log_volume


def total_variation(log_estimate: Tensor, log_truth: Tensor) -> float:
    """E_p max(0, 1 − q/p), from both log-densities at draws from p. It is 0 if q = p, and 1 if they never overlap."""
    return float((1 - (log_estimate - log_truth).exp()).clamp_min(0).mean())
