import math
import re
from dataclasses import dataclass

import pytest
import torch

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.datasets.synthetic import gaussian_mixture
from pipeline.inference.mcmc.chains import Chains
from pipeline.inference.mcmc.convergence import Limits, ess, judge_chains, r_hat_and_ess
from pipeline.inference.mcmc.density import PRECISIONS, Density
from pipeline.inference.mcmc.output_layer import OutputLayer
from pipeline.inference.mcmc.sampled import function_values
from pipeline.inference.method import as_method
from pipeline.models.classifiers import ConvNet
from pipeline.models.model import Network
from pipeline.plots.fields import grid_points
from pipeline.stages.sampler_agreement import largest_z

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.support.errors.ConvergenceWarning")
DATA = gaussian_mixture(train_size=6)
X = torch.tensor([[-1.0], [0.5], [2.0]], dtype=torch.float64)
Y = torch.tensor([-1.0, 1.0, 1.0], dtype=torch.float64)
NEW = torch.tensor([[-3.0], [0.0], [4.0]], dtype=torch.float64)


@dataclass(frozen=True)
class Line(Network):
    """f(x) = v₁x + v₂, or with `bends` f(x) = v₁ cos(zx) + v₂: small enough to integrate."""

    bends: bool = False
    width: int = 1
    label: str = "line"

    def hidden_size(self, dimension):
        return 1

    def weight_scales(self, dimension):
        return torch.tensor([1.0, 0.5, 2.0], dtype=torch.float64)

    def features(self, hidden, x):
        unit = torch.cos(hidden[:, None] * x) if self.bends else x + 0 * hidden[:, None]
        return torch.cat([unit, torch.ones_like(unit)], -1)


def assert_moments(posterior, mean, variance):
    f = function_values(posterior.model, posterior.weights, NEW)
    for values, truth in ((f, mean), ((f - mean).square(), variance)):
        assert ess(values).min() > 100
        assert ((values.mean((0, 1)) - truth).abs() < 4 * values.std((0, 1)) / ess(values).sqrt()).all()
    torch.testing.assert_close(posterior.predict(NEW).variance, variance, rtol=0.25, atol=0)


@pytest.mark.parametrize(
    ("sampler", "options"),
    [
        (bo.hmc, {"chains": 16}),
        (bo.nuts, {"chains": 2, "warmup": 50, "draws": 400}),
        (bo.hmc, {"chains": 32, "draws": 60, "warmup": 20, "protocol": "published", "step_size": 0.02}),
    ],
)
def test_samplers_recover_bayesian_linear_regression(sampler, options):
    design, new = (torch.cat([x, torch.ones_like(x)], 1) for x in (X, NEW))
    covariance = torch.linalg.inv(design.T @ design / 0.5 + torch.eye(2))
    posterior = sampler(Line(), X, Y, bo.Gaussian(0.5), integrate_output=False, **options)
    assert_moments(posterior, new @ covariance @ design.T @ Y / 0.5, (new @ covariance @ new.T).diagonal())


@pytest.mark.parametrize("likelihood", [bo.Gaussian(0.5), bo.Bernoulli()])
@pytest.mark.parametrize(
    ("sampler", "options"), [(bo.hmc, {"chains": 32}), (bo.nuts, {"chains": 2, "warmup": 50, "draws": 500})]
)
def test_samplers_match_quadrature_of_a_nonlinear_network(sampler, options, likelihood):
    z, v, b = torch.cartesian_prod(*[torch.linspace(-5, 5, 81).double()] * 3).T[..., None]
    f = v * torch.cos(z * X[:, 0]) + b
    fit = -((f - Y) ** 2) if isinstance(likelihood, bo.Gaussian) else torch.sigmoid(f * Y).log()
    weights = (fit.sum(1) - (z**2 + v**2 + b**2)[:, 0] / 2).softmax(0)
    new = v * torch.cos(z * NEW[:, 0]) + b
    assert_moments(
        sampler(Line(bends=True), X, Y, likelihood, **options), weights @ new, weights @ (new - weights @ new) ** 2
    )


