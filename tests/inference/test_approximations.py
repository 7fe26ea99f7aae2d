"""GP classification, hyperparameters by evidence, and the four approximations, each against a known answer."""

from functools import partial

import numpy as np
import pytest
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.inference.approximate.descent import settled
from pipeline.inference.approximate.dropout import monte_carlo_dropout
from pipeline.inference.approximate.ensemble import deep_ensemble
from pipeline.inference.approximate.full_laplace import full_laplace, linearised
from pipeline.inference.approximate.mean_field import mean_field
from pipeline.inference.posterior import packed, unpacked
from pipeline.kernels.standard import gram
from pipeline.models.kernel_models import as_kernel, as_model
from pipeline.models.linear import LinearModel

X = normal(seeded(0), 12, 3)
NEW = 2 * normal(seeded(1), 5, 3)
Y = X[:, 0] + 0.3 * normal(seeded(2), 12)
NOISE = bo.Gaussian(0.5)
PRECISION = torch.eye(3) + X.T @ X / 0.5
MEAN = torch.linalg.solve(PRECISION, X.T @ Y / 0.5)


@pytest.mark.parametrize("sampler", [partial(bo.hmc, chains=16, draws=500), partial(bo.nuts, chains=2, draws=500)])
def test_gp_classification_matches_quadrature_on_two_points(sampler):
    model = bo.MLP("relu", weight_variance=4).kernel()
    x = X[:2]
    y = torch.tensor([1.0, -1.0]).double()
    kernel = as_kernel(model)
    points = torch.cat([x, NEW[:2] / 2])
    prior = gram(kernel, x, x)
    axis = torch.linspace(-30, 30, 601, dtype=torch.float64)
    f = torch.cartesian_prod(axis, axis)
    joint = torch.distributions.MultivariateNormal(0 * y, prior).log_prob(f).exp() * torch.sigmoid(y * f).prod(1)
    weights = joint / joint.sum()
    slopes = torch.linalg.solve(prior, gram(kernel, x, points))
    mean = weights @ f @ slopes
    rest = kernel(points, diag=True) - (slopes * gram(kernel, x, points)).sum(0)
    std = (weights @ (f @ slopes - mean).square() + rest).sqrt()

    posterior = unpacked(packed(sampler(model, x, y, bo.Bernoulli(), warmup=50), 3), as_model(model))
    predictive = posterior.predict(points)
    error = 4 / posterior.diagnostics.ess**0.5
    assert posterior.diagnostics.converged
    assert ((predictive.mean - mean).abs() < error * std).all()
    torch.testing.assert_close(predictive.std, std, rtol=error, atol=0)
    torch.testing.assert_close(posterior.sample(points, 1000).std(0), std, rtol=0.15, atol=0)
    bound = bo.pac_bayes(posterior)
    log_evidence = float((joint.sum() * 0.1**2).log())
    assert 0 < bound.errors["log_evidence"] < 0.15
    assert bound.log_evidence == pytest.approx(log_evidence, abs=4 * bound.errors["log_evidence"])


def test_the_evidence_finds_scikit_learns_hyperparameters():
    x = 3 * normal(seeded(0), 60, 1)
    y = 4 * x[:, 0].sin() + 0.5 * normal(seeded(1), 60)
    peer = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel()).fit(x.numpy(), y.numpy())
    fit = bo.exact_gp(bo.rbf_kernel(50), x, y, NOISE, hyperparameters="fit")
    fit = unpacked(packed(fit, 1), as_model(bo.rbf_kernel(50)))
    fitted = [fit.diagnostics.measures[name] for name in ("amplitude", "lengthscale", "noise_variance")]
    np.testing.assert_allclose(fitted, np.exp(peer.kernel_.theta), rtol=0.02)
    assert fit.log_evidence == pytest.approx(peer.log_marginal_likelihood_value_, abs=1e-3)
    assert "no guarantee" in fit.pac_bayes_terms(1, 0).warning


