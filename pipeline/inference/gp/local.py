"""A GP that conditions each input on its nearest training inputs alone."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.core.tensors import as_inputs, as_training_data, normal, seeded, with_gradients
from pipeline.core.types import Predictive
from pipeline.inference.gp.exact import ClosedFormMethod, exact_state, fitted_kernel, require_gaussian
from pipeline.inference.gp.search import NeighbourSearch
from pipeline.inference.linalg import flush, predict_in_chunks
from pipeline.inference.method import method_of
from pipeline.inference.posterior import CLOSED_FORM, Posterior, State
from pipeline.kernels.far_field import rbf_lengthscale
from pipeline.kernels.standard import gram, squared_norms
from pipeline.models.kernel_models import as_kernel
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model
from pipeline.support.errors import InputError, require_count

_SEARCHED_AT_ONCE = 8192
_ENTRIES_AT_ONCE = 2**19
# As shares of the inputs' spread. The first is what float32 or a printed number may lose.
_SAME, _NUDGE = 1e-5, 1e-8


def _log_correlations(x: Tensor, near: Tensor, lengthscale: Tensor) -> tuple[Tensor, Tensor]:
    """−‖a − b‖²/2l² among each input's neighbours, and from them to it. Overwrites `near`, the largest tensor."""
    if lengthscale.numel() > 1:
        x, near, lengthscale = x / lengthscale, near.div_(lengthscale), lengthscale.new_ones(())
    # Centred on a neighbour, so that neither an offset nor a far input costs them their digits.
    origin = near[:, :1].clone()
    x, products = x - origin, near.sub_(origin) @ near.mT
    halves, scale = products.diagonal(0, 1, 2)[..., None] / 2, float(lengthscale) ** -2
    to_input = near @ x.mT - halves - squared_norms(x)[..., None] / 2
    return products.sub_(halves).sub_(halves.mT).mul_(scale), scale * to_input.clamp_max(0)


@dataclass(frozen=True)
class LocalPosterior(Posterior):
    """f* ~ N(k*ᵀA⁻¹y, k** − k*ᵀA⁻¹k*), with A = K + σ²/counts on the `neighbours` distinct inputs nearest to x*.

    An input that training held `counts` times is one neighbour, with the mean of its targets.
    """

    stable_name, diagnostics = "local", CLOSED_FORM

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
    def _centre_and_spread(self) -> tuple[Tensor, float]:
        some = self.x[:: max(1, len(self.x) // 1000)]
        centre = some.median(0).values
        return centre, float((some - centre).norm(dim=1).median())

    @cached_property
    def _search(self) -> NeighbourSearch:
        centre, spread = self._centre_and_spread
        # A fixed nudge decides among equally near inputs. Rounding would, and that depends on the batch.
        nudged = normal(seeded(0), *self.x.shape).mul_(_NUDGE * spread).add_(self.x).sub_(centre)
        return NeighbourSearch(nudged)

    def nearest(self, x: Tensor, *, as_new: bool = False) -> Tensor:
        """The places of each input's neighbours. Taken `as_new`, a lone training input is not its own neighbour."""
        (centre, spread), x = self._centre_and_spread, x.detach()
        count = min(self.neighbours + as_new, len(self.x))
        found = self._search.nearest(x - centre, count)
        if not as_new or count == 1:
            return found
        is_itself = ((x - self.x[found[:, 0]]).norm(dim=1) <= _SAME * spread) & (self.counts[found[:, 0]] == 1)
        return torch.where(is_itself[:, None], found[:, 1:], found[:, :-1])

    def predict(self, x: Any) -> Predictive:
        """The mean and variance at each input. Gradients flow to inputs that ask for them."""
        x = as_inputs(x, self.x.shape[1])
        if len(x) == 0:
            return Predictive(self.y[:0], x[:, 0], x[:, 0])
        return predict_in_chunks(lambda rows: self.given(rows, self.nearest(rows)), x, _SEARCHED_AT_ONCE)

    def given(self, x: Tensor, nearest: Tensor) -> Predictive:
        """Each input conditioned on the training inputs at its row of `nearest`."""
        size = max(1, _ENTRIES_AT_ONCE // (nearest.shape[1] * max(nearest.shape[1], x.shape[1])))
        return predict_in_chunks(partial(self._conditioned, x, nearest), torch.arange(len(x)), size)

    def _conditioned(self, x: Tensor, nearest: Tensor, rows: Tensor) -> Predictive:
        x, nearest = x[rows, None], nearest[rows]
        near, prior = (
            self.x.index_select(0, nearest.flatten()).view(*nearest.shape, -1),
            self.kernel(x[:, 0], diag=True),
        )
        if (lengthscale := rbf_lengthscale(self.kernel)) is None:
            matrix, cross, peak = flush(gram(self.kernel, near, near)), gram(self.kernel, near, x), None
        else:
            log_matrix, log_cross = _log_correlations(x, near, lengthscale)
            matrix = log_matrix.clamp_min_(-200).exp_().mul_(prior.detach()[0])
            # As in the exact GP, rows scaled to a peak of one cannot underflow.
            peak = log_cross.detach().amax((1, 2))
            cross = (log_cross - peak[:, None, None]).clamp_min(-200).exp()
        matrix.diagonal(0, 1, 2).add_(self.noise_variance / self.counts[nearest])
        factor, failed = torch.linalg.cholesky_ex(matrix)
        if failed.any():
            raise InputError("a kernel matrix is not positive definite; rescale x, or raise the likelihood's variance")
        both = torch.cat([cross, self.y[nearest].reshape(*nearest.shape, -1)], 2)
        whitened = torch.linalg.solve_triangular(factor, both, upper=False)
        mean, explained = (whitened[..., :1] * whitened[..., 1:]).sum(1), squared_norms(whitened[..., 0])
        if peak is None:
            variance = score = prior - explained
        else:
            score = -2 * peak - (prior * explained).log()
            mean, variance = mean * (prior * peak.exp())[:, None], -prior * torch.expm1(-score)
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
    noise, kernel = require_gaussian(likelihood).variance, as_kernel(model)
    x, y = as_training_data(x, y, several_outputs=True)
    # Adding zero turns −0 into 0, so that equal rows have equal bytes.
    rows = x.add_(0.0).contiguous().numpy().view(f"V{8 * x.shape[1]}")[:, 0]
    first, places, counts = map(torch.from_numpy, np.unique(rows, True, True, True)[1:])
    means = y.new_zeros(len(first), *y.shape[1:]).index_add_(0, places, y) / counts.view(-1, *[1] * (y.ndim - 1))
    return LocalPosterior(kernel, x[first], means, counts.double(), noise, int(neighbours))


@method_of(local_gp)
class LocalMethod(ClosedFormMethod):
    stable_name, label = "local", "local GP"

    def title(self, model: Model) -> str:
        return self.label
