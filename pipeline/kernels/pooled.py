"""Random convolutional features with average pooling, whose exact kernel would cost the square of the pixels."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, conv2d

from pipeline.core.tensors import normal, seeded
from pipeline.kernels.convolutional import as_images
from pipeline.kernels.nngp import LayeredKernel

_IMAGES_AT_ONCE = 64


class _Remembered(NamedTuple):
    """The `features` of some `images`, and the filters and other `settings` that gave them."""

    settings: list[Tensor]
    images: Tensor
    features: Tensor

    def matches(self, settings: list[Tensor], images: Tensor) -> bool:
        if len(settings) != len(self.settings) or not torch.equal(images, self.images):
            return False
        return all(map(torch.equal, settings, self.settings))


# A GP asks for its training images again with every chunk of test images.
_RECENT: deque[_Remembered] = deque(maxlen=3)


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
        self.strides = [stride for *_, stride in layers]
        self.cells = cells
        self.channels = channels
        self.precision = precision
        generator = seeded(seed)
        for index, (count, size, _) in enumerate(layers):
            filters = normal(generator, count, channels, size, size) * math.sqrt(2 / (channels * size**2))
            self.register_buffer(f"filters_{index}", filters)
            channels = count

    @property
    def _filters(self) -> list[Tensor]:
        return [self.get_buffer(f"filters_{index}") for index in range(len(self.strides))]

    def _pooled(self, x: Tensor) -> Tensor:
        units = as_images(x, self.channels).to(self.precision, memory_format=torch.channels_last)
        for filters, stride in zip(self._filters, self.strides, strict=True):
            units = conv2d(units, filters.to(units), stride=stride, padding=filters.shape[-1] // 2).relu_()
        return adaptive_avg_pool2d(units, self.cells).flatten(1).to(x)

    def _computed(self, x: Tensor) -> Tensor:
        parts = [self._pooled(rows) for rows in x.flatten(0, -2).split(_IMAGES_AT_ONCE)]
        return torch.cat(parts).view(*x.shape[:-1], -1)

    def features(self, x: Tensor) -> Tensor:
        """φ(x). Those of recent images are remembered, unless a gradient is wanted."""
        if x.requires_grad:
            return self._computed(x)
        settings = [*self._filters, torch.tensor([self.cells, self.precision.itemsize, *self.strides])]
        for remembered in list(_RECENT):
            if remembered.matches(settings, x):
                if remembered is not _RECENT[-1]:
                    _RECENT.append(remembered)
                return remembered.features
        features = self._computed(x)
        _RECENT.append(_Remembered([setting.clone() for setting in settings], x.clone(), features))
        return features

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        a, b = self.features(x1), self.features(x2)
        products = (a * b).sum(-1) if diag else a @ b.mT
        return self._linear_layer(products / a.shape[-1])
