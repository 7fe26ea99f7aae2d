import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from pipeline.networks.arguments import Inputs
from pipeline.networks.heads import RESCALED, find_head


class WithoutFloat64(TorchFunctionMode):
    """As Apple's GPUs, for tensors that have not passed through `cpu`."""

    def __init__(self):
        super().__init__()
        self.moved = []

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is torch.Tensor.double and not any(arguments[0] is tensor for tensor in self.moved):
            raise TypeError("Cannot convert a MPS Tensor to float64")
        if function is torch.Tensor.cpu:
            self.moved.append(arguments[0].clone())
            return self.moved[-1]
        return function(*arguments, **options or {})


class WithTemperature(nn.Sequential):
    def forward(self, x):
        return super().forward(x) / 2


def test_logits_are_moved_to_the_cpu_before_they_become_float64():
    network = WithTemperature(nn.Linear(3, 3))
    with WithoutFloat64():
        assert find_head(network, Inputs.of(torch.arange(12.0).view(4, 3))).form == RESCALED
