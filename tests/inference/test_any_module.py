"""A user's own module under our samplers and approximations."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch import distributions as dist
from torch import nn

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.inference.mcmc.density import Density
from pipeline.inference.posterior import packed, unpacked
from pipeline.inference.trained.trained_laplace import trained_laplace
from pipeline.inference.trained.training import Recipe
from pipeline.models.form import Form
from pipeline.models.modules.replay import _checked_record
from pipeline.stages.sampler_agreement import largest_z

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.ConvergenceWarning")
DATA = bo.gaussian_mixture(train_size=10)
X, Y = DATA.x_train / 3, DATA.y_train
SHORT = {"chains": 2, "warmup": 4, "draws": 4}
SHORT_HMC = partial(bo.hmc, max_steps=3, **SHORT)


def block(outputs=1):
    return nn.Sequential(nn.Linear(2, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, outputs))


class Of(nn.Module):
    """Two layers, which `compute` applies."""

    def __init__(self, compute, first=None):
        super().__init__()
        self.first = first or nn.Linear(2, 4)
        self.last = nn.Linear(4, 1)
        self.compute = compute
        self.plain_tensor = torch.eye(2)

    def forward(self, x):
        return self.compute(self, x)


def in_place_skip(module, x):
    outputs = module.last(module.first(x.mul_(2)).relu_())
    outputs += (x[:, :1] - 2.5).relu()
    return outputs


ATTENTION = nn.TransformerEncoderLayer(2, 1, 4, dropout=0.0, batch_first=True).eval()
# Each with whether its last layer can be integrated out.
MODULES = {
    "block": (block(), True),
    "squeezed": (Of(lambda m, x: m.last(m.first(x).tanh()).squeeze()), True),
    "bounded": (Of(lambda m, x: m.last(m.first(x)).tanh()), False),
    "skip": (Of(lambda m, x: m.last(m.first(x).tanh()) + (x[:, :1] - 1.5).relu()), False),
    "in place": (Of(in_place_skip), False),
    "last layer used twice": (Of(lambda m, x: m.last(m.first(x) * m.last.weight)), False),
    "branch": (Of(lambda m, x: m.last(m.first(x).sin() if m.first.bias[0] > 0 else m.first(x))), True),
    "float32 alone": (Of(lambda m, x: m.last(m.first(x @ m.plain_tensor).tanh())), True),
    "LSTM": (Of(lambda m, x: m.last(m.first(x[..., None])[0][:, -1]), nn.LSTM(1, 4, batch_first=True)), True),
    "attention": (Of(lambda m, x: m.last(m.first(torch.stack([x, -x], 1)).flatten(1)), ATTENTION), True),
    "fixed statistics": (nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1)).eval(), True),
}


@pytest.mark.parametrize("distribution", ["normal", "student_t"])
@pytest.mark.parametrize("name", MODULES)
def test_f_and_its_gradient_are_the_modules_own(name, distribution):
    module, is_collapsed = MODULES[name]
    density = Density.of(bo.BayesianNetwork(module, distribution, hierarchical=True), X, Y, bo.Gaussian(0.1), True)
    network = density.model
    assert density.collapsed == is_collapsed
    weights = normal(seeded(1), 3, network.weight_count(2)).requires_grad_()
    parameters = network.parameters(weights, 2)
    expected = []
    for draw in range(3):
        values = {key: draws[draw].float() for key, draws in parameters.items()}
        expected.append(torch.func.functional_call(copy.deepcopy(module), values, X.float()).flatten().double())
    expected = torch.stack(expected)
    with torch.inference_mode():
        f, pullback = network.function_and_pullback(weights.detach(), X)
        gradient = pullback(torch.ones_like(f))
    assert torch.allclose(f, expected, 1e-3, 1e-3)
    assert torch.allclose(gradient, torch.autograd.grad(expected.sum(), weights)[0], 1e-2, 1e-2)


@pytest.mark.parametrize("name", ["block", "in place", "float32 alone"])
def test_a_pass_can_be_replayed(name):
    network = bo.BayesianNetwork(MODULES[name][0], "laplace").network_for(Form((2,), integrates_output=True))
    first, second = normal(seeded(0), 2, 3, network.hidden_size(2))
    with torch.inference_mode():
        value, pullback = _checked_record(network._evaluate, first, X)(second, 2 * X)
        gradient = pullback(value.clone())
    expected = network._evaluate(second.requires_grad_(), 2 * X)
    assert torch.allclose(value, expected)
    assert torch.allclose(gradient, torch.autograd.grad(expected.square().sum() / 2, second)[0], atol=1e-6)


def test_a_module_that_equals_our_mlp_has_its_posterior():
    module = nn.Sequential(nn.Linear(2, 20), nn.Tanh(), nn.Linear(20, 1))
    models = bo.BayesianNetwork(module, weight_variance=2, bias_variance=0.5), bo.MLP("tanh", 1, 20, 2, 0.5)
    fits = [bo.hmc(model, X, Y, bo.Gaussian(0.1), chains=16, warmup=40, draws=120) for model in models]
    assert all(fit.diagnostics.converged for fit in fits)
    grid = torch.cartesian_prod(*[torch.linspace(-4, 4, 5).double()] * 2)
    assert largest_z(*fits, grid) < 4
    ours, theirs = (fit.predict(grid).std for fit in fits)
    assert (ours - theirs).norm() < 0.04 * theirs.norm()


def test_the_variances_follow_the_fan_in_and_the_narrowest_pattern():
    module = nn.Sequential(nn.Conv1d(2, 3, 4), nn.Flatten(), nn.LayerNorm(6), nn.Linear(6, 5), nn.Linear(5, 1))
    module[3].bias.requires_grad_(False)
    given = {"4.weight": dist.Uniform(2.0, 3.0), "*": "laplace", "4": "student_t"}
    network = bo.BayesianNetwork(module, given, 2.0, 0.25).network_for(Form((2, 5)))
    draws = network.parameters(normal(seeded(0), 40_000, network.weight_count(10)), 10)
    expected = {"0.weight": (0, 2 / 8), "0.bias": (0, 0.25), "2.weight": (1, 0.25), "2.bias": (0, 0.25)}
    expected |= {"3.weight": (0, 2 / 6), "4.weight": (2.5, 1 / 12), "4.bias": (0, 0.25)}
    assert list(draws) == list(expected)
    for name, moments in expected.items():
        assert (float(draws[name].mean()), float(draws[name].var())) == pytest.approx(moments, abs=0.015), name
    # A Laplace variable's mean size is its sd over √2, and a normal's 0.8 of it.
    assert float(draws["0.weight"].abs().mean()) == pytest.approx(0.5 / 2**0.5, rel=0.01)


METHODS = {
    "hmc": SHORT_HMC,
    "nuts": partial(bo.nuts, max_tree_depth=2, **SHORT),
    "ensemble": partial(bo.deep_ensemble, members=3, prior="anchored", steps=12),
    "repulsive": partial(bo.repulsive_ensemble, members=3, steps=12),
    "vi": partial(bo.mean_field, draws=5, steps=12),
    "dropout": partial(bo.monte_carlo_dropout, draws=20, steps=12),
    "full_laplace": partial(bo.full_laplace, steps=12),
    "swag": partial(bo.swag, batch_size=4, draws=5, steps=12),
    "sghmc": partial(bo.sghmc, chains=2, draws=4, steps=24),
    "laplace": partial(trained_laplace, recipe=Recipe(epochs=3)),
}


@pytest.mark.parametrize("likelihood", [bo.Gaussian(0.1), bo.Bernoulli(), bo.Softmax()], ids=type)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_a_module_leaves_it_alone_and_can_be_stored(method, likelihood, monkeypatch):
    monkeypatch.setattr("pipeline.inference.approximate.full_laplace._polished", lambda density, weights: weights)
    has_classes = likelihood == bo.Softmax()
    module = block(3 if has_classes else 1)
    before = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    model = bo.BayesianNetwork(module)
    posterior = METHODS[method](model, X, torch.arange(len(X)) % 3 if has_classes else Y, likelihood)
    predicted = posterior.predict(X)
    assert predicted.mean.shape == ((len(X), 3) if has_classes else (len(X),))
    assert (predicted.variance > 0).all()
    torch.testing.assert_close((module.state_dict(), torch.get_rng_state()), before, rtol=0, atol=0)
    assert module.training
    assert all(parameter.grad is None for parameter in module.parameters())
    restored = unpacked(packed(posterior, 2), bo.BayesianNetwork(block(3 if has_classes else 1)))
    assert torch.allclose(restored.predict(X).variance, predicted.variance)


def test_dropout_drops_whole_units_of_a_module():
    posterior = bo.monte_carlo_dropout(bo.BayesianNetwork(block(3)), X, np.arange(len(X)) % 3, bo.Softmax(), steps=12)
    dropped = {name: draws[0] == 0 for name, draws in posterior.parameters.items()}
    assert [name for name, zeros in dropped.items() if zeros.any()] == ["3.weight"]
    assert (dropped["3.weight"] == dropped["3.weight"][:, :1]).all()
    assert float(dropped["3.weight"].double().mean()) == pytest.approx(0.1, abs=0.02)


def test_images_come_in_their_shape_or_flattened():
    module = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.LazyLinear(2))
    images, labels = normal(seeded(0), 6, 1, 6, 6), [0, 1] * 3
    shaped = SHORT_HMC(bo.BayesianNetwork(module), images, labels, bo.Softmax())
    flat = SHORT_HMC(bo.BayesianNetwork(module, input_shape=(1, 6, 6)), images.flatten(1), labels, bo.Softmax())
    assert torch.equal(shaped.predict(images.flatten(1)).score, flat.predict(images).score)
    with pytest.raises(bo.InputError, match="input_shape"):
        SHORT_HMC(bo.BayesianNetwork(module), images.flatten(1), labels, bo.Softmax())


def test_nuts_sends_a_module_to_its_workers():
    draws = [METHODS["nuts"](bo.BayesianNetwork(block()), X, Y, bo.Gaussian(0.1), workers=n).weights for n in (1, 2)]
    assert torch.equal(*draws)


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Linear(4, 1)), "batch statistics"),
        (Of(lambda m, x: m.last(m.first(x - x.mean(0)))), "others in its batch"),
        (nn.Sequential(nn.Linear(2, 4), nn.Dropout(1e-9), nn.Linear(4, 1)), "is random"),
        (Of(lambda m, x: m.last(m.first(x)) + np.random.default_rng().normal()), "is random"),
        (Of(lambda m, x: (m.last(m.first(x)), x)), "one tensor"),
        (Of(lambda m, x: m.last(m.first(x.log()))), "NaN"),
        (nn.Linear(3, 1), r"fails on floats of the shape \(4, 2\)"),
        (nn.Linear(2, 2), "gives 2 output"),
        (nn.Linear(2, 1).requires_grad_(False), "nothing to infer"),
        ("relu", "wraps a torch module"),
    ],
)
def test_what_cannot_be_sampled_is_refused(module, cause):
    with pytest.raises(bo.InputError, match=cause):
        SHORT_HMC(bo.BayesianNetwork(module), X, Y, bo.Gaussian())


def test_other_refusals():
    with pytest.raises(bo.InputError, match="no exact kernel"):
        bo.exact_gp(bo.BayesianNetwork(block()), X, Y, bo.Gaussian())
    with pytest.raises(bo.InputError, match=r"BayesianNetwork\(module\)"):
        bo.hmc(block(), X, Y, bo.Gaussian())
    with pytest.raises(bo.InputError, match="drop its softmax"):
        bo.hmc(bo.BayesianNetwork(nn.Sequential(block(2), nn.Softmax(1))), X, Y, bo.Softmax())
    with pytest.raises(bo.InputError, match="cannot honour its distribution"):
        METHODS["laplace"](bo.BayesianNetwork(block(), "laplace"), X, Y, bo.Gaussian())


def test_a_saved_detector_opens_with_its_own_model_alone(tmp_path):
    x = normal(seeded(0), 120, 2).numpy()
    detector = bo.OODDetector(bo.BayesianNetwork(block(), "laplace"), inference=SHORT_HMC).fit(x, x[:, 0])
    detector.save(tmp_path / "saved")
    loaded = bo.load_detector(tmp_path / "saved", bo.BayesianNetwork(block(), "laplace"))
    assert loaded.assess(x).equals(detector.assess(x))
    with pytest.raises(bo.InputError, match="not the one that was fitted"):
        bo.load_detector(tmp_path / "saved", bo.BayesianNetwork(block()))
