import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.kernels import expectations
from pipeline.kernels.quadrature import Quadrature
from pipeline.kernels.standard import gram
from pipeline.models.activations import as_activation

FUNCTIONS = {"relu": torch.relu, "erf": torch.erf, "cosine": torch.cos, "tanh": torch.tanh, "sigmoid": torch.sigmoid}
ACTIVATIONS = [*FUNCTIONS, torch.nn.functional.silu]
X = torch.tensor([[0.3, -1.2], [1.5, 0.4], [-2.0, 1.0], [0.0, 0.0]], dtype=torch.float64)


def moments(*values):
    return torch.tensor(values, dtype=torch.float64).unbind()


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_kernel_is_the_covariance_of_wide_networks(activation, depth):
    function = FUNCTIONS.get(activation, activation)
    generator = seeded(0)
    width = 400
    networks = 60
    estimates = []
    for _ in range(networks):
        units = X
        for _ in range(depth):
            weights = torch.randn(units.shape[1], width, generator=generator).double() * (1.7 / units.shape[1]) ** 0.5
            units = function(units @ weights + 0.4**0.5 * normal(generator, width))
        estimates.append(0.4 + 1.7 * units @ units.T / width)
    estimates = torch.stack(estimates)
    kernel = gram(bo.MLP(activation, depth, weight_variance=1.7, bias_variance=0.4).kernel(), X, X)
    assert ((kernel - estimates.mean(0)).abs() < 4.5 * estimates.std(0) / networks**0.5).all()


@pytest.mark.parametrize("model", [bo.MLP("relu", 2, 200, 1.5, 0.3), bo.RBFNetwork(width=200, centre_variance=4.0)])
def test_finite_network_has_its_own_kernel_as_covariance(model):
    features = model.features(normal(seeded(1), 150, model.hidden_size(2)), X)
    estimates = features @ features.mT
    assert ((gram(model.kernel(), X, X) - estimates.mean(0)).abs() < 4.5 * estimates.std(0) / 150**0.5).all()


def adaptive(function, p, q, correlation):
    def density(z):
        return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)

    def inner(z):
        mean = correlation * z
        spread = math.sqrt(1 - correlation**2)
        kink = [-mean / spread] if abs(mean) < 9 * spread else None
        return integrate.quad(lambda e: function(q**0.5 * (mean + spread * e)) * density(e), -9, 9, points=kink)[0]

    return integrate.quad(lambda z: function(p**0.5 * z) * inner(z) * density(z), -9, 9, points=[0])[0]


@pytest.mark.parametrize(("p", "q"), [(0.01, 0.5), (1, 1), (3, 100), (100, 100)])
@pytest.mark.parametrize("correlation", [-0.9, 0.3, 0.9999])
def test_tanh_and_sigmoid_match_adaptive_quadrature(p, q, correlation):
    arguments = moments(p, q, correlation * (p * q) ** 0.5)
    expected = adaptive(math.tanh, p, q, correlation)
    assert float(expectations.tanh(*arguments)) == pytest.approx(expected, abs=1e-5)
    assert float(Quadrature(torch.tanh)(*arguments)) == pytest.approx(expected, abs=1e-4)
    assert float(expectations.sigmoid(*arguments)) == pytest.approx(
        adaptive(special.expit, p, q, correlation), abs=1e-5
    )


@given(st.floats(0.01, 100), st.floats(0.01, 100), st.floats(-1, 1))
def test_quadrature_matches_the_closed_form_of_a_kinked_activation(p, q, correlation):
    arguments = moments(p, q, correlation * (p * q) ** 0.5)
    assert float(Quadrature(torch.relu)(*arguments)) == pytest.approx(float(expectations.relu(*arguments)), abs=1e-8)


