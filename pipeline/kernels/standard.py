"""GPyTorch's own kernels, set up in float64 with the papers' parameters."""

from typing import Any

import torch
from gpytorch.kernels import Kernel, LinearKernel, MaternKernel, PeriodicKernel, RBFKernel
from torch import Tensor

from pipeline.support.errors import require_choice, require_positive


def with_values(kernel: Kernel, **values: Any) -> Kernel:
    # GPyTorch ignores these as constructor arguments, and would round a plain float to float32.
    kernel = kernel.double()
    for name, value in values.items():
        setattr(kernel, name, torch.tensor(value, dtype=torch.float64))
    return kernel


def rbf_kernel(lengthscale: float = 1.0) -> Kernel:
    """The squared-exponential kernel, k(x, x′) = exp(−‖x − x′‖² / 2l²).

    Parameters
    ----------
    lengthscale : float
        l, in the units of the inputs.

    Returns
    -------
    gpytorch.kernels.Kernel
        In float64. It serves wherever a model is asked for.
    """
    require_positive("lengthscale", lengthscale)
    return with_values(RBFKernel(), lengthscale=lengthscale)


def matern_kernel(lengthscale: float = 1.0, nu: float = 2.5) -> Kernel:
    """The Matérn kernel: with r = √(2ν) ‖x − x′‖/l, k = exp(−r) times 1, 1 + r or 1 + r + r²/3.

    Parameters
    ----------
    lengthscale : float
        l, in the units of the inputs.
    nu : {0.5, 1.5, 2.5}
        ν, the smoothness, which picks among those three factors.

    Returns
    -------
    gpytorch.kernels.Kernel
        In float64. It serves wherever a model is asked for.
    """
    require_positive("lengthscale", lengthscale)
    require_choice("nu", nu, [0.5, 1.5, 2.5])
    return with_values(MaternKernel(nu), lengthscale=lengthscale)


def periodic_kernel(lengthscale: float = 1.0, period: float = 1.0) -> Kernel:
    """The periodic kernel, k(x, x′) = ∏ᵢ exp(−2 sin²(π (xᵢ − x′ᵢ) / period) / l²).

    The same function of the Euclidean distance would not be positive definite beyond one dimension.

    Parameters
    ----------
    lengthscale : float
        l. A smaller one allows more variation within a period.
    period : float
        In the units of the inputs.

    Returns
    -------
    gpytorch.kernels.Kernel
        In float64. It serves wherever a model is asked for.
    """
    require_positive("lengthscale", lengthscale)
    require_positive("period", period)
    return with_values(PeriodicKernel(), lengthscale=lengthscale**2, period_length=period)


def linear_kernel(variance: float = 1.0) -> Kernel:
    """The linear kernel, k(x, x′) = variance · xᵀx′.

    Parameters
    ----------
    variance : float
        The prior variance of each slope.

    Returns
    -------
    gpytorch.kernels.Kernel
        In float64. It serves wherever a model is asked for.
    """
    require_positive("variance", variance)
    return with_values(LinearKernel(), variance=variance)


def gram(kernel: Kernel, x1: Tensor, x2: Tensor) -> Tensor:
    return kernel(x1, x2).to_dense()


def cross_gram(kernel: Kernel, x: Tensor, known: Tensor) -> Tensor:
    """k(x, known). GPyTorch centres on its first argument, where one far row would cost all others their digits."""
    return gram(kernel, known, x).mT


def squared_distances(x1: Tensor, x2: Tensor) -> Tensor:
    """‖x1ᵢ − x2ⱼ‖² by one matrix product. Centring on x2 keeps a large offset from costing digits."""
    centre = x2.detach().mean(-2, keepdim=True)
    x1, x2 = x1 - centre, x2 - centre
    products = (x1 @ x2.mT).mul_(-2)
    return products.add_(squared_norms(x1)[..., :, None]).add_(squared_norms(x2)[..., None, :]).clamp_min_(0)


def squared_norms(x: Tensor) -> Tensor:
    return torch.einsum("...i,...i->...", x, x) if x.requires_grad else torch.linalg.vector_norm(x, dim=-1).square()
