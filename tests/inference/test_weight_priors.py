"""Each prior, temperature and noise against quadrature, on a model that has one weight."""

import numpy as np
import pytest
import torch
from scipy import special, stats
from torch import distributions as dist
from torch import nn

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.inference.mcmc.convergence import ess
from pipeline.inference.mcmc.density import Density
from pipeline.models.modules.quantiles import QuantileMap

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.ConvergenceWarning")
X = np.array([0.5, -1.0, 0.8, 0.3])
Y = np.array([1.4, -1.7, 0.9, 1.1])
NOISE = 1.5
W = np.linspace(-12, 12, 4800)[:, None]
# Standard errors. Of the 80 comparisons here, a right sampler fails one with a chance of 0.5%.
LIMIT = 4
LOGISTIC = dist.TransformedDistribution(dist.Uniform(0.0, 1.0), [dist.SigmoidTransform().inv])
MIXTURE = dist.MixtureSameFamily(dist.Categorical(torch.ones(2)), dist.Normal(torch.zeros(2), torch.tensor([0.1, 2])))
# Each as we take it, and as SciPy has it. The names get the variance 0.5.
PRIORS = {
    "normal": ("normal", stats.norm(0, 0.5**0.5)),
    "laplace": ("laplace", stats.laplace(0, 0.5)),
    "student_t": ("student_t", stats.t(5, 0, 0.3**0.5)),
    "shifted": (dist.Normal(-1.0, 0.5), stats.norm(-1, 0.5)),
    "cauchy": (dist.Cauchy(0.0, 0.2), stats.cauchy(0, 0.2)),
    "gamma": (dist.Gamma(2.0, 4.0), stats.gamma(2, scale=0.25)),
    "uniform": (dist.Uniform(-1.0, 1.0), stats.uniform(-1, 2)),
    "logistic": (LOGISTIC, stats.logistic()),
}


def line(distribution="normal", **options):
    return bo.BayesianNetwork(nn.Linear(1, 1, bias=False), distribution, weight_variance=0.5, **options)


def log_likelihood(noise):
    return sum(stats.norm.logpdf(y, W * x, np.sqrt(noise)) for x, y in zip(X, Y, strict=True))


def assert_moments(draws, values, log_density):
    """The draws' mean and sd are those of the `values` under this density on a grid."""
    weights = special.softmax(log_density)
    mean = (weights * values).sum()
    for of_draws, expected in ((draws, mean), ((draws - mean) ** 2, (weights * (values - mean) ** 2).sum())):
        size = float(ess(of_draws[..., None]))
        assert size > 200
        assert abs(float(of_draws.mean()) - expected) < LIMIT * float(of_draws.std()) / size**0.5


def sampled(model, noise=NOISE, sampler=bo.hmc, **options):
    lengths = {"chains": 32, "warmup": 40, "draws": 100} if sampler is bo.hmc else {"chains": 2, "draws": 400}
    return sampler(model, X, Y, bo.Gaussian(noise), **lengths, **options)


def slopes(posterior):
    return posterior.parameters["weight"][..., 0, 0]


@pytest.mark.parametrize("temperature", [1, 0.3])
@pytest.mark.parametrize("name", PRIORS)
def test_the_posterior_under_each_distribution_and_temperature(name, temperature):
    given, prior = PRIORS[name]
    posterior = sampled(line(given), temperature=temperature)
    assert_moments(slopes(posterior), W, (prior.logpdf(W) + log_likelihood(NOISE)) / temperature)
    assert torch.allclose(posterior.function_draws([2.0])[..., 0], 2 * slopes(posterior))


@pytest.mark.parametrize("name", ["laplace", "student_t"])
def test_the_same_where_the_output_layer_is_not_integrated_out(name):
    posterior = sampled(line(name), temperature=0.3, integrate_output=False)
    assert_moments(slopes(posterior), W, (PRIORS[name][1].logpdf(W) + log_likelihood(NOISE)) / 0.3)


