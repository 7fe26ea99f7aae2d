"""The map that carries a standard normal onto any continuous distribution, from that one's density alone."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyro
import torch
from scipy.special import ndtri_exp
from torch import Tensor
from torch.distributions import Distribution, MixtureSameFamily, TransformedDistribution, biject_to

from pipeline.support.errors import InputError, MismatchError

# The table spans this many sds of the normal on either side, and the map goes on straight beyond them.
_REACH = 12
_CELLS = 2**14
# The density is integrated at sinh(t) interquartile ranges from the median, for even steps of t up to this.
_FARTHEST = 30
_NODES = 200_001
_MASS_TOLERANCE = 1e-3


def _nodes(distribution: Distribution) -> Tensor:
    """Rising values that crowd where the mass is, and reach far into the tails."""
    if isinstance(distribution, TransformedDistribution):
        # Its declared support may be wider than its true one.
        values = _nodes(distribution.base_dist)
        for transform in distribution.transforms:
            values = transform(values).flatten()
    else:
        is_mixture = isinstance(distribution, MixtureSameFamily)
        onto_support = biject_to((distribution.component_distribution if is_mixture else distribution).support)  # type: ignore[attr-defined]
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            unbounded = onto_support.inv(distribution.sample((1001,)).double()).flatten()
        low, median, high = unbounded.sort().values[[250, 500, 750]]
        steps = torch.linspace(-_FARTHEST, _FARTHEST, _NODES, dtype=torch.float64)
        spread = (high - low) * steps.sinh()
        # Zero is where a prior most often has a spike or a fold.
        values = onto_support(torch.cat([median + spread, 1e-9 * spread[::100]])).flatten()
    return values[values.isfinite()].unique()


def _log_masses(nodes: Tensor, log_density: Tensor) -> Tensor:
    """Between each node and the next, by the trapezoid rule."""
    return torch.logaddexp(log_density[:-1], log_density[1:]) + (nodes.diff() / 2).log()


@dataclass(frozen=True)
class QuantileMap:
    """w = F⁻¹(Φ(z)), so that z ~ N(0, 1) gives w the distribution F. It is linear between its `values`."""

    values: Tensor

    @classmethod
    def of(cls, distribution: Distribution, temperature: float = 1.0) -> "QuantileMap":
        """For the density to the power 1 / `temperature`, normalised."""
        try:
            with torch.no_grad(), pyro.validation_enabled(False):
                nodes = _nodes(distribution)
                log_density = distribution.log_prob(nodes).double().nan_to_num(-math.inf, -math.inf, -math.inf)
        except NotImplementedError as error:
            raise InputError(f"{distribution} needs a continuous `support`, `sample` and `log_prob`") from error
        untempered = _log_masses(nodes, log_density).exp()
        mass = float(untempered.sum())
        if abs(mass - 1) > _MASS_TOLERANCE:
            raise InputError(f"the density of {distribution} cannot be integrated: it sums to {mass:.4g}, and not to 1")
        log_masses = _log_masses(nodes, log_density / temperature).log_softmax(0)
        # Where the integral diverges, a cell at the far end of a tail gains a visible share.
        if ((untempered < 1e-12) & (log_masses.exp() > 1e-7))[[0, -1]].any():
            raise MismatchError(f"at the temperature {temperature:g}, {distribution} has no finite mass")
        # Each tail is summed from its own end, which keeps its digits.
        below = log_masses.logcumsumexp(0)[:-1].clamp_max(0).numpy()
        above = log_masses.flip(0).logcumsumexp(0).flip(0)[1:].clamp_max(0).numpy()
        scores = np.where(below < above, ndtri_exp(below), -ndtri_exp(above)).clip(-2 * _REACH, 2 * _REACH)
        return cls(torch.from_numpy(np.interp(cls._knots().numpy(), scores, nodes[1:-1].numpy())))

    @staticmethod
    def _knots() -> Tensor:
        return torch.linspace(-_REACH, _REACH, _CELLS + 1, dtype=torch.float64)

    @cached_property
    def _lines(self) -> dict[torch.dtype, tuple[Tensor, Tensor]]:
        """The intercept and the slope in each cell."""
        with torch.inference_mode(False):
            slopes = self.values.diff() / self._knots().diff()
            intercepts = self.values[:-1] - slopes * self._knots()[:-1]
            return {dtype: (intercepts.to(dtype), slopes.to(dtype)) for dtype in (torch.float32, torch.float64)}

    def __call__(self, z: Tensor) -> Tensor:
        intercepts, slopes = self._lines[z.dtype]
        cells = ((z.detach() + _REACH) * (_CELLS / 2 / _REACH)).long().clamp(0, _CELLS - 1)
        return torch.addcmul(intercepts.take(cells), slopes.take(cells), z)

    def inverse(self, values: Tensor) -> Tensor:
        return torch.from_numpy(np.interp(values.numpy(), self.values.numpy(), self._knots().numpy()))
