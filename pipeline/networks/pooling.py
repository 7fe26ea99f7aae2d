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


class Pooling(NamedTuple):
    """The channels lie on `axis`. The network has put `leading` tokens of its own before the input's."""

    axis: int
    leading: int = 0

    def _weights(self, x: Inputs, length: int) -> Tensor | None:
        """Which of so many places hold a real token."""
        if (kept := x.kept_tokens) is None:
            if x.first.is_floating_point() or x.first.ndim != 2:
                return None
            kept = torch.ones(x.first.shape, dtype=torch.bool)
        if length < kept.shape[1]:
            return kept[:, torch.arange(length) * kept.shape[1] // length]
        # What follows the input's tokens is the network's own padding.
        kept = nn.functional.pad(kept, (self.leading, 0), value=True)[:, :length]
        return nn.functional.pad(kept, (0, length - kept.shape[1]))

    def mean(self, activations: Tensor, x: Inputs) -> Tensor:
        """Of shape (inputs, channels). Padding counts for nothing."""
        values = activations if activations.dtype == torch.float64 else activations.float()
        if values.ndim != 3 or (kept := self._weights(x, values.shape[3 - self.axis])) is None:
            return values.mean([axis for axis in range(1, values.ndim) if axis != self.axis])
        kept = kept.to(values.device)[..., None]
        return values.movedim(self.axis, 2).where(kept, 0).sum(1) / kept.sum(1).clamp_min(1)


def _trace(network: nn.Module, x: Inputs) -> Trace:
    """The shapes of the numbers that go into and out of each module, in the order of the forward pass."""
    trace: Trace = []

    def note(tap: Tap, value: Tensor) -> None:
        if value.is_floating_point() and value.ndim > 1:
            trace.append((tap, value.shape))

    names = [name for name, module in network.named_modules() if not isinstance(module, torch.jit.ScriptModule)]
    forward(network, x, [Tap(name, reads_input) for name in names for reads_input in (True, False)], note)
    return trace


def _channel_axis(shape: torch.Size, neighbours: list[tuple[torch.Size, int]]) -> int:
    """A nearby layer's kind tells its own channel axis. The tensor may have been transposed or reshaped since."""
    for other, axis in neighbours:
        if other == shape:
            return axis
    for other, axis in neighbours:
        if len(matches := [own for own in (1, len(shape) - 1) if shape[own] == other[axis]]) == 1:
            return matches[0]
    return 2 if len(shape) == 3 else 1


def _lengths_if_shorter(network: nn.Module, x: Inputs) -> dict[Tap, torch.Size]:
    """The shapes for sequences of one token less, if the network takes those."""
    if x.first.ndim > 3 or x.first.ndim < 2 or (x.first.is_floating_point() and x.kept_tokens is None):
        return {}
    length = x.first.shape[1]
    with suppress(InputError):
        shorter = x.mapped(lambda own: own[:, :-1] if own.shape[1:2] == (length,) else own)
        return dict(_trace(network, shorter))
    return {}


def find_poolings(network: nn.Module, x: Inputs) -> dict[Tap, Pooling]:
    """For each tap that runs once, and has more axes than inputs and channels."""
    trace, shorter, modules = _trace(network, x), _lengths_if_shorter(network, x), dict(network.named_modules())
    witnesses = [
        (place, shape, 1 if isinstance(module, _CHANNELS_FIRST) else len(shape) - 1)
        for place, (tap, shape) in enumerate(trace)
        if isinstance(module := modules[tap.module], _CHANNELS_FIRST + _CHANNELS_LAST)
    ]
    counts, poolings = Counter(tap for tap, _ in trace), {}
    for place, (tap, shape) in enumerate(trace):
        if len(shape) < 3 or counts[tap] > 1:
            continue
        following = [own[1:] for own in witnesses if own[0] >= place][:1]
        preceding = [own[1:] for own in witnesses if own[0] <= place][-1:]
        axis, leading = _channel_axis(shape, following + preceding if tap.reads_input else preceding + following), 0
        if len(shape) == 3 and tap in shorter and shorter[tap][3 - axis] == shape[3 - axis] - 1:
            leading = max(0, shape[3 - axis] - x.first.shape[1])
        poolings[tap] = Pooling(axis, leading)
    return poolings