def test_an_oscillating_activation_gets_the_kernel_of_its_closed_form_and_an_honest_error():
    x = torch.tensor([[0.0, 1.0], [3.0, 2.0], [8.5, 0.0], [-12.0, 12.0], [20.0, 20.0], [19.5, 20.0]]).double()
    models = bo.MLP(torch.cos, weight_variance=2), bo.MLP("cosine", weight_variance=2)
    integrated, expected = (model.kernel()(x).to_dense().detach() for model in models)
    measures = [bo.exact_gp(model, x, torch.ones(6), bo.Gaussian(0.1)).diagnostics.measures for model in models]
    assert 0 < measures[0]["kernel_error"] <= 3e-4
    assert (integrated - expected).abs().max() <= 3 * measures[0]["kernel_error"] * expected.max()
    assert measures[1] == {}


def test_a_kernel_that_cannot_be_integrated_is_refused():
    with pytest.raises(bo.InputError, match=r"its error is still \d"):
        bo.exact_gp(bo.MLP(torch.cos), [[300.0], [0.0]], [1.0, 0.0], bo.Gaussian(0.1))


def test_monte_carlo_estimator_approaches_the_closed_form():
    estimated = bo.MLP(as_activation("erf").by_monte_carlo(100_000), depth=2).kernel()
    error = (gram(estimated, X, X) - gram(bo.MLP("erf", depth=2).kernel(), X, X)).abs().max()
    assert 0 < error < 0.01


@pytest.mark.parametrize("bias_variance", [0.0, 1.0])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_values_and_gradients_are_finite_on_duplicate_opposite_and_zero_inputs(activation, bias_variance):
    x = torch.tensor([[1.0, 2.0], [1.0, 2.0], [-1.0, -2.0], [0.0, 0.0]], dtype=torch.float64, requires_grad=True)
    kernel = bo.MLP(activation, depth=3, bias_variance=bias_variance).kernel()
    total = gram(kernel, x, x).sum() + kernel(x, diag=True).sum()
    assert total.isfinite()
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(total, [x, *kernel.parameters()]))


@pytest.mark.parametrize("model", [bo.MLP("relu", 2), bo.MLP("tanh", 2), bo.MLP("cosine", 2), bo.RBFNetwork()])
def test_gradients_diagonals_and_batches(model):
    kernel = model.kernel()
    x = X.clone().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: gram(kernel, x, x), x, fast_mode=True)
    torch.testing.assert_close(kernel(x, diag=True), gram(kernel, x, x).diagonal())
    batch = torch.stack([X, 2 * X])
    torch.testing.assert_close(gram(kernel, batch, batch)[1], gram(kernel, 2 * X, 2 * X))
    # A matrix of this size would take 720 GB.
    assert kernel(torch.ones(300_000, 2, dtype=torch.float64), diag=True).shape == (300_000,)


def test_periodic_kernel_follows_its_formula_and_is_positive_definite():
    x = 10 * normal(seeded(0), 200, 2)
    matrix = gram(bo.periodic_kernel(0.5, 15.0), x, x)
    expected = torch.exp(-2 * torch.sin(math.pi * (x[:, None] - x) / 15).square().sum(-1) / 0.25)
    torch.testing.assert_close(matrix, expected)
    assert torch.linalg.eigvalsh(matrix).min() > -1e-9


def test_rbf_network_kernel_refuses_to_underflow():
    with pytest.raises(bo.InputError, match="784 dimensions"):
        bo.exact_gp(bo.RBFNetwork(), torch.eye(784)[:3], [1, 2, 3], bo.Gaussian())


@pytest.mark.parametrize("name", ["gelu", "silu"])
@pytest.mark.parametrize(
    ("p", "q", "correlation"), [(0.01, 0.5, -0.9), (1, 1, 0.9999), (3, 100, 0.3), (100, 100, -0.5)]
)
def test_gelu_and_silu_match_adaptive_quadrature_and_their_slopes_autograd(name, p, q, correlation):
    gate = {"gelu": special.ndtr, "silu": special.expit}[name]
    activation = as_activation(name)
    p, q, g = moments(p, q, correlation * (p * q) ** 0.5)
    value = activation.expectation(p, q, g)
    expected = adaptive(lambda z: z * gate(z), float(p), float(q), correlation)
    assert value.item() == pytest.approx(expected, rel=1e-4, abs=1e-5)
    slope = torch.func.grad(activation.expectation, 2)(p, q, g)
    assert float(activation.of_slopes(p, q, g)) == pytest.approx(float(slope))
