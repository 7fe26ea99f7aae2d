import math

import pytest
import torch

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.models.ridgelet import RidgeletPrior, psi


@pytest.mark.parametrize(("prior", "first", "second"), [("width_aware", 1.0, 2 / 3), ("standard", 2.0, 2.0)])
def test_mlp_is_an_ordinary_network_of_its_raw_weights(prior, first, second):
    model = bo.MLP("tanh", 1, 3, weight_variance=2.0, bias_variance=0.5, prior=prior)
    weights = normal(seeded(0), 1, 13)
    x = normal(seeded(1), 5, 2)
    assert model.weight_scales(2).square().tolist() == pytest.approx([first] * 6 + [0.5] * 3 + [second] * 3 + [0.5])
    w1, b1, w2, b2 = (weights[0] * model.weight_scales(2)).split([6, 3, 3, 1])
    torch.testing.assert_close(model.function(weights, x)[0], torch.tanh(x @ w1.view(2, 3) + b1) @ w2 + b2)


def test_rbf_network_is_a_sum_of_bumps():
    model = bo.RBFNetwork(width=3, unit_variance=2.0, centre_variance=4.0, bias_variance=0.3)
    weights = normal(seeded(0), 1, 10).requires_grad_()
    x = normal(seeded(1), 5, 2)
    centres, output, bias = (weights[0] * model.weight_scales(2)).split([6, 3, 1])
    expected = torch.exp(-torch.cdist(x, centres.view(2, 3).T).square() / 4) @ output + bias
    torch.testing.assert_close(model.function(weights, x)[0], expected)
    assert torch.autograd.gradcheck(lambda w: model.function(w, x), weights)


def test_psi_is_the_stated_second_derivative():
    z = torch.linspace(-4, 4, 30).double().requires_grad_()
    (slope,) = torch.autograd.grad((torch.exp(-z * z / 2) * torch.sin(math.pi * z / 2)).sum(), z, create_graph=True)
    torch.testing.assert_close(
        psi(z), math.exp(math.pi**2 / 8) / (2 * math.pi) * torch.autograd.grad(slope.sum(), z)[0]
    )


def test_ridgelet_prior_varies_inside_its_domain_alone():
    f = RidgeletPrior().sample(
        bo.rbf_kernel().requires_grad_(False), torch.tensor([[0.0], [1], [12], [13]]).double(), 200
    )
    assert 0.4 < (f[:, 1] - f[:, 0]).var() < 0.8
    assert (f[:, 3] - f[:, 2]).var() < 0.02