@pytest.mark.parametrize(
    ("name", "temperature", "sampler"),
    [("normal", 1, bo.hmc), ("normal", 0.3, bo.hmc), ("laplace", 1, bo.hmc), ("laplace", 0.3, bo.nuts)],
)
def test_a_learned_noise(name, temperature, sampler):
    log_noise = np.linspace(-9, 6, 300)
    log_density = PRIORS[name][1].logpdf(W) + stats.norm.logpdf(log_noise, np.log(0.1), 2)
    log_density = (log_density + log_likelihood(np.exp(log_noise))) / temperature
    posterior = sampled(line(name), "learned", sampler, temperature=temperature)
    assert_moments(slopes(posterior), W, log_density)
    assert_moments(posterior.parameters["noise_variance"].log(), log_noise, log_density)
    assert posterior.noise_variance == pytest.approx(float(posterior.parameters["noise_variance"].mean()))


@pytest.mark.parametrize("integrate_output", [True, False])
def test_a_hierarchical_scale(integrate_output):
    log_factor = np.linspace(-5, 5, 300)
    log_prior = stats.norm.logpdf(log_factor) + stats.norm.logpdf(W, 0, 0.5**0.5 * np.exp(log_factor))
    posterior = sampled(line(hierarchical=True), integrate_output=integrate_output, target_acceptance=0.95)
    assert_moments(slopes(posterior), W, log_prior + log_likelihood(NOISE))


def test_a_temperature_under_the_bernoulli_likelihood():
    labels = np.array([1, -1, -1, 1])
    posterior = bo.hmc(line("laplace"), 3 * X, labels, bo.Bernoulli(), chains=32, draws=100, temperature=0.3)
    fit = special.log_expit(W * 3 * X * labels).sum(1, keepdims=True)
    assert_moments(slopes(posterior), W, (PRIORS["laplace"][1].logpdf(W) + fit) / 0.3)


@pytest.mark.parametrize("method", [bo.gp_hmc, bo.mean_field])
def test_a_temperature_scales_a_gps_variance_and_keeps_its_mean(method):
    x = [[0.0], [5.0]]
    exact = bo.exact_gp(bo.rbf_kernel(), x[:1], [1.0], bo.Gaussian(0.5)).predict(x)
    options = {"draws": 2000} | ({"steps": 1500} if method is bo.mean_field else {})
    posterior = method(bo.rbf_kernel(), x[:1], [1.0], bo.Gaussian(0.5), temperature=0.2, **options)
    assert posterior.predict(x).mean.numpy() == pytest.approx(exact.mean, abs=0.04)
    assert posterior.predict(x).variance.numpy() == pytest.approx(0.2 * exact.variance, rel=0.15)
    assert posterior.sample(x, 2000).var(0).numpy() == pytest.approx(0.2 * exact.variance, rel=0.15)


@pytest.mark.parametrize("width", [2, 30])
@pytest.mark.parametrize("integrate_output", [True, False])
def test_the_gradient_with_a_temperature_and_a_learned_noise(width, integrate_output):
    density = Density.of(bo.MLP("erf", width=width), X, Y, bo.Gaussian("learned"), integrate_output, temperature=0.4)
    position, direction = normal(seeded(0), 2, 3, density.size)
    ahead, behind = (density.log_likelihood(position + step * direction) for step in (1e-6, -1e-6))
    value, gradient = density.value_and_gradient(position)
    assert torch.allclose(value, density.log_likelihood(position))
    assert torch.allclose((gradient * direction).sum(1), (ahead - behind) / 2e-6, rtol=1e-5)
    assert torch.allclose(density.gradient(position), gradient)