def test_integrating_the_output_layer_keeps_the_posterior():
    model_and_data = (bo.MLP("tanh", width=8), DATA.x_train, DATA.y_train)
    full = bo.hmc(*model_and_data, bo.Gaussian(0.3), integrate_output=False, chains=16)
    noisier = bo.hmc(*model_and_data, bo.Gaussian(3.0), chains=16)
    by_hmc = bo.hmc(*model_and_data, bo.Gaussian(0.3), chains=16)
    by_nuts = bo.nuts(*model_and_data, bo.Gaussian(0.3), chains=2, warmup=60, draws=150, max_tree_depth=4)
    for collapsed in (by_hmc, by_nuts):
        assert largest_z(collapsed, full, DATA.ood["near"][:5]) < 4
        # The draws suffice to tell another posterior apart.
        assert largest_z(collapsed, noisier, DATA.x_train) > 6


@pytest.mark.parametrize(("points", "units"), [(4, 7), (7, 4)])
def test_output_layer_in_both_forms(points, units):
    features = normal(seeded(0), 2, points, units)
    y = normal(seeded(1), points)
    new = normal(seeded(2), 2, 3, units)
    layer = OutputLayer(features, y, 0.25)
    marginal = torch.distributions.MultivariateNormal(0 * y, features @ features.mT + 0.25 * torch.eye(points))
    torch.testing.assert_close(layer.log_marginal(), marginal.log_prob(y))
    covariance = torch.linalg.inv(features.mT @ features / 0.25 + torch.eye(units))
    mean, variance = layer.moments(new)
    torch.testing.assert_close(mean, new @ covariance @ features.mT @ y / 0.25)
    torch.testing.assert_close(variance, (new @ covariance @ new.mT).diagonal(dim1=1, dim2=2))
    draws = OutputLayer(features[:1].expand(20_000, -1, -1), y, 0.25).sample(seeded(3))
    torch.testing.assert_close(draws.T.cov(), covariance[0], atol=0.03, rtol=0)
    noise = torch.full((2, 1), 0.25, dtype=torch.float64, requires_grad=True)
    covariance = features.requires_grad_() @ features.mT + noise[..., None] * torch.eye(points)
    torch.distributions.MultivariateNormal(0 * y, covariance).log_prob(y).sum().backward()
    torch.testing.assert_close(layer.gradient(), features.grad)
    torch.testing.assert_close(layer.noise_slope(), 0.25 * noise.grad)


@pytest.mark.parametrize("likelihood", [bo.Gaussian(), bo.Bernoulli()])
@pytest.mark.parametrize("sampler", [bo.hmc, bo.nuts])
@pytest.mark.parametrize(
    "model",
    [
        bo.MLP("erf", 3, 4),
        bo.MLP("sigmoid", 1, 3, prior="standard"),
        bo.MLP("relu", 2, 9, 1, 0),
        bo.RBFNetwork(width=9),
    ],
)
def test_seed_decides_the_draws_and_the_global_generator_is_left_alone(model, sampler, likelihood):
    state = torch.get_rng_state()
    short = {"max_steps": 4} if sampler is bo.hmc else {"max_tree_depth": 2}
    first, again, other = (
        sampler(model, DATA.x_train, DATA.y_train, likelihood, chains=2, warmup=5, draws=4, seed=seed, **short)
        for seed in (1, 1, 2)
    )
    assert torch.equal(first.weights, again.weights)
    assert not torch.equal(first.weights, other.weights)
    assert torch.equal(state, torch.get_rng_state())
    assert first.predict(DATA.x_test).std.isfinite().all()


def test_parallel_chains_give_the_sequential_draws():
    problem = (bo.MLP("cosine", width=5), DATA.x_train, DATA.y_train, bo.Gaussian(0.3))
    serial, parallel = (bo.nuts(*problem, chains=2, warmup=10, draws=10, workers=workers) for workers in (1, 2))
    assert torch.equal(serial.weights, parallel.weights)


