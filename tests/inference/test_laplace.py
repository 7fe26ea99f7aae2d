import copy
import math

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import pipeline as bo
from pipeline.core.tensors import normal, seeded, uniform
from pipeline.datasets.synthetic import blobs, regression_1d
from pipeline.inference.latent import Latent
from pipeline.inference.trained.smooth_noise import smooth_noise
from pipeline.inference.trained.trained_laplace import trained_laplace
from pipeline.inference.trained.training import Recipe, build_network, train, trained_network
from pipeline.models.classifiers import ConvNet, ResNet18
from pipeline.models.mlp import TrainedMLP
from tests.helpers import ROOT

DATA = blobs()
TRAIN = (DATA.x_train, DATA.y_train.long())
VALIDATION = (DATA.x_test, DATA.y_test.long())
IMAGES = uniform(seeded(0), 60, 1, 12, 12).float(), torch.arange(60) % 3
ARCHITECTURE = TrainedMLP(bo.MLP("relu", 2, 16))


@pytest.fixture(scope="module")
def network():
    return trained_network(ARCHITECTURE, [2], 4, train(ARCHITECTURE, *TRAIN, 4, Recipe(30, learning_rate=0.01), 0))


class Functional(nn.Module):
    """As people write them: the head declared first, functional and in-place activations, dropout."""

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(8, 3)
        self.layers = nn.ModuleList([nn.Conv2d(1, 4, 3), nn.Conv2d(4, 8, 3)])
        self.norm = nn.BatchNorm2d(8)
        self.drop = nn.Dropout(0.5)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x.mul_(2)).relu_()
        return self.head(self.drop(self.norm(x).mean((2, 3))))


def test_moments_match_an_explicit_kronecker_product(network):
    network = copy.deepcopy(network).double()
    with torch.no_grad():
        features, new = (
            torch.nn.functional.pad(network[:-1](x), (0, 1), value=1) for x in (TRAIN[0], DATA.ood["near"][:5])
        )
        logits = network(TRAIN[0])
    hessians = [torch.autograd.functional.hessian(lambda f: f.logsumexp(0), row) for row in logits]
    covariance = torch.linalg.inv(
        torch.kron(torch.stack(hessians).mean(0), features.T @ features) + 0.5 * torch.eye(68)
    )
    jacobians = torch.stack([torch.kron(torch.eye(4).double(), row[None]) for row in new])
    latent = bo.last_layer_laplace(network, TRAIN, prior_precision=0.5).latent(DATA.ood["near"][:5])
    torch.testing.assert_close(
        latent.basis @ latent.spread.diag_embed() @ latent.basis.T, jacobians @ covariance @ jacobians.mT
    )
    torch.testing.assert_close(latent.mean, network(DATA.ood["near"][:5]).detach())


def test_regression_laplace_is_bayesian_linear_regression():
    x = normal(seeded(0), 30, 3)
    new = normal(seeded(1), 5, 3)
    laplace = bo.last_layer_laplace(
        nn.Linear(3, 1, bias=False).double(), x, likelihood=bo.Gaussian(0.2), prior_precision=4
    )
    exact = bo.exact_gp(bo.linear_kernel(0.25), x, x[:, 0], bo.Gaussian(0.2))
    torch.testing.assert_close(laplace.predict(new).variance, exact.predict(new).variance)


def test_the_precision_by_evidence_is_that_of_bayesian_linear_regression():
    x = normal(seeded(0), 200, 6)
    head = nn.Linear(6, 1, bias=False).double()
    y = x @ (0.5 * normal(seeded(1), 6)) + 0.2**0.5 * normal(seeded(2), 200)
    precisions = torch.logspace(-1, 2, 200).tolist()

    def log_evidence(precision):
        return bo.exact_gp(bo.linear_kernel(1 / precision), x, y, bo.Gaussian(0.2)).log_evidence

    best = max(precisions, key=log_evidence)
    head.weight.data[0] = torch.linalg.solve(x.T @ x + 0.2 * best * torch.eye(6), x.T @ y)
    laplace = bo.last_layer_laplace(head, x, likelihood=bo.Gaussian(0.2)).by_evidence()
    assert laplace.prior_precision == pytest.approx(best, rel=0.03)


@pytest.mark.parametrize("likelihood", [bo.Gaussian(0.2), bo.Bernoulli()])
def test_the_trained_weights_are_the_mode_under_the_precision_that_weight_decay_implies(likelihood):
    """At a mode, the gradient of the log likelihood in the head's weights w is τw."""
    x = normal(seeded(0), 20, 2)
    y = x.sin() if likelihood.noise_variance else x[:, 0].sign()
    recipe = Recipe(300, learning_rate=0.05, weight_decay=0.05)
    laplace = trained_laplace(bo.MLP("tanh", width=4), x, y, likelihood, recipe=recipe)
    network = laplace.tapped.network
    weights = network[-1].weight
    (gradient,) = torch.autograd.grad(likelihood.log_density(network(x).view_as(y), y).sum(), weights)
    assert (gradient - laplace.prior_precision * weights).norm() < 0.05 * gradient.norm()


