"""A GP that conditions each input on its nearest training inputs alone."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.core.tensors import as_inputs, as_training_data, with_gradients
from pipeline.core.types import Predictive
from pipeline.inference.gp.exact import ClosedFormMethod, exact_state, fitted_kernel, require_gaussian
from pipeline.inference.gp.neighbourhoods import Neighbourhoods, distinct_rows, rbf_correlations, whitened_by
from pipeline.inference.linalg import flush, predict_in_chunks
from pipeline.inference.method import method_of
from pipeline.inference.posterior import CLOSED_FORM, Posterior, State
from pipeline.kernels.far_field import rbf_lengthscale
from pipeline.kernels.standard import gram, squared_norms
from pipeline.models.kernel_models import as_kernel
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model
from pipeline.support.errors import require_count

_SEARCHED_AT_ONCE = 8192


@dataclass(frozen=True)
class LocalPosterior(Posterior):
    """f* ~ N(k*ᵀA⁻¹y, k** − k*ᵀA⁻¹k*), with A = K + σ²/counts on the `neighbours` distinct inputs nearest to x*.

    An input that training held `counts` times is one neighbour, with the mean of its targets.
    """

    stable_name = "local"
    diagnostics = CLOSED_FORM

    kernel: Kernel
    x: Tensor
    y: Tensor
    counts: Tensor
    noise_variance: float = field()
    neighbours: int

    def state(self) -> State:
        tensors, header = exact_state(self.kernel, self.x, self.y, self.noise_variance)
        return tensors | {"counts": self.counts}, header | {"neighbours": self.neighbours}

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "LocalPosterior":
        data = tensors["x"], tensors["y"], tensors["counts"]
        return cls(fitted_kernel(model, tensors), *data, header["noise_variance"], header["neighbours"])

    @cached_property
    def _neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self.x, self.counts, self.neighbours)

    def predict(self, x: Any) -> Predictive:
        """The mean and variance at each input. Gradients flow to inputs that ask for them."""
        x = as_inputs(x, self.x.shape[1])
        if len(x) == 0:
            return Predictive(self.y[:0], x[:, 0], x[:, 0])
        return predict_in_chunks(self._searched, x, _SEARCHED_AT_ONCE)

    def _searched(self, x: Tensor) -> Predictive:
        nearest = self._neighbourhoods.nearest(x)
        size = self._neighbourhoods.inputs_at_once
        return predict_in_chunks(partial(self._conditioned, x, nearest), torch.arange(len(x)), size)

    def _conditioned(self, x: Tensor, nearest: Tensor, rows: Tensor) -> Predictive:
        x = x[rows, None]
        nearest = nearest[rows]
        near = self._neighbourhoods.at(nearest)
        prior = self.kernel(x[:, 0], diag=True)
        lengthscale = rbf_lengthscale(self.kernel)
        if lengthscale is None:
            matrix = flush(gram(self.kernel, near, near))
            cross = gram(self.kernel, near, x)
            peak = None
        else:
            matrix, cross, peak = rbf_correlations(x, near, lengthscale)
            matrix.mul_(prior.detach()[0])
        cross_and_targets = torch.cat([cross, self.y[nearest].reshape(*nearest.shape, -1)], 2)
        whitened = whitened_by(matrix, self.noise_variance / self.counts[nearest], cross_and_targets)
        mean = (whitened[..., :1] * whitened[..., 1:]).sum(1)
        explained = squared_norms(whitened[..., 0])
        if peak is None:
            variance = score = prior - explained
        else:
            score = -2 * peak - (prior * explained).log()
            mean = mean * (prior * peak.exp())[:, None]
            variance = -prior * torch.expm1(-score)
        return Predictive(mean.reshape(len(x), *self.y.shape[1:]), variance.clamp_min(0), score)


@with_gradients
def local_gp(model: Model | Kernel, x: Any, y: Any, likelihood: Likelihood, neighbours: int = 32) -> LocalPosterior:
    """Like `exact_gp`, but each input is conditioned on its nearest training inputs alone, so it scales to large data.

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
    neighbours : int
        How many, by Euclidean distance. Repeated inputs are one neighbour, with less noise.

    Returns
    -------
    Posterior
        With `predict(x)`.
    """
    require_count("neighbours", neighbours)
    noise = require_gaussian(likelihood).noise_variance
    kernel = as_kernel(model)
    x, y = as_training_data(x, y, several_outputs=True)
    x, places, counts = distinct_rows(x)
    means = y.new_zeros(len(x), *y.shape[1:]).index_add_(0, places, y) / counts.view(-1, *[1] * (y.ndim - 1))
    return LocalPosterior(kernel, x, means, counts, noise, int(neighbours))


@method_of(local_gp)
class LocalMethod(ClosedFormMethod):
    stable_name = "local"
    label = "local GP"

    def title(self, model: Model) -> str:
        return self.label