def test_short_run_warns_and_doubling_mends_it():
    problem = (bo.MLP("relu", width=4), DATA.x_train, DATA.y_train, bo.Gaussian(0.3))
    with pytest.warns(bo.ConvergenceWarning, match="ESS"):
        bo.hmc(*problem, warmup=30, draws=201, max_steps=1, step_size=0.2)
    assert bo.hmc(*problem, warmup=30, draws=201, max_steps=1, step_size=0.2, max_doublings=6).diagnostics.converged


def test_diagnostics_on_chains_with_known_behaviour():
    noise = normal(seeded(0), 4, 4000, 1)
    chain = noise.clone()
    for step in range(1, 4000):
        chain[:, step] = 0.8 * chain[:, step - 1] + math.sqrt(1 - 0.8**2) * noise[:, step]
    assert r_hat_and_ess(chain.exp()) == (pytest.approx(1, abs=0.01), pytest.approx(16_000 * 0.2 / 1.8, rel=0.2))
    first_chain = torch.tensor([1.0, 0, 0, 0])[:, None, None]
    for broken in (noise + 2 * first_chain, noise * (1 + 4 * first_chain), noise + torch.linspace(0, 3, 4000)[:, None]):
        assert r_hat_and_ess(broken)[0] > 1.1


def test_impossible_problems_are_refused():
    with pytest.raises(bo.InputError, match="without a prior"):
        bo.nuts(ConvNet(), X, Y, bo.Gaussian())
    with pytest.raises(bo.InputError, match="labels"):
        bo.hmc(bo.MLP(), X, [0, 1, 2], bo.Bernoulli())


ACTIVATIONS = {"relu": torch.relu, "erf": torch.erf, "cosine": torch.cos, "tanh": torch.tanh, "sigmoid": torch.sigmoid}
ACTIVATIONS |= {"gelu": torch.nn.functional.gelu, "silu": torch.nn.functional.silu}


