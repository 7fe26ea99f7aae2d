"""Which axis of each activation holds its channels, and the mean over the other axes."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.modules.conv import _ConvNd

from pipeline.networks.arguments import Inputs
from pipeline.networks.hooks import Tap, forward
from pipeline.support.errors import InputError

_CHANNELS_FIRST = (_ConvNd, _NormBase, nn.GroupNorm)
_CHANNELS_LAST = (nn.Linear, nn.LayerNorm, nn.RMSNorm, nn.Embedding, nn.MultiheadAttention, nn.RNNBase)
Trace = list[tuple[Tap, torch.Size]]


def _sequence_length(shape: torch.Size, channel_axis: int) -> int:
    """Of activations with three axes, the one that holds neither inputs nor channels."""
    return shape[2 if channel_axis == 1 else 1]


class Pooling(NamedTuple):
    """The channels lie on `axis`. The network has put `leading` tokens of its own before the input's."""

    axis: int
    leading: int = 0

    def _real_places(self, x: Inputs, length: int) -> Tensor | None:
        """Which of so many places hold a real token."""
        kept = x.kept_tokens
        if kept is None:
            if x.first.is_floating_point() or x.first.ndim != 2:
                return None
            kept = torch.ones(x.first.shape, dtype=torch.bool)
        if length < kept.shape[1]:
            # A stride has shortened the sequence.
            return kept[:, torch.arange(length) * kept.shape[1] // length]
        # What follows the input's tokens is the network's own padding.
        kept = nn.functional.pad(kept, (self.leading, 0), value=True)[:, :length]
        return nn.functional.pad(kept, (0, length - kept.shape[1]))

    def mean(self, activations: Tensor, x: Inputs) -> Tensor:
        """Of shape (inputs, channels). Padding counts for nothing."""
        values = activations if activations.dtype == torch.float64 else activations.float()
        kept = self._real_places(x, _sequence_length(values.shape, self.axis)) if values.ndim == 3 else None
        if kept is None:
            return values.mean([axis for axis in range(1, values.ndim) if axis != self.axis])
        kept = kept.to(values.device)[..., None]
        return values.movedim(self.axis, 2).where(kept, 0).sum(1) / kept.sum(1).clamp_min(1)


def _trace(network: nn.Module, x: Inputs) -> Trace:
    """The shapes of the numbers that go into and out of each module, in the order of the forward pass."""
    trace: Trace = []

    def record(tap: Tap, value: Tensor) -> None:
        if value.is_floating_point() and value.ndim > 1:
            trace.append((tap, value.shape))

    names = [name for name, module in network.named_modules() if not isinstance(module, torch.jit.ScriptModule)]
    taps = [Tap(name, reads_input) for name in names for reads_input in (True, False)]
    forward(network, x, taps, record)
    return trace


class _Landmark(NamedTuple):
    """A tensor at some `step` of a trace, beside a layer whose kind tells the `axis` of its channels."""

    step: int
    shape: torch.Size
    axis: int


def _landmarks(network: nn.Module, trace: Trace) -> list[_Landmark]:
    modules = dict(network.named_modules())
    landmarks = []
    for step, (tap, shape) in enumerate(trace):
        if isinstance(modules[tap.module], _CHANNELS_FIRST):
            landmarks.append(_Landmark(step, shape, 1))
        elif isinstance(modules[tap.module], _CHANNELS_LAST):
            landmarks.append(_Landmark(step, shape, len(shape) - 1))
    return landmarks


def _channel_axis(shape: torch.Size, neighbours: list[_Landmark]) -> int:
    """By the first neighbour that tells it. The tensor may have been transposed or reshaped in between."""
    for neighbour in neighbours:
        if neighbour.shape == shape:
            return neighbour.axis
    for neighbour in neighbours:
        channels = neighbour.shape[neighbour.axis]
        matches = [axis for axis in (1, len(shape) - 1) if shape[axis] == channels]
        if len(matches) == 1:
            return matches[0]
    return 2 if len(shape) == 3 else 1


def _shapes_for_one_token_less(network: nn.Module, x: Inputs) -> dict[Tap, torch.Size]:
    """None are known unless the inputs are sequences, and the network takes shorter ones."""
    if x.first.ndim not in (2, 3) or (x.first.is_floating_point() and x.kept_tokens is None):
        return {}
    length = x.first.shape[1]
    with suppress(InputError):
        shorter = x.mapped(lambda tensor: tensor[:, :-1] if tensor.shape[1:2] == (length,) else tensor)
        return dict(_trace(network, shorter))
    return {}


def find_poolings(network: nn.Module, x: Inputs) -> dict[Tap, Pooling]:
    """For each tap that runs once, and has more axes than inputs and channels."""
    trace = _trace(network, x)
    shorter_shapes = _shapes_for_one_token_less(network, x)
    landmarks = _landmarks(network, trace)
    calls = Counter(tap for tap, _ in trace)
    poolings = {}
    for step, (tap, shape) in enumerate(trace):
        if len(shape) < 3 or calls[tap] > 1:
            continue
        following = [landmark for landmark in landmarks if landmark.step >= step][:1]
        preceding = [landmark for landmark in landmarks if landmark.step <= step][-1:]
        axis = _channel_axis(shape, following + preceding if tap.reads_input else preceding + following)
        leading = 0
        if len(shape) == 3 and tap in shorter_shapes:
            length = _sequence_length(shape, axis)
            # Added tokens keep their number as the input shortens. Padding to a fixed length does not.
            if _sequence_length(shorter_shapes[tap], axis) == length - 1:
                leading = max(0, length - x.first.shape[1])
        poolings[tap] = Pooling(axis, leading)
    return poolings
