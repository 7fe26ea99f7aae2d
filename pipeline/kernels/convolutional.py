"""The kernel of an infinitely wide convolutional ReLU network without pooling."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import unfold
from torch.utils.checkpoint import checkpoint

from pipeline.kernels.expectations import arc_cosine
from pipeline.kernels.nngp import LayeredKernel
from pipeline.support.errors import MismatchError

# Pairs of images times places. Small enough to stay in the processor's cache.
_ENTRIES_AT_ONCE = 2**17


def as_images(x: Tensor, channels: int) -> Tensor:
    """Rows that hold square images, channel by channel."""
    side = math.isqrt(x.shape[-1] // channels)
    if side < 2 or channels * side**2 != x.shape[-1]:
        raise MismatchError(
            f"a convolutional prior needs square images of {channels} channel(s), and these inputs have "
            f"{x.shape[-1]} features; use dataset=split_mnist, or set the model's channels"
        )
    return x.unflatten(-1, (channels, side, side))


class _Layers(NamedTuple):
    """Of some images: the first layer's inputs, scaled so that products are correlations, and each layer's sds."""

    patches: Tensor
    sds: list[Tensor]


class ConvolutionalKernel(LayeredKernel):
    """kˡ(a) = σb² + σw² · the mean of E[h(u) h(v)] over the filter's window at place a, with (u, v) ~ N(0, Kˡ⁻¹).

    The first layer has products of pixels in place of E, and the output takes the mean over all places. Only equal
    places of two images ever meet, so a pair costs one pass over them. Beyond the border lie zeros.
    That pass is in this `precision`.
    """

    def __init__(
        self,
        filter_size: int,
        strides: Sequence[int],
        channels: int,
        weight_variance: float,
        bias_variance: float,
        precision: torch.dtype = torch.float64,
    ) -> None:
        super().__init__(weight_variance, bias_variance)
        self.filter_size = filter_size
        self.strides = list(strides)
        self.channels = channels
        self.precision = precision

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

    def _layers(self, x: Tensor) -> _Layers:
        patches = self._patches(x)
        variances = [self._linear_layer(patches.square().sum(-1))]
        for stride in self.strides[1:]:
            variances.append(self._linear_layer(self._window_means(variances[-1] / 2, stride)))
        sds = [variance.clamp_min(1e-150).sqrt() for variance in variances]
        bias = (self.log_bias_variance / 2).exp().expand(*patches.shape[:2], 1)
        with_bias = torch.cat([patches * (self.log_weight_variance / 2).exp(), bias], -1)
        return _Layers((with_bias / sds[0][..., None]).to(self.precision), [sd.to(self.precision) for sd in sds])

    def _output(self, correlation: Tensor, first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
        """E[h(u) h(v)] is the product of the two sds and J(ρ)/2π. The first layer's places are most of the work."""
        weight = self.weight_variance / (2 * math.pi)
        for layer, stride in enumerate(self.strides[1:]):
            sums = self._window_means(arc_cosine(correlation).mul_(first[layer]).mul_(second[layer]), stride)
            correlation = torch.addcmul(self.bias_variance, weight, sums) / (first[layer + 1] * second[layer + 1])
        return self.bias_variance + weight * (arc_cosine(correlation) * first[-1] * second[-1]).mean(0)

    def _block(self, a: _Layers, b: _Layers) -> Tensor:
        return self._output(a.patches @ b.patches.mT, [sd[:, :, None] for sd in a.sds], [sd[:, None] for sd in b.sds])

    def _diagonal(self, x1: Tensor, x2: Tensor) -> Tensor:
        a, b = self._layers(x1), self._layers(x2)
        return self._output((a.patches * b.patches).sum(-1), a.sds, b.sds).to(x1)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        if x1.ndim > 2:
            return torch.stack([self.forward(a, b, diag) for a, b in zip(x1, x2, strict=True)])
        size = max(1, math.isqrt(_ENTRIES_AT_ONCE * self.strides[0] ** 2 * self.channels // x1.shape[-1]))
        if diag:
            pairs = zip(x1.split(4 * size), x2.split(4 * size), strict=True)
            return torch.cat([self._diagonal(a, b) for a, b in pairs])
        if len(x1) < len(x2):
            return self.forward(x2, x1).mT
        # A gradient would otherwise keep every place of every pair.
        has_gradient = torch.is_grad_enabled() and any(part.requires_grad for part in (x1, x2, *self.parameters()))
        block = partial(checkpoint, self._block, use_reentrant=False) if has_gradient else self._block
        column_blocks = [self._layers(images) for images in x2.split(size)]
        matrix = x1.new_empty(len(x1), len(x2))
        for start in range(0, len(x1), size):
            rows = self._layers(x1[start : start + size])
            matrix[start : start + size] = torch.cat([block(rows, columns) for columns in column_blocks], 1)
        return matrix