@pytest.mark.parametrize("likelihood", [bo.Gaussian(0.3), bo.Bernoulli()])
@pytest.mark.parametrize("integrate_output", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        *(bo.MLP(activation, 2, 9, 1.5, 0.5) for pair in ACTIVATIONS.items() for activation in pair),
        bo.MLP("tanh", 3, 4, 0.7, 0, prior="standard"),
        bo.RBFNetwork(width=9, unit_variance=2, centre_variance=4),
    ],
)
def test_written_gradients_and_a_users_general_path_are_autograds(model, integrate_output, likelihood):
    density = Density.of(model, DATA.x_train, DATA.y_train, likelihood, integrate_output)
    positions = normal(seeded(0), 3, density.size).requires_grad_()
    (expected,) = torch.autograd.grad(density.log_likelihood(positions).sum(), positions)
    torch.testing.assert_close(density.gradient(positions.detach()), expected)
    for precision in PRECISIONS:
        assert (density.gradient(positions.detach(), precision) - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize(("noise", "solve"), [(0.3, torch.float32), (1e-7, torch.float64)])
def test_float32_is_used_only_where_it_gives_the_force(noise, solve):
    density = Density.of(bo.MLP("erf"), DATA.x_test[:20], DATA.y_test[:20], bo.Gaussian(noise), True)
    chains = Chains(density, normal(seeded(0), 4, density.size), seeded(0), 0.1, 4)
    chains.choose_precision()
    assert chains.precision.solve == solve


def test_a_wrong_force_leaves_the_posterior_exact(monkeypatch):
    design, new = (torch.cat([x, torch.ones_like(x)], 1) for x in (X, NEW))
    gradient = Density.gradient
    covariance = torch.linalg.inv(design.T @ design / 0.5 + torch.eye(2))
    monkeypatch.setattr(Density, "gradient", lambda *arguments: 0.8 * gradient(*arguments) + 0.3)
    posterior = bo.hmc(Line(), X, Y, bo.Gaussian(0.5), integrate_output=False, chains=16)
    assert_moments(posterior, new @ covariance @ design.T @ Y / 0.5, (new @ covariance @ new.T).diagonal())


@pytest.mark.parametrize("prior", ["width_aware", "standard"])
def test_sampling_in_the_span_of_the_inputs_keeps_the_posterior(monkeypatch, prior):
    x = normal(seeded(0), 6, 12)
    model = bo.MLP("tanh", width=4, prior=prior)
    problem = (model, x[:3], Y, bo.Gaussian(0.3))
    reduced = Density.of(*problem, True, in_span=True)
    in_span = bo.hmc(*problem, chains=16)
    assert reduced.size == 5 * 4
    torch.testing.assert_close(function_values(model, in_span.weights, x[:3]), in_span.function_draws(x[:3]))
    monkeypatch.setattr(bo.MLP, "input_scale", Network.input_scale)
    whole = bo.hmc(*problem, chains=16, seed=1)
    assert (whole.span, whole.weights.shape) == (None, in_span.weights.shape)
    assert largest_z(in_span, whole, x) < 4
    # Two inputs off the span differ by as much as under the whole network, though each alone would not tell.
    steps = [float(posterior.sample(x[3:5], 4000).diff().var()) for posterior in (in_span, whole)]
    assert steps[0] == pytest.approx(steps[1], rel=0.12)


def test_divergences_and_the_given_limits_decide_convergence():
    assert [judge_chains(1.0, 900, 0.8, count, Limits()).converged for count in (0, 1)] == [True, False]
    assert judge_chains(1.2, 50, 0.8, 3, Limits(1.3, 40, 3)).converged
    problem = (Line(), X, Y, bo.Gaussian(1e-4))
    too_long_steps = {"step_size": 0.01, "max_steps": 16, "warmup": 20, "draws": 20}
    lax = {"max_r_hat": 1e9, "min_ess": 0, "integrate_output": False}
    with pytest.warns(bo.ConvergenceWarning, match=r"[1-9]\d* divergences \(limit 0\)"):
        bo.hmc(*problem, **too_long_steps, **lax)
    assert bo.hmc(*problem, max_divergences=80, **too_long_steps, **lax).diagnostics.converged


def test_long_work_is_announced_and_short_work_is_not(caplog, monkeypatch):
    method = as_method(bo.nuts)
    monkeypatch.setattr(type(method), "fit", lambda *arguments: None)
    with caplog.at_level("INFO", "pipeline"):
        method.announced_fit(bo.MLP(), torch.zeros(2, 2))
        assert caplog.text == ""
        method.announced_fit(bo.MLP(), torch.zeros(1000, 784))
    assert re.search(r"NUTS\) should take about \d+ h", caplog.text)


@pytest.mark.parametrize(("prior", "noise", "is_rough"), [("width_aware", 0.02, True), ("standard", 1e-6, False)])
def test_a_map_is_in_float32_only_where_that_keeps_its_digits(prior, noise, is_rough):
    model = bo.MLP("relu", 2, prior=prior)
    posterior = bo.hmc(model, DATA.x_train, DATA.y_train, bo.Gaussian(noise), chains=1, warmup=0, draws=8, max_steps=1)
    points = torch.cat([DATA.x_train, DATA.x_test, DATA.ood["far"]])
    sketch = posterior.sketch(points, None)
    exact = posterior.predict(points)
    assert torch.equal(sketch.std, exact.std) != is_rough
    torch.testing.assert_close(sketch.std, exact.std, rtol=2e-3, atol=0)


@pytest.mark.parametrize(("weight_variance", "is_smooth"), [(1, True), (200, False)])
def test_a_map_is_interpolated_only_where_it_is_smooth(weight_variance, is_smooth, monkeypatch):
    model = bo.MLP("cosine", width=30, weight_variance=weight_variance)
    posterior = bo.hmc(model, DATA.x_train, DATA.y_train, bo.Gaussian(0.02), chains=1, warmup=0, draws=8, max_steps=1)
    points = grid_points(DATA.bounds, 2, 101)
    counts = []
    features = bo.MLP.features
    exact = posterior.predict(points)

    def counting_features(model, hidden, x):
        counts.append(len(x))
        return features(model, hidden, x)

    monkeypatch.setattr(bo.MLP, "features", counting_features)
    sketch = posterior.sketch(points, None)
    assert (sum(counts) < 0.4 * len(points)) == is_smooth
    assert ((sketch.mean - exact.mean).abs() + (sketch.std - exact.std).abs() < 0.02 * exact.std).all()
