"""The kernel of an infinitely wide convolutional ReLU network without pooling."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import unfold
from torch.utils.checkpoint import checkpoint

from pipeline.errors import MismatchError
from pipeline.kernels.expectations import relu
from pipeline.kernels.nngp import LayeredKernel

# Pairs of images times places. Small enough to stay in the processor's cache.
_ENTRIES_AT_ONCE = 2**16


def as_images(x: Tensor, channels: int) -> Tensor:
    """Rows that hold square images, channel by channel."""
    side = math.isqrt(x.shape[-1] // channels)
    if side < 2 or channels * side**2 != x.shape[-1]:
        raise MismatchError(
            f"a convolutional prior needs square images of {channels} channel(s), and these inputs have "
            f"{x.shape[-1]} features; use dataset=split_mnist, or set the model's channels"
        )
    return x.unflatten(-1, (channels, side, side))


class ConvolutionalKernel(LayeredKernel):
    """kˡ(a) = σb² + σw² · the mean of E[h(u) h(v)] over the filter's window at place a, with (u, v) ~ N(0, Kˡ⁻¹).

    The first layer has products of pixels in place of E, and the output takes the mean over all places. Only equal
    places of two images ever meet, so a pair costs one pass over them. Beyond the border lie zeros.
    """

    def __init__(
        self, filter_size: int, strides: Sequence[int], channels: int, weight_variance: float, bias_variance: float
    ) -> None:
        super().__init__(weight_variance, bias_variance)
        self.filter_size, self.strides, self.channels = filter_size, list(strides), channels

    def _patches(self, x: Tensor) -> Tensor:
        """Of shape (places, images, pixels), scaled so that products are means."""
        size = self.filter_size
        patches = unfold(as_images(x, self.channels), size, padding=size // 2, stride=self.strides[0])
        return (patches / math.sqrt(patches.shape[1])).permute(2, 0, 1).contiguous()

    def _window_means(self, values: Tensor, stride: int) -> Tensor:
        """Places run along the first axis. The mean over a square is one along rows, and then one along columns."""
        side = math.isqrt(len(values))
        places = torch.arange(side)
        means = ((places[::stride, None] - places).abs() <= self.filter_size // 2).to(values) / self.filter_size
        along_rows = (means @ values.reshape(side, -1)).view(len(means), side, -1)
        return (means @ along_rows).view(-1, *values.shape[1:])

    def _variances(self, patches: Tensor) -> list[Tensor]:
        """k(x, x) at each place of each layer."""
        layers = [self._linear_layer(patches.square().sum(-1))]
        for stride in self.strides[1:]:
            layers.append(self._linear_layer(self._window_means(layers[-1] / 2, stride)))
        return layers

    def _output(self, g: Tensor, first: list[Tensor], second: list[Tensor]) -> Tensor:
        g = self._linear_layer(g)
        for stride, p, q in zip(self.strides[1:], first, second, strict=False):
            g = self._linear_layer(self._window_means(relu(p, q, g), stride))
        return self._linear_layer(relu(first[-1], second[-1], g).mean(0))

    def _block(self, a: Tensor, b: Tensor, first: list[Tensor], second: list[Tensor]) -> Tensor:
        return self._output(a @ b.mT, [p[:, :, None] for p in first], [q[:, None] for q in second])

    def _diagonal(self, x1: Tensor, x2: Tensor) -> Tensor:
        a, b = self._patches(x1), self._patches(x2)
        return self._output((a * b).sum(-1), self._variances(a), self._variances(b))

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        if x1.ndim > 2:
            return torch.stack([self.forward(a, b, diag) for a, b in zip(x1, x2, strict=True)])
        size = max(1, math.isqrt(_ENTRIES_AT_ONCE * self.strides[0] ** 2 * self.channels // x1.shape[-1]))
        if diag:
            return torch.cat(
                [self._diagonal(a, b) for a, b in zip(x1.split(4 * size), x2.split(4 * size), strict=True)]
            )
        if len(x1) < len(x2):
            return self.forward(x2, x1).mT
        # A gradient would otherwise keep every place of every pair.
        has_gradient = torch.is_grad_enabled() and any(part.requires_grad for part in (x1, x2, *self.parameters()))
        columns = [(b := self._patches(part), self._variances(b)) for part in x2.split(size)]
        matrix = x1.new_empty(len(x1), len(x2))
        for start in range(0, len(x1), size):
            first = self._variances(a := self._patches(x1[start : start + size]))
            blocks = [
                checkpoint(self._block, a, b, first, second, use_reentrant=False)
                if has_gradient
                else self._block(a, b, first, second)
                for b, second in columns
            ]
            matrix[start : start + size] = torch.cat(blocks, 1)
        return matrix
