"""The DSCS kernel's value at a network's layers, with each unit standardised by its training moments."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pipeline.core.tensors import cpu_float64
from pipeline.inference.latent import Latent
from pipeline.inference.trained.layered import Layered
from pipeline.kernels.dscs import dscs_diagonal
from pipeline.networks.arguments import Inputs
from pipeline.networks.hooks import Tap, Visit
from pipeline.support.errors import InputError

INPUT = Tap("", True)
# Each unit's mean, and the factor that standardises it.
Statistics = dict[Tap, tuple[Tensor, Tensor]]


def measured_input(x: Tensor | Inputs) -> Tensor:
    inputs = Inputs.of(x)
    numbers = inputs.numbers
    if numbers is None:
        numbers = inputs.first
    return numbers[:, None] if numbers.ndim == 1 else numbers


def _stretched(statistic: Tensor, shape: Sequence[int]) -> Tensor:
    """At another resolution, each unit takes the statistics of the one at the same relative place."""
    for axis, (old, new) in enumerate(zip(statistic.shape, shape, strict=True)):
        statistic = statistic.index_select(axis, ((torch.arange(new) + 0.5) * old / new).long())
    return statistic


def visited(base: Layered, x: Any, taps: Sequence[Tap], visit: Visit) -> Latent:
    """The base's belief at x. On the way, `visit` sees the activations at each tap."""
    if INPUT in taps:
        visit(INPUT, measured_input(x))
    return base.latent_of_batch(x, [tap for tap in taps if tap != INPUT], visit)


def kernel_values(activations: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """k(z, z) of the standardised activations z. In float32 for speed, except where that overflows."""
    if activations.shape[1:] != mean.shape and activations.ndim - 1 == mean.ndim > 1:
        mean = _stretched(mean, activations.shape[1:])
        scale = _stretched(scale, activations.shape[1:])
    if activations.shape[1:] != mean.shape:
        raise InputError(
            f"inputs give activations of shape {tuple(activations.shape[1:])}, not {tuple(mean.shape)} as in training"
        )

    def diagonal(h: Tensor) -> Tensor:
        z = (h - mean.to(h.dtype).to(h.device)).mul_(scale.to(h.dtype).to(h.device))
        # Units may be summed in any order, so take them as they lie in memory.
        z = z.permute(0, *sorted(range(1, z.ndim), key=z.stride, reverse=True))
        return cpu_float64(dscs_diagonal(z.reshape(len(z), -1), overwrite=not z.requires_grad))

    values = diagonal(activations if activations.dtype == torch.float64 else activations.float())
    overflows = ~values.isfinite()
    if overflows.any():
        values[overflows] = diagonal(activations.cpu()[overflows].double())
        if not values.isfinite().all():
            raise InputError("the inputs are so large that their cubes overflow float64")
    return values


class UnitMoments:
    """Running sums of each unit's activations and of their squares."""

    def __init__(self) -> None:
        self._sums: dict[Tap, Tensor] = {}

    def add(self, tap: Tap, activations: Tensor) -> None:
        h = cpu_float64(activations.detach())
        moments = torch.stack([torch.full_like(h[0], len(h)), h.sum(0), h.square().sum(0)])
        if tap in self._sums and self._sums[tap].shape != moments.shape:
            raise InputError(
                f"the shape at {str(tap) or 'the input'} varies between batches; name layers of a fixed shape"
            )
        self._sums[tap] = self._sums.get(tap, 0) + moments

    def standardising(self, taps: Sequence[Tap], floor: float) -> Statistics:
        """A unit's sd counts as at least `floor` times its layer's mean sd."""
        statistics = {}
        for tap in taps:
            count, total, squares = self._sums[tap]
            std = (squares / count - (total / count).square()).clamp_min(0).sqrt()
            statistics[tap] = (total / count, 1 / std.clamp_min(floor * (float(std.mean()) or 1)))
        return statistics

    def dividing_by_means(self, taps: Sequence[Tap]) -> Statistics:
        """As the authors' released files have it: the divisor is the unit's mean, or 1 where that is zero."""
        statistics = {}
        for tap in taps:
            count, total, _ = self._sums[tap]
            mean = total / count
            statistics[tap] = (mean, 1 / mean.where(mean != 0, 1))
        return statistics
