"""Architectures that are trained to a point estimate. Each is a sequence of blocks and a linear head."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import torch
from torch import Tensor, nn

from pipeline.kernels.expectations import Function
from pipeline.models.fourier_convolution import FourierConvolution
from pipeline.models.model import Architecture, Model
from pipeline.support.errors import MismatchError, require_count


class _Classifier(Model):
    """It has no prior over its weights, and so is only ever trained."""

    def kernel(self) -> NoReturn:
        raise MismatchError(
            f"{self.label} is an image classifier without a prior; use model=relu, "
            "or dataset=mnist stage=classifier_table"
        )

    network = kernel

    @abstractmethod
    def build(self, shape: Sequence[int], outputs: int) -> nn.Module: ...

    def architecture(self) -> Architecture:
        return self


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int, activation: Function) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.linear(x.flatten(1)))


@dataclass(frozen=True)
class ConvNet(_Classifier):
    """The MNIST network: 5 × 5 convolutions, each with batch norm, ReLU and max-pooling, then a dense layer.

    `dense_norm` puts batch norm after that layer too, as in the authors' code.
    """

    stable_name = label = "ConvNet"

    channels: Sequence[int] = (32, 64)
    hidden: int = 1024
    dense_norm: bool = False

    def __post_init__(self) -> None:
        for size in (*self.channels, self.hidden):
            require_count("a layer's size", size)

    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        depth, height, width = shape
        blocks = []
        for channels in self.channels:
            convolution = FourierConvolution(depth, channels, 5)
            # Pooling commutes with ReLU, and leaves it a quarter of the work.
            blocks.append(nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.MaxPool2d(2), nn.ReLU()))
            depth = channels
            height = height // 2
            width = width // 2
        activation = nn.Sequential(nn.BatchNorm1d(self.hidden), nn.ReLU()) if self.dense_norm else torch.relu
        dense = Dense(depth * height * width, self.hidden, activation)
        return nn.Sequential(*blocks, dense, nn.Linear(self.hidden, outputs))


def _normalised_convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = _normalised_convolution(inputs, outputs, 3, stride)
        self.second = _normalised_convolution(outputs, outputs, 3)
        self.shortcut = nn.Identity() if stride == 1 else _normalised_convolution(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x).relu_()) + self.shortcut(x)).relu_()


@dataclass(frozen=True)
class ResNet18(_Classifier):
    """The form for small images: a 3 × 3 stem, and four stages of `width` × 1, 2, 4 and 8 channels."""

    stable_name = "ResNet18"
    label = "ResNet-18"
    rgpr_layers = ("1", "2", "3", "4")

    width: int = 64

    def __post_init__(self) -> None:
        require_count("width", self.width)

    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        depth = self.width
        stages = []
        for stride in (1, 2, 2, 2):
            channels = depth * stride
            stages.append(nn.Sequential(_Residual(depth, channels, stride), _Residual(channels, channels, 1)))
            depth = channels
        stem = _normalised_convolution(shape[0], self.width, 3).append(nn.ReLU())
        return nn.Sequential(stem, *stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(depth, outputs))


@dataclass(frozen=True)
class SixConvolutions(_Classifier):
    """For colour images on a CPU: three blocks of two 3 × 3 convolutions, of `width` × 2, 6 and 10 channels."""

    stable_name = "SixConvolutions"
    label = "six convolutions"
    rgpr_layers = ("0", "1", "2")

    width: int = 16

    def __post_init__(self) -> None:
        require_count("width", self.width)

    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        depth = shape[0]
        blocks = []
        for channels in (2 * self.width, 6 * self.width, 10 * self.width):
            convolution, norm = _normalised_convolution(depth, channels, 3)
            second = _normalised_convolution(channels, channels, 3)
            # Pooling at once leaves batch norm and all that follows a quarter of the work.
            blocks.append(nn.Sequential(convolution, nn.MaxPool2d(2), norm, nn.ReLU(True), *second, nn.ReLU(True)))
            depth = channels
        return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(depth, outputs))
