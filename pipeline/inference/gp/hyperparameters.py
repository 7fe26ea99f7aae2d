"""Choose a kernel's hyperparameters and the noise, by marginal likelihood or from the inputs alone."""

import copy
import math

import numpy as np
import torch
from gpytorch.kernels import Kernel, ScaleKernel
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from pipeline.core.tensors import random_rows, with_gradients
from pipeline.inference.gp.neighbourhoods import distinct_rows
from pipeline.kernels.standard import gram, with_values
from pipeline.models.kernel_models import as_kernel
from pipeline.models.likelihoods import NOISE_LOG_SD, NOISE_MEDIAN
from pipeline.models.model import Model
from pipeline.support.errors import InputError

ROWS_FOR_LENGTHSCALE = 1000
ROWS_FOR_EVIDENCE = 600
_ROWS_FOR_NOISE = 2000
_NOISE_LIMITS = (1e-5, 1e2)
_RAW_LIMIT = 8.0
_ITERATIONS = 30
HOW_CHOSEN = {
    "fixed": "fixed as configured",
    "heuristic": "set by a heuristic: the length scale is the median distance to the √n-th nearest row",
    "marginal likelihood": "fitted by marginal likelihood, on at most 600 training rows",
}


def neighbour_distance(x: Tensor) -> float | None:
    """The median distance to the √n-th nearest of the n distinct inputs. None if all are equal."""
    x = distinct_rows(x.detach().double())[0]
    if len(x) < 2:
        return None
    rank = math.isqrt(len(x))
    # NumPy selects several times as fast as torch.
    distances = np.partition(torch.cdist(x, x).numpy(), rank)[:, rank]
    return float(torch.from_numpy(distances).median())


def started_kernel(model: Model, x: Tensor) -> Kernel:
    """The model's kernel at its start values, for a length scale of the `neighbour_distance`."""
    kernel = as_kernel(model)
    lengthscale = neighbour_distance(x)
    return kernel if lengthscale is None else model.started(kernel, lengthscale, x.shape[1])


@with_gradients
def maximise_evidence(kernel: Kernel, x: Tensor, y: Tensor) -> tuple[Kernel, float]:
    """The kernel and the σ² that maximise log N(y | 0, s(K + σ²I)), for y of shape (points, outputs).

    The best amplitude is s = yᵀ(K + σ²I)⁻¹y / N. It scales all variances alike, and so is not returned.
    """
    kernel = copy.deepcopy(kernel).requires_grad_(True)
    log_noise = torch.tensor(math.log(0.1), dtype=torch.float64, requires_grad=True)
    # A variance of zero has the logarithm −∞, and stays there.
    parameters = [log_noise, *(value for value in kernel.parameters() if value.isfinite().all())]
    start = parameters_to_vector(parameters).detach().tolist()

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        vector_to_parameters(torch.tensor(values), parameters)
        try:
            matrix = gram(kernel, x, x)
        except InputError:
            # The search has strayed to where a quadrature fails.
            return 1e6, np.zeros_like(values)
        # Noise is measured against the kernel's own size, which keeps the matrix well conditioned.
        matrix = matrix / matrix.diagonal().mean() + torch.diag(log_noise.exp().expand(len(x)))
        factor, failed = torch.linalg.cholesky_ex(matrix.detach())
        if failed:
            return 1e6, np.zeros_like(values)
        inverse = torch.cholesky_inverse(factor)
        alpha = inverse @ y
        misfit = (alpha * y).sum()
        # The derivative in the matrix is known, and much cheaper than differentiating the factorisation.
        slope = (inverse / len(x) - alpha @ alpha.T / misfit) / 2
        gradients = torch.autograd.grad(matrix, parameters, slope, materialize_grads=True)
        return float(misfit.log() / 2 + factor.diagonal().log().mean()), parameters_to_vector(gradients).numpy()

    # GPyTorch stores a large length scale nearly as it is, so its upper limit must follow the start.
    ceiling = getattr(kernel, "largest_parameter", 100 * max(1.0, *start))
    limits = [tuple(map(math.log, _NOISE_LIMITS))]
    limits += [(min(-_RAW_LIMIT, raw), max(ceiling, raw)) for raw in start[1:]]
    options = {"maxiter": _ITERATIONS, "ftol": 1e-6}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=limits, options=options)
    vector_to_parameters(torch.tensor(best.x), parameters)
    kernel.requires_grad_(False)
    return kernel, math.exp(best.x[0]) * float(kernel(x, diag=True).mean())


def by_evidence(
    model: Model, x: Tensor, y: Tensor, most_rows: int = ROWS_FOR_EVIDENCE
) -> tuple[Kernel, float, dict[str, float]]:
    """The kernel with its amplitude, the noise, and their values by name. Large data are thinned for the search."""
    rows = random_rows(len(x), most_rows, 0).sort().values
    x, y = x[rows], y[rows]
    if not y.any():
        raise InputError("the evidence cannot choose hyperparameters where all targets are zero")
    kernel, noise = maximise_evidence(started_kernel(model, x), x, y)
    matrix = gram(kernel, x, x) + noise * torch.eye(len(y), dtype=y.dtype)
    amplitude = float((torch.linalg.solve(matrix, y) * y).mean())
    values = model.hyperparameters(kernel) | {"amplitude": amplitude, "noise_variance": amplitude * noise}
    return with_values(ScaleKernel(kernel), outputscale=amplitude).requires_grad_(False), amplitude * noise, values


def most_probable_noise(kernel: Kernel, x: Tensor, y: Tensor) -> float:
    """The mode in log σ² of N(y | 0, K + σ²I) times the prior of a learned noise. Large data are thinned."""
    rows = random_rows(len(x), _ROWS_FOR_NOISE, 0)
    values, vectors = torch.linalg.eigh(gram(kernel, x[rows], x[rows]))
    squares = (vectors.T @ y[rows]).square().sum(1)
    whitened = torch.linspace(-10, 10, 4001, dtype=torch.float64)
    noises = NOISE_MEDIAN * (NOISE_LOG_SD * whitened).exp()
    variances = values.clamp_min(0) + noises[:, None]
    losses = (squares / variances + y.shape[1] * variances.log()).sum(1) + whitened.square()
    return float(noises[losses.argmin()])


def chosen_kernel(
    model: Model, x: Tensor, y: Tensor, noise_variance: float, seed: int, *, is_fixed: bool
) -> tuple[Kernel, float, str]:
    """A detector's kernel and noise, and their key in `HOW_CHOSEN`. Equal targets leave the evidence nothing to fit."""
    kernel = as_kernel(model)
    rows = random_rows(len(x), ROWS_FOR_LENGTHSCALE, seed)
    try:
        kernel(x[:2]).to_dense()
    except (RuntimeError, IndexError) as error:
        raise InputError(
            f"the kernel cannot take {x.shape[1]} features: one for each number, category, and column with "
            f"missing cells. {error}"
        ) from error
    if is_fixed:
        return kernel, noise_variance, "fixed"
    kernel = started_kernel(model, x[rows])
    rows = rows[:ROWS_FOR_EVIDENCE]
    if (y[rows] == y[rows[0]]).all():
        return kernel, noise_variance, "heuristic"
    return *maximise_evidence(kernel, x[rows], y[rows]), "marginal likelihood"