def test_monte_carlo_and_probit_match_quadrature_for_one_logit():
    latent = Latent(torch.tensor([[1.5]]).double(), torch.tensor([[4.0]]).double())
    z = torch.linspace(-8, 8, 2001)
    expected = float(torch.sigmoid(1.5 + 2 * z) @ (-z * z / 2).softmax(0))
    assert float(latent.monte_carlo(100_000, 0)[0, 1]) == pytest.approx(expected, abs=0.003)
    assert float(latent.probit_logits().softmax(1)[0, 1]) == pytest.approx(expected, abs=0.01)


def test_monte_carlo_respects_correlations():
    basis = torch.linalg.qr(normal(seeded(0), 3, 3))[0]
    spread = torch.tensor([[9.0, 0.1, 2.0]]).double()
    mean = torch.tensor([[1.0, 0.0, -1.0]]).double()
    draws = mean + normal(seeded(1), 200_000, 3) @ torch.linalg.cholesky(basis @ spread[0].diag() @ basis.T).T
    torch.testing.assert_close(
        Latent(mean, spread, basis).monte_carlo(200_000, 0)[0], draws.softmax(1).mean(0), atol=0.005, rtol=0
    )


def test_variance_grows_as_the_cube_and_confidence_reaches_uniform(network):
    laplace = bo.last_layer_laplace(network, TRAIN, validation=VALIDATION)
    fit = bo.rgpr(laplace, TRAIN, validation=VALIDATION)
    x = DATA.x_test[:20]
    for model, power in ((laplace, 2), (fit, 3)):
        growth = (model.predict(1e10 * x).variance / model.predict(1e9 * x).variance).log10()
        assert growth.flatten().tolist() == pytest.approx([power] * 80, abs=0.01)
    assert (fit.probabilities(1e12 * x) - 0.25).abs().max() < 0.001
    assert laplace.probabilities(1e12 * x).amax(1).min() > 0.3
    assert network(1e12 * x.float()).softmax(1).amax(1).min() == 1
    assert torch.equal(fit.predict(x).mean, laplace.predict(x).mean)


def test_added_variance_follows_its_formula(network):
    laplace = bo.last_layer_laplace(network, TRAIN)
    fit = bo.rgpr(laplace, TRAIN, layers=["0"], variances=[2, 5], floor=0.2)
    x = DATA.ood["far"]
    expected = 0
    for weight, layer in ((2, lambda x: x), (5, lambda x: network[0](x.float()).detach().double())):
        std = layer(TRAIN[0]).std(0, correction=0)
        standardised = (layer(x) - layer(TRAIN[0]).mean(0)) / std.clamp_min(0.2 * std.mean())
        expected += weight * standardised.abs().pow(3).mean(1) / 3
    torch.testing.assert_close(fit.predict(x).score - laplace.predict(x).score, expected, rtol=1e-4, atol=0)


def test_widening_a_bases_moments_gives_what_predicting_afresh_does():
    x = normal(seeded(0), 10, 2)
    base = bo.exact_gp(bo.MLP(), x, x[:, 0], bo.Gaussian())
    fit = bo.rgpr(base, x, variances=3)
    torch.testing.assert_close(vars(fit.widened(base.predict(5 * x), 5 * x)), vars(fit.predict(5 * x)))


def test_tuning_lowers_what_it_minimises(network):
    def nll(model):
        return float(torch.nn.functional.nll_loss(model.probabilities(VALIDATION[0]).log(), VALIDATION[1]))

    laplace = bo.last_layer_laplace(network, TRAIN, validation=VALIDATION)
    assert nll(laplace) < nll(bo.last_layer_laplace(network, TRAIN))
    plain, wary = (bo.rgpr(laplace, TRAIN, validation=VALIDATION, outliers=o) for o in (None, DATA.ood["far"]))
    assert nll(plain) < nll(bo.rgpr(laplace, TRAIN))
    assert (
        wary.probabilities(DATA.ood["near"]).amax(1).mean() < plain.probabilities(DATA.ood["near"]).amax(1).mean() - 0.1
    )


