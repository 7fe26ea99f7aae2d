"""Convolutional priors. Their inputs are square images, flattened channel by channel."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from gpytorch.kernels import Kernel

from pipeline.kernels.convolutional import ConvolutionalKernel
from pipeline.kernels.pooled import PooledKernel
from pipeline.models.model import Model
from pipeline.support.errors import InputError, require_count, require_positive


def _require_layers(sizes: Sequence[int], strides: Sequence[int], depth: int) -> None:
    if not len(sizes) == len(strides) == depth > 0:
        raise InputError(f"give a filter size and a stride for each of the {depth} layers, and at least one layer")
    for size, stride in zip(sizes, strides, strict=True):
        require_count("a filter's size", size)
        require_count("a stride", stride)
        if size % 2 == 0:
            raise InputError(f"a filter's size must be odd, not {size}")


@dataclass(frozen=True, kw_only=True)
class _ImagePrior(Model):
    channels: int = 1
    weight_variance: float = 2.0
    bias_variance: float = 0.01
    float32: bool = False

    def __post_init__(self) -> None:
        require_count("channels", self.channels)
        require_positive("weight_variance", self.weight_variance)
        require_positive("bias_variance", self.bias_variance, or_zero=True)

    @property
    def _precision(self) -> torch.dtype:
        return torch.float32 if self.float32 else torch.float64

    def hyperparameters(self, kernel: Kernel) -> dict[str, float]:
        return kernel.variances()

    def arguments(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Convolutional(_ImagePrior):
    """A prior for images: infinitely wide ReLU convolutions, and a linear output on all their places.

    Inputs are square images, flattened to the shape (images, channels × side × side).

    Parameters
    ----------
    depth : int
        The number of convolutions.
    filter_size : int
        The side of a filter, which must be odd.
    stride : int or list of int
        One for each layer. A single number holds for all but the last of several.
    channels : int
        Of an image.
    weight_variance : float
        σw². Weights have the variance σw²/fan-in.
    bias_variance : float
        σb², the prior variance of each bias.
    float32 : bool
        Compute the kernel to six digits, in under half the time.
    """

    stable_name = "conv"
    limit_label = "infinite width"
    presets = {"conv": {}}

    depth: int = 3
    filter_size: int = 3
    stride: int | Sequence[int] = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("depth", self.depth)
        _require_layers([self.filter_size] * self.depth, self.strides, self.depth)

    @property
    def strides(self) -> Sequence[int]:
        if isinstance(self.stride, Sequence):
            return self.stride
        if self.depth == 1:
            return [self.stride]
        return [self.stride] * (self.depth - 1) + [1]

    @property
    def label(self) -> str:
        return f"{self.depth}-layer convolutional"

    def kernel(self) -> Kernel:
        variances = self.weight_variance, self.bias_variance
        return ConvolutionalKernel(self.filter_size, self.strides, self.channels, *variances, self._precision)


@dataclass(frozen=True, kw_only=True)
class PooledConvolutional(_ImagePrior):
    """A prior for images: random ReLU convolutions, average pooling, and a Bayesian linear output.

    The filters are drawn once, so it approximates the kernel of the infinitely wide network. Inputs are square
    images, flattened to the shape (images, channels × side × side).

    Parameters
    ----------
    channels : int
        Of an image.
    weight_variance : float
        σw². Of the output layer.
    bias_variance : float
        σb², the prior variance of each bias.
    float32 : bool
        Compute the kernel to six digits, in under half the time.
    filters, filter_sizes, strides : list of int
        For each layer: the number of filters, their odd side, and the stride.
    cells : int
        The last layer is averaged over a grid of cells × cells.
    seed : int
        For the filters.
    """

    stable_name = "conv_pooled"
    limit_label = "random features"
    presets = {"conv_pooled": {}}
    label = "pooled convolutional (approximate)"

    filters: Sequence[int] = (64, 256)
    filter_sizes: Sequence[int] = (5, 3)
    strides: Sequence[int] = (2, 1)
    cells: int = 4
    seed: int = 0
    # Averages differ little between images. On MNIST's training images, the evidence peaks near this value.
    weight_variance: float = 100.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_layers(self.filter_sizes, self.strides, len(self.filters))
        for count in self.filters:
            require_count("a number of filters", count)
        require_count("cells", self.cells)
        require_count("seed", self.seed, 0)

    def kernel(self) -> Kernel:
        layers = list(zip(self.filters, self.filter_sizes, self.strides, strict=True))
        variances = self.weight_variance, self.bias_variance
        return PooledKernel(layers, self.cells, self.channels, *variances, self.seed, self._precision)
