import pytest
import torch
from torch import nn
from torch.nn import functional

from pipeline.models.cifar_resnet import CifarResNet
from pipeline.models.fourier_convolution import FourierConvolution


@pytest.mark.parametrize(("side", "filter_side"), [(14, 5), (7, 5), (8, 3), (2, 5)])
def test_the_fourier_convolution_has_the_values_and_gradients_of_the_plain_one(side, filter_side):
    torch.manual_seed(0)
    layer = FourierConvolution(16, 6, filter_side)
    x = torch.randn(3, 16, side, side, requires_grad=True)
    direction = torch.randn(3, 6, side, side)
    ours = layer(x)
    plain = functional.conv2d(x, layer.weight, layer.bias, padding=filter_side // 2)
    assert type(ours.grad_fn) is not type(plain.grad_fn)
    torch.testing.assert_close(ours, plain, atol=1e-5, rtol=0)
    gradients = [torch.autograd.grad(y, [x, layer.weight, layer.bias], direction) for y in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=0)


@pytest.mark.parametrize(("depth", "millions"), [(20, 0.27), (32, 0.46), (56, 0.85)])
def test_a_cifar_resnet_has_the_layers_and_weights_of_he_et_als_table(depth, millions):
    network = CifarResNet(depth)
    assert sum(isinstance(module, nn.Conv2d | nn.Linear) for module in network.modules()) == depth
    assert round(sum(weights.numel() for weights in network.parameters()) / 1e6, 2) == millions


def test_a_shortcut_that_halves_the_size_takes_every_second_pixel_into_the_middle_channels():
    block = CifarResNet(20).layer2[0].eval()
    nn.init.zeros_(block.conv2.weight)
    x = torch.rand(1, 16, 4, 4)
    y = block(x)
    assert torch.equal(y[:, 8:24], x[:, :, ::2, ::2])
    assert not y[:, :8].any()
    assert not y[:, 24:].any()