@pytest.mark.parametrize(
    ("make", "layers"),
    [
        (Functional, ["input", "input of layers.1", "input of head"]),
        (lambda: ConvNet((2, 4), 8).build((1, 12, 12), 3), ["input", "input of 1", "input of 2", "input of 3"]),
        (lambda: ResNet18(2).build((1, 12, 12), 3), ["input", *(f"input of {n}" for n in (1, 2, 3, 4, 7))]),
    ],
)
def test_users_network_is_left_alone_and_results_ignore_the_batch(make, layers, tmp_path):
    torch.manual_seed(0)
    network = make().train()
    x = IMAGES[0].clone()
    next(network.children()).eval()
    network.register_forward_hook(lambda *_: None)

    def state():
        modules = [(m.training, len(m._forward_hooks), len(m._forward_pre_hooks)) for m in network.modules()]
        return modules, [t.tolist() for t in network.state_dict().values()], [p.grad for p in network.parameters()]

    before = state()
    loader = DataLoader(TensorDataset(x, IMAGES[1]), 7)
    fit = bo.rgpr(
        bo.last_layer_laplace(network, loader, validation=loader), loader, validation=loader, outliers="smooth_noise"
    )
    paired = bo.rgpr(
        bo.last_layer_laplace(network, (x.numpy(), IMAGES[1]), prior_precision=fit.base.prior_precision),
        x,
        variances=fit.variances,
    )
    assert fit.layers == layers
    for method in ("probit", "monte_carlo"):
        together = fit.probabilities(x, method=method)
        torch.testing.assert_close(fit.probabilities(x[5:6], method=method), together[5:6], atol=1e-5, rtol=0)
        torch.testing.assert_close(
            paired.probabilities(loader, method=method), together, atol=1e-3 if method == "probit" else 0.15, rtol=0
        )
        for scale in (1e12, 1e20):
            assert fit.probabilities(scale * x, method=method).sum(1).tolist() == pytest.approx([1] * 60)
    fit.save(tmp_path / "fit")
    torch.testing.assert_close(bo.load_posterior(tmp_path / "fit", make()).probabilities(x), fit.probabilities(x))
    with pytest.raises(bo.InputError, match="cannot take"):
        fit.base.probabilities(torch.ones(2, 5))
    with pytest.raises(bo.InputError, match="as in training"):
        fit.probabilities(torch.ones(2, 5))
    assert state() == before
    assert torch.equal(x, IMAGES[0])


def test_single_logit_heads_and_token_inputs():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Embedding(9, 4), nn.Flatten(), nn.Linear(12, 1), nn.Flatten(0))
    tokens = torch.randint(9, (40, 3))
    data = (tokens, tokens[:, 0] % 2)
    fit = bo.rgpr(bo.last_layer_laplace(network, data, validation=data), data, validation=data)
    assert fit.layers == ["input of 2"]
    assert torch.equal(fit.probabilities(tokens).argmax(1) == 1, network(tokens) > 0)


@pytest.mark.filterwarnings("ignore::pipeline.support.errors.ConvergenceWarning")
def test_rgpr_wraps_a_sampled_network_for_regression():
    data = regression_1d()
    sampled = bo.hmc(bo.MLP(width=5), data.x_train, data.y_train, bo.Gaussian(0.04), warmup=10, draws=10, max_steps=4)
    fit = bo.rgpr(sampled, data.x_train, validation=(data.x_test, data.y_test))
    x = torch.tensor([1e9, 1e10]).double()
    assert torch.equal(fit.predict(x).mean, sampled.predict(x).mean)
    assert float(fit.predict(x).variance.log10().diff()) == pytest.approx(3, abs=0.01)


def test_file_of_format_version_1_still_opens():
    fit = bo.load_posterior(ROOT / "tests/fixtures/rgpr-v1.safetensors", build_network(ARCHITECTURE, [2], 4, "cpu"))
    probabilities = fit.probabilities([[3.0, 3.0], [-3.0, -3.0], [1e12, 1e12]])
    assert probabilities[:2].argmax(1).tolist() == [3, 0]
    assert probabilities[2].tolist() == pytest.approx([0.25] * 4, abs=0.001)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: bo.last_layer_laplace(nn.Sequential(net, nn.Softmax(1)), TRAIN), "softmax.*logits"),
        (lambda net: bo.last_layer_laplace(nn.Sequential(net, nn.LogSoftmax(1)), TRAIN), "log-softmax.*logits"),
        (lambda net: bo.last_layer_laplace(nn.Sequential(net, nn.ReLU(inplace=True)), TRAIN), "must end in"),
        (lambda net: bo.last_layer_laplace(net, TRAIN, validation=TRAIN[0]), "need targets"),
        (lambda net: bo.last_layer_laplace(net, TRAIN, validation=(TRAIN[0], TRAIN[1] + 1)), "from 0 to 3"),
        (lambda net: bo.last_layer_laplace(net, TRAIN).probabilities([[math.nan, 1]]), "NaN"),
        (lambda net: bo.last_layer_laplace(net, TRAIN).probabilities(1e300 * TRAIN[0]), "overflows"),
        (lambda net: bo.last_layer_laplace(net, iter([])), "empty"),
        (lambda net: bo.last_layer_laplace(net, TRAIN, likelihood="regression"), "must be Gaussian"),
        (lambda net: bo.rgpr(bo.last_layer_laplace(net, TRAIN), TRAIN, layers=["nope"]), "no layer 'nope'"),
        (lambda net: bo.rgpr(net, TRAIN), "fitted posterior"),
        (lambda net: bo.load_posterior(ROOT / "tests/fixtures/rgpr-v1.safetensors", nn.Linear(2, 4)), "architecture"),
        (lambda net: bo.load_posterior(ROOT / "Makefile", net), "cannot read"),
    ],
)
def test_bad_input_is_named(network, call, message):
    with pytest.raises(bo.InputError, match=message):
        call(network)


def test_smooth_noise_is_smoother_than_its_source():
    noise = smooth_noise(IMAGES[0])
    assert noise.shape == IMAGES[0].shape
    assert 0 <= noise.min() < noise.max() <= 1
    assert noise.diff().abs().mean() < IMAGES[0].diff().abs().mean() / 3
