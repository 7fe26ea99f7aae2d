"""Forms of a kernel that keep their digits far from the data, where the kernel itself has rounded."""

import torch
from gpytorch.kernels import Kernel, RBFKernel, ScaleKernel
from torch import Tensor

from pipeline.kernels import expectations
from pipeline.kernels.nngp import NNGPKernel
from pipeline.kernels.rbf_network import RBFNetworkKernel
from pipeline.kernels.standard import squared_distances


def log_correlation(kernel: Kernel, x1: Tensor, x2: Tensor) -> Tensor | None:
    """log(k(x, x′) / k(x, x)) of an RBF kernel, scaled or not. None for any other kernel."""
    if kernel.active_dims is not None:
        return None
    if type(kernel) is ScaleKernel:
        return log_correlation(kernel.base_kernel, x1, x2)
    if type(kernel) is not RBFKernel:
        return None
    lengthscale = kernel.lengthscale
    if lengthscale.numel() == 1:
        return squared_distances(x1, x2).mul_(-0.5 / float(lengthscale) ** 2)
    return squared_distances(x1 / lengthscale, x2 / lengthscale).mul_(-0.5)


def decaying_part(kernel: Kernel, x1: Tensor, x2: Tensor) -> tuple[float, Tensor, Tensor] | None:
    """For a kernel c + r(x, x′) whose r decays: c, r(x1, x2), and k(x1, x1) less its far-field limit."""
    if isinstance(kernel, RBFNetworkKernel):
        return kernel.bias_variance, kernel.without_bias(x1, x2), kernel.without_bias(x1, x1, diag=True)
    if isinstance(kernel, NNGPKernel) and kernel.expectation is expectations.cosine and kernel.depth == 1:
        p, q, g = kernel.input_layer(x1, x2)
        excess = kernel.weight_variance * torch.exp(-2 * p[:, 0]) / 2
        return float(kernel.bias_variance), kernel.weight_variance * expectations.cosine(p, q, g), excess
    return None