def test_the_relative_score_is_the_variance_over_the_priors():
    predictive = bo.exact_gp(bo.MLP(), X, Y, NOISE, relative=True).predict(NEW)
    torch.testing.assert_close(predictive.score, predictive.variance / as_kernel(bo.MLP())(NEW, diag=True))


@pytest.mark.parametrize("model", [LinearModel(2), bo.linear_kernel(), bo.rbf_kernel()])
def test_full_laplace_is_exact_on_a_linear_model(model):
    predictive = unpacked(packed(full_laplace(model, X, Y, NOISE, steps=60), 3), as_model(model)).predict(NEW)
    exact = bo.exact_gp(model, X, Y, NOISE).predict(NEW)
    torch.testing.assert_close(
        (predictive.mean, predictive.variance), (exact.mean, exact.variance), atol=1e-6, rtol=1e-6
    )


@pytest.mark.parametrize(
    "model", [bo.MLP("cosine", 2, 4), bo.MLP(torch.sin, 1, 4), bo.RBFNetwork(width=4, centre_variance=1)]
)
def test_full_laplace_has_the_gauss_newton_covariance_at_a_mode(model):
    fit = full_laplace(model, X, Y.sign(), bo.Bernoulli(), steps=120)
    train, new = (
        torch.autograd.functional.jacobian(partial(model.function, x=x), fit.mode[None])[0, :, 0] for x in (X, NEW)
    )
    torch.testing.assert_close(linearised(model, fit.mode, NEW)[1], new)
    p = torch.sigmoid(fit.predict(X).mean)
    torch.testing.assert_close(fit.mode, train.T @ ((Y > 0).double() - p), atol=1e-4, rtol=0)
    precision = torch.eye(len(fit.mode)) + train.T @ ((p * (1 - p))[:, None] * train)
    torch.testing.assert_close(fit.predict(NEW).variance, (new @ precision.inverse() @ new.T).diagonal())


def test_mean_field_has_the_mean_and_the_inverse_diagonal_of_a_normal_posterior():
    before = torch.get_rng_state()
    fit = mean_field(LinearModel(2), X, Y, NOISE, steps=600, draws=20_000)
    torch.testing.assert_close(fit.weights[0].mean(0), MEAN, atol=0.03, rtol=0)
    torch.testing.assert_close(fit.weights[0].std(0), PRECISION.diagonal().rsqrt(), rtol=0.1, atol=0)
    assert torch.equal(before, torch.get_rng_state())


def test_an_ensemble_finds_the_mode_and_dropout_its_own_optimum():
    fit = deep_ensemble(LinearModel(2), X, Y, NOISE, steps=300)
    torch.testing.assert_close(fit.weights[0], MEAN.expand(10, 3), atol=1e-4, rtol=0)
    kept = torch.tensor([0.7, 0.7, 1.0]).double()
    together = torch.outer(kept, kept) + (kept - kept**2).diag()
    fit = monte_carlo_dropout(LinearModel(2), X, Y, NOISE, rate=0.3, steps=900, draws=5000)
    expected = kept * torch.linalg.solve(together * PRECISION, kept * (X.T @ Y) / 0.5)
    torch.testing.assert_close(fit.weights[0].mean(0), expected, atol=0.04, rtol=0)


def test_dropout_removes_whole_units_of_every_hidden_layer():
    model = bo.MLP("tanh", 2, 3)
    weights = normal(seeded(0), 1, model.weight_count(3))
    senders = model.sending_units(3)
    # The first layer's second unit has the weights at 1, 4 and 7, and its bias at 10.
    changed = weights.index_fill(1, torch.tensor([1, 4, 7, 10]), 9.0)
    assert not torch.allclose(model.function(changed, X), model.function(weights, X))
    torch.testing.assert_close(model.function(changed * (senders != 1), X), model.function(weights * (senders != 1), X))
    assert senders.unique().tolist() == list(range(-1, 6))


def test_a_descent_that_still_gains_has_not_converged():
    assert not settled(torch.linspace(100, 0, 600).tolist()).converged
    assert settled((50 + normal(seeded(0), 600)).tolist()).converged