@pytest.mark.parametrize("method", [bo.exact_gp, bo.hmc, bo.mean_field, bo.sghmc])
def test_methods_that_learn_the_noise_find_it(method):
    x = normal(seeded(0), 200, 1)
    y = x[:, 0] + 0.7 * normal(seeded(1), 200)
    options = {bo.mean_field: {"steps": 600}, bo.sghmc: {"steps": 600, "batch_size": 100}, bo.hmc: {"warmup": 40}}
    model = bo.linear_kernel() if method is bo.exact_gp else line()
    posterior = method(model, x, y, bo.Gaussian("learned"), **options.get(method, {}))
    residual_variance = float((y - x[:, 0]).square().mean())
    assert posterior.noise_variance == pytest.approx(residual_variance, rel=0.1)
    assert posterior.diagnostics.measures["noise_variance"] == pytest.approx(posterior.noise_variance)


@pytest.mark.parametrize("method", [bo.deep_ensemble, bo.swag, bo.full_laplace, bo.monte_carlo_dropout])
def test_a_descent_to_a_mode_refuses_what_it_cannot_honour(method):
    with pytest.raises(bo.InputError, match="cannot honour a learned noise"):
        method(bo.MLP(), X, Y, bo.Gaussian("learned"))
    with pytest.raises(bo.InputError, match="cannot honour a hierarchical scale"):
        method(bo.MLP(hierarchical=True), X, Y, bo.Gaussian())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bo.repulsive_ensemble(bo.MLP(), X, Y, bo.Gaussian("learned")), "learned noise"),
        (lambda: bo.local_gp(bo.rbf_kernel(), X, Y, bo.Gaussian("learned")), "fixed noise"),
        (lambda: bo.exact_gp(bo.MLP(distribution="laplace"), X, Y, bo.Gaussian()), "normal weights"),
        (lambda: bo.hmc(bo.MLP(distribution="laplace"), X, Y, bo.Gaussian(), protocol="published"), "normal prior"),
        (lambda: bo.hmc(line(dist.Cauchy(0.0, 1.0)), X, Y, bo.Gaussian(), temperature=2), "no finite mass"),
        (lambda: bo.hmc(line(), X, Y, bo.Gaussian(), temperature=0), "temperature must be"),
        (lambda: bo.pac_bayes(sampled(line(), temperature=0.5)), "temperature 1"),
        (lambda: bo.Gaussian("learnt"), "variance must be"),
        (lambda: line("cauchy"), "unknown distribution"),
        (lambda: line(dist.Poisson(1.0)), "continuous"),
        (lambda: line(dist.Laplace(torch.zeros(3), 1.0)), "several numbers"),
        (lambda: line({"wieght": "laplace"}), "fits no trainable parameter; the module has 'weight'"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(bo.InputError, match=cause):
        call()


@pytest.mark.parametrize(
    ("ours", "scipys"),
    [
        (dist.StudentT(3.0, 1.0, 1e-3), stats.t(3, 1, 1e-3)),
        (dist.Beta(0.5, 0.5), stats.beta(0.5, 0.5)),
        (dist.Gamma(0.2, 1.0), stats.gamma(0.2)),
        (dist.LogNormal(0.0, 2.0), stats.lognorm(2)),
        (dist.HalfCauchy(1.0), stats.halfcauchy()),
        (dist.Gumbel(0.0, 1.0), stats.gumbel_r()),
        (dist.Weibull(1.0, 1.5), stats.weibull_min(1.5)),
        (dist.Pareto(1.0, 2.0), stats.pareto(2)),
        (MIXTURE, stats.Mixture([stats.Normal(sigma=0.1), stats.Normal(sigma=2)])),
    ],
    ids=lambda distribution: type(distribution).__name__,
)
def test_the_quantile_map_of_any_distribution(ours, scipys):
    z = torch.linspace(-4, 4, 81, dtype=torch.float64)
    assert special.ndtri(scipys.cdf(QuantileMap.of(ours)(z).numpy())) == pytest.approx(z.numpy(), abs=2e-3)
