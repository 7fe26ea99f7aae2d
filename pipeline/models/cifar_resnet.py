"""He et al.'s ResNets for CIFAR, with the layers named as in the public checkpoints."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# The modules whose outputs RGPR reads.
STAGES = ("layer1", "layer2", "layer3")
# The checkpoints were trained on pixels that these statistics of ImageNet had scaled.
_MEANS = (0.485, 0.456, 0.406)
_SDS = (0.229, 0.224, 0.225)


class _Block(nn.Module):
    """Where it doubles the channels, it halves the size. The shortcut then skips pixels, and adds empty channels."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.stride = outputs // inputs
        self.padding = (outputs - inputs) // 2
        self.conv1 = nn.Conv2d(inputs, outputs, 3, self.stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        if self.padding:
            x = functional.pad(x[:, :, :: self.stride, :: self.stride], (0, 0, 0, 0, self.padding, self.padding))
        return residual.add_(x).relu_()


def _stage(inputs: int, outputs: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(_Block(inputs, outputs), *(_Block(outputs, outputs) for _ in range(blocks - 1)))


class CifarResNet(nn.Module):
    """Of depth 6n + 2: a convolution, three stages of n blocks, a mean over space and a linear layer.

    It takes pixels in [0, 1].
    """

    means: Tensor
    sds: Tensor

    def __init__(self, depth: int) -> None:
        super().__init__()
        blocks = (depth - 2) // 6
        self.register_buffer("means", torch.tensor(_MEANS)[:, None, None], persistent=False)
        self.register_buffer("sds", torch.tensor(_SDS)[:, None, None], persistent=False)
        self.conv1 = nn.Conv2d(3, 16, 3, 1, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(16)
        self.layer1 = _stage(16, 16, blocks)
        self.layer2 = _stage(16, 32, blocks)
        self.layer3 = _stage(32, 64, blocks)
        self.linear = nn.Linear(64, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn1(self.conv1((x - self.means) / self.sds)).relu_()
        return self.linear(self.layer3(self.layer2(self.layer1(x))).mean((2, 3)))
