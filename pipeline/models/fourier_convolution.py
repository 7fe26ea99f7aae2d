"""A convolution that trains faster on a CPU, by the convolution theorem."""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

# With fewer input channels, the transforms cost more than they save.
_LEAST_CHANNELS = 16


class _Transforms(NamedTuple):
    """Discrete Fourier transforms as real matrices. A complex number is its real part, then its imaginary part."""

    vertical: Tensor
    horizontal: Tensor
    vertical_inverse: Tensor
    filter_real: Tensor
    filter_imaginary: Tensor


@cache
def _transforms(side: int, filter_side: int) -> _Transforms:
    # Both borders share one margin of zeros, as the transform wraps around.
    period = side + filter_side // 2
    # A real image needs half of the frequencies along one axis.
    half = period // 2 + 1

    def angles(frequencies: int, places: Tensor) -> Tensor:
        return 2 * math.pi / period * torch.outer(torch.arange(frequencies), places).double()

    down = angles(half, torch.arange(side))
    vertical = torch.stack([down.cos(), -down.sin()], 1)
    across = angles(period, torch.arange(side))
    horizontal = torch.stack(
        [torch.cat([across.cos(), across.sin()], 1), torch.cat([-across.sin(), across.cos()], 1)], 1
    )
    # Each frequency also stands for its mirror image, unless it is its own.
    counts = torch.where(2 * torch.arange(half) % period == 0, 1, 2)
    inverse = vertical * counts[:, None, None] / period**2
    offsets = torch.arange(filter_side) - filter_side // 2
    phases = angles(half, offsets)[:, None, :, None] + angles(period, offsets)[None, :, None, :]
    phases = phases.reshape(half * period, -1)
    matrices = vertical.flatten(0, 1), horizontal.flatten(0, 1), inverse.flatten(0, 1).T, phases.cos(), phases.sin()
    return _Transforms(*(matrix.float().contiguous() for matrix in matrices))


class FourierConvolution(nn.Conv2d):
    """`nn.Conv2d` with an odd filter, padded to keep the size. It has the same weights, and the same result.

    While it trains on a CPU in float32, it multiplies frequencies: ŷₒ(ω) = Σᵢ ŵₒᵢ(ω)* x̂ᵢ(ω). For 5 × 5 filters on
    14 × 14 pixels that takes a quarter of the products. At this size, matrices are faster than `torch.fft`.
    """

    def __init__(self, inputs: int, outputs: int, filter_side: int) -> None:
        super().__init__(inputs, outputs, filter_side, padding=filter_side // 2)

    def forward(self, x: Tensor) -> Tensor:
        images, channels, height, width = x.shape
        is_plain_cpu = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not (self.training and is_plain_cpu and height == width and channels >= _LEAST_CHANNELS):
            return super().forward(x)
        transforms = _transforms(height, self.kernel_size[0])
        half = len(transforms.vertical) // 2

        spectrum = transforms.vertical @ x.permute(2, 3, 1, 0).reshape(height, -1)
        spectrum = torch.bmm(transforms.horizontal.expand(half, -1, -1), spectrum.view(half, 2 * width, -1))

        filters = self.weight.reshape(self.out_channels * channels, -1).T
        real = (transforms.filter_real @ filters).view(-1, self.out_channels, channels)
        imaginary = (transforms.filter_imaginary @ filters).view_as(real)
        complex_product = torch.cat([torch.cat([real, -imaginary], 2), torch.cat([imaginary, real], 2)], 1)
        spectrum = torch.bmm(complex_product, spectrum.view(-1, 2 * channels, images))

        spectrum = spectrum.view(half, len(transforms.horizontal), -1)
        spectrum = torch.bmm(transforms.horizontal.T.expand(half, -1, -1), spectrum)
        pixels = (transforms.vertical_inverse @ spectrum.view(2 * half, -1)).view(height, width, -1, images)
        y = pixels.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        return y.add_(self.bias[:, None, None])  # type: ignore[index]
