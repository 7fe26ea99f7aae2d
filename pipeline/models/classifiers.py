"""Architectures that are trained to a point estimate. Each is a sequence of blocks and a linear head."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from pipeline.errors import InputError, require_count
from pipeline.kernels.expectations import Function
from pipeline.models.activations import as_activation
from pipeline.models.mlp import MLP


class Architecture(Protocol):
    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        """A freshly initialised module for inputs of this shape."""
        ...


class _Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int, activation: Function) -> None:
        super().__init__()
        self.linear, self.activation = nn.Linear(inputs, outputs), activation

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.linear(x.flatten(1)))


@dataclass(frozen=True)
class TrainedMLP:
    """The depth, width and activation of an `MLP`. Weight decay takes the place of its prior."""

    model: MLP

    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        function, width = as_activation(self.model.activation).function, self.model.width
        layers = [_Dense(fan_in, width, function) for fan_in in [math.prod(shape), *[width] * (self.model.depth - 1)]]
        return nn.Sequential(*layers, nn.Linear(width, outputs))


@dataclass(frozen=True)
class ConvNet:
    """The MNIST network: 5 × 5 convolutions, each with batch norm, ReLU and max-pooling, then a dense layer."""

    channels: Sequence[int] = (32, 64)
    hidden: int = 1024

    def __post_init__(self) -> None:
        for size in (*self.channels, self.hidden):
            require_count("a layer's size", size)

    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        (depth, height, width), blocks = shape, []
        for channels in self.channels:
            convolution = nn.Conv2d(depth, channels, 5, padding=2)
            # Pooling commutes with ReLU, and leaves it a quarter of the work.
            blocks.append(nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.MaxPool2d(2), nn.ReLU()))
            depth, height, width = channels, height // 2, width // 2
        dense = _Dense(depth * height * width, self.hidden, torch.relu)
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
class ResNet18:
    """The form for small images: a 3 × 3 stem, and four stages of `width` × 1, 2, 4 and 8 channels."""

    width: int = 64

    def __post_init__(self) -> None:
        require_count("width", self.width)

    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        depth, stages = self.width, []
        for stride in (1, 2, 2, 2):
            stages.append(
                nn.Sequential(_Residual(depth, depth * stride, stride), _Residual(depth * stride, depth * stride, 1))
            )
            depth *= stride
        stem = _normalised_convolution(shape[0], self.width, 3).append(nn.ReLU())
        return nn.Sequential(stem, *stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(depth, outputs))


def as_architecture(model: object) -> Architecture:
    if isinstance(model, MLP):
        return TrainedMLP(model)
    if not hasattr(model, "build"):
        raise InputError(
            f"a {type(model).__name__} cannot be trained; use an MLP such as model=relu, convnet or resnet18"
        )
    return model  # type: ignore[return-value]
