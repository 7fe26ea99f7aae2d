"""Forms of a kernel that keep their digits far from the data, where the kernel itself has rounded."""

from gpytorch.kernels import Kernel, RBFKernel, ScaleKernel
from torch import Tensor

from pipeline.kernels.standard import squared_distances


def rbf_lengthscale(kernel: Kernel) -> Tensor | None:
    """Of an RBF kernel on all features, scaled or not. None for any other kernel."""
    if kernel.active_dims is not None:
        return None
    if type(kernel) is ScaleKernel:
        return rbf_lengthscale(kernel.base_kernel)
    return kernel.lengthscale if type(kernel) is RBFKernel else None


def log_correlation(kernel: Kernel, x1: Tensor, x2: Tensor) -> Tensor | None:
    """log(k(x, x′) / k(x, x)) of an RBF kernel. None for any other."""
    lengthscale = rbf_lengthscale(kernel)
    if lengthscale is None:
        return None
    if lengthscale.numel() == 1:
        return squared_distances(x1, x2).mul_(-0.5 / float(lengthscale) ** 2)
    return squared_distances(x1 / lengthscale, x2 / lengthscale).mul_(-0.5)


def decaying_part(kernel: Kernel, x1: Tensor, x2: Tensor) -> tuple[float, Tensor, Tensor] | None:
    """For a kernel c + r(x, x′) whose r decays: c, r(x1, x2), and k(x1, x1) less its far-field limit."""
    return kernel.decaying_part(x1, x2) if hasattr(kernel, "decaying_part") else None
