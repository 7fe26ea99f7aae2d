"""The Laplace approximation in all of a network's weights."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.core.tensors import normal, one_thread, seeded, with_gradients
from pipeline.core.types import Predictive
from pipeline.inference.approximate.descent import Approximation, check_descent, descend, towards_modes
from pipeline.inference.linalg import predict_in_chunks
from pipeline.inference.mcmc.density import Density
from pipeline.inference.mcmc.sampled import network_header, stored_network
from pipeline.inference.method import method_of
from pipeline.inference.posterior import Diagnostics, Posterior, State, Transform
from pipeline.inference.whitened import also_for_kernels
from pipeline.kernels.standard import squared_norms
from pipeline.models.form import Form
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model, Network

_ENTRIES_AT_ONCE = 2**20
_DRAWS = 1000
_PARTS = ("mode", "directions", "curvatures")


def linearised(model: Network, weights: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """f and its gradient in the weights, at each input. Each input gets a copy of the weights, as a draw would."""
    copies = weights.expand(len(x), -1)
    gradients = []
    for direction in torch.eye(math.prod(model.output_shape), dtype=x.dtype):
        values, pullback = model.function_and_pullback(copies, x[:, None])
        gradients.append(pullback(direction.view(model.output_shape).expand_as(values)))
    return values[:, 0], torch.stack(gradients, 1).view(*values[:, 0].shape, -1)


@dataclass(frozen=True)
class FullLaplace(Posterior):
    """f(x) ~ N(f(x; ẑ), jᵀ(I + JᵀΛJ)⁻¹j), with j = ∇f(x; ẑ), J those of the training inputs, and Λ = −∂² log p(y | f).

    JᵀΛJ = V diag(c) Vᵀ has no higher rank than there are inputs, and the variance is ‖j‖² − Σᵢ cᵢ(vᵢᵀj)²/(1 + cᵢ).
    """

    stable_name = "full_laplace"
    has_exact_moments = True

    model: Network
    form: Form
    mode: Tensor
    directions: Tensor
    curvatures: Tensor
    noise_variance: float | None = field()
    diagnostics: Diagnostics = field()

    def _predict(self, x: Tensor) -> Predictive:
        mean, gradients = linearised(self.model, self.mode, x)
        explained = (gradients @ self.directions.T).square() @ (self.curvatures / (1 + self.curvatures))
        variance = (squared_norms(gradients) - explained).clamp_min(0)
        return Predictive(mean, variance, variance.view(len(x), -1).mean(1))

    def _in_chunks(self, predict: Callable[[Tensor], Predictive], x: Any) -> Predictive:
        size = max(1, _ENTRIES_AT_ONCE // (len(self.mode) * math.prod(self.model.output_shape)))
        return predict_in_chunks(predict, self.form.inputs(x).detach(), size)

    def predict(self, x: Any) -> Predictive:
        return self._in_chunks(self._predict, x)

    def _by_draws(self, transform: Transform, x: Any) -> Predictive:
        """Several outputs depend on each other, so the linearised network's weights are drawn."""
        offsets = normal(seeded(0), _DRAWS, len(self.mode))
        offsets -= (offsets @ self.directions.T * (1 - (1 + self.curvatures).rsqrt())) @ self.directions

        def moments(points: Tensor) -> Predictive:
            centre, gradients = linearised(self.model, self.mode, points)
            variance, mean = torch.var_mean(transform(centre + (gradients @ offsets.T).movedim(-1, 0)), dim=0)
            return Predictive(mean, variance, variance.mean(1))

        return self._in_chunks(moments, x)

    def moments_of(self, transform: Transform, x: Any) -> Predictive:
        if self.model.output_shape:
            return self._by_draws(transform, x)
        predictive = self.predict(x)
        nodes, weights = map(torch.from_numpy, np.polynomial.hermite_e.hermegauss(100))
        weights = weights / weights.sum()
        values = transform(predictive.mean[:, None] + predictive.std[:, None] * nodes)
        mean = values @ weights
        variance = (values - mean[:, None]).square() @ weights
        return Predictive(mean, variance, variance)

    def state(self) -> State:
        header = {"noise_variance": self.noise_variance, "diagnostics": asdict(self.diagnostics)}
        return {name: getattr(self, name) for name in _PARTS}, header | network_header(self.model, self.form)

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "FullLaplace":
        mode, directions, curvatures = (tensors[name] for name in _PARTS)
        network, form = stored_network(header, model)
        diagnostics = Diagnostics(**header["diagnostics"])
        return cls(network, form, mode, directions, curvatures, header["noise_variance"], diagnostics)


def _polished(density: Density, weights: Tensor) -> Tensor:
    """Adam comes near a mode, and L-BFGS reaches it."""

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = towards_modes(density, torch.tensor(values)[None])
        return loss, gradient[0].numpy()

    options = {"maxiter": 500, "ftol": 1e-15, "gtol": 1e-9}
    return torch.from_numpy(minimize(objective, weights.numpy(), jac=True, method="L-BFGS-B", options=options).x)


@with_gradients
@also_for_kernels
@one_thread()
def full_laplace(
    model: Any, x: Any, y: Any, likelihood: Likelihood, *, steps: int = 6000, learning_rate: float = 0.1, seed: int = 0
) -> FullLaplace:
    """Approximate a posterior by a Gaussian in all weights, around a mode.

    The network is linearised there, which takes the Gauss-Newton matrix for the Hessian.

    Parameters
    ----------
    model : Model or kernel
        A network is fitted at its own width. For a kernel, the whitened function values take the place of weights.
    x : array of shape (points, features)
        The training inputs.
    y : array of shape (points,)
        Their targets.
    likelihood : Gaussian, Bernoulli or Softmax
        How the targets depend on f.
    steps : int
        Of Adam, on all the data.
    learning_rate : float
        It falls to zero over the last third of the steps.
    seed : int
        For the start, and for any draws.

    Returns
    -------
    Posterior
        With `predict(x)`. Its `diagnostics` tell whether the descent has settled.
    """
    check_descent(steps, learning_rate, seed)
    density = Density.for_modes(model, x, y, likelihood)
    density.require_room(2 * density.y.numel())
    weights = normal(seeded(seed), 1, density.size)
    diagnostics = descend(weights, partial(towards_modes, density), steps, learning_rate)
    mode = _polished(density, weights[0])
    values, gradients = linearised(density.model, mode, density.x)
    outputs = values[0].numel()
    gradients = gradients.view(len(values), outputs, -1)
    # The singular values of Λ^½ J are the roots of the eigenvalues of JᵀΛJ.
    curvatures, axes = torch.linalg.eigh(likelihood.curvature(values).view(-1, outputs, outputs))
    weighted = curvatures.clamp_min(0).sqrt()[..., None] * axes.mT @ gradients
    _, roots, directions = torch.linalg.svd(weighted.flatten(0, 1), full_matrices=False)
    noise = likelihood.noise_variance
    return FullLaplace(density.model, density.form, mode, directions.contiguous(), roots**2, noise, diagnostics)


@method_of(full_laplace)
class FullLaplaceMethod(Approximation):
    stable_name = "full_laplace"
    label = "full Laplace"
