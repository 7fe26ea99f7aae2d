"""Random convolutional features with average pooling, whose exact kernel would cost the square of the pixels."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, conv2d

from pipeline.core.tensors import normal, seeded
from pipeline.kernels.convolutional import as_images
from pipeline.kernels.nngp import LayeredKernel

_IMAGES_AT_ONCE = 64
# A GP asks for its training images again with every chunk of test images. Entries are filters, images and features.
_RECENT: deque[tuple[list[Any], Tensor, Tensor]] = deque(maxlen=3)


class PooledKernel(LayeredKernel):
    """k = σb² + σw² φ(x)ᵀφ(x′) / |φ|, with φ fixed random ReLU convolutions, averaged over a grid of cells.

    The filters are N(0, 2/fan-in), and have no bias.
    """

    def __init__(
        self,
        layers: Sequence[tuple[int, int, int]],
        cells: int,
        channels: int,
        weight_variance: float,
        bias_variance: float,
        seed: int,
        precision: torch.dtype = torch.float64,
    ) -> None:
        """Each layer is a number of filters, their size and their stride. The convolutions are in this `precision`."""
        super().__init__(weight_variance, bias_variance)
        self.strides, self.cells, self.channels = [stride for *_, stride in layers], cells, channels
        self.precision, generator = precision, seeded(seed)
        for index, (count, size, _) in enumerate(layers):
            filters = normal(generator, count, channels, size, size) * math.sqrt(2 / (channels * size**2))
            self.register_buffer(f"filters_{index}", filters)
            channels = count

    @property
    def _filters(self) -> list[Tensor]:
        return [self.get_buffer(f"filters_{index}") for index in range(len(self.strides))]

    def _computed(self, x: Tensor) -> Tensor:
        units = as_images(x, self.channels).to(self.precision, memory_format=torch.channels_last)
        for filters, stride in zip(self._filters, self.strides, strict=True):
            units = conv2d(units, filters.to(units), stride=stride, padding=filters.shape[-1] // 2).relu_()
        return adaptive_avg_pool2d(units, self.cells).flatten(1).to(x)

    def features(self, x: Tensor) -> Tensor:
        own = [*self._filters, torch.tensor([self.cells, self.precision.itemsize, *self.strides])]
        for entry in () if x.requires_grad else list(_RECENT):
            if torch.equal(entry[1], x) and len(own) == len(entry[0]) and all(map(torch.equal, own, entry[0])):
                if entry is not _RECENT[-1]:
                    _RECENT.append(entry)
                return entry[2]
        parts = [self._computed(rows) for rows in x.flatten(0, -2).split(_IMAGES_AT_ONCE)]
        features = torch.cat(parts).view(*x.shape[:-1], -1)
        if not x.requires_grad:
            _RECENT.append(([part.clone() for part in own], x.clone(), features))
        return features

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        a, b = self.features(x1), self.features(x2)
        return self._linear_layer(((a * b).sum(-1) if diag else a @ b.mT) / a.shape[-1])
