import numpy as np
import pytest
import torch
from gpytorch.kernels import ScaleKernel
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.datasets.synthetic import periodic
from pipeline.inference.linalg import cholesky
from pipeline.kernels.standard import gram


def problem(count, dimension=3):
    random = np.random.default_rng(count)
    x = random.normal(size=(count, dimension))
    return x, np.sin(x.sum(1)) + 0.1 * random.normal(size=count), 2 * random.normal(size=(1500, dimension))


@pytest.mark.parametrize("count", [40, 799, 1000])
@pytest.mark.parametrize(
    ("ours", "theirs", "dimension"),
    [
        (bo.rbf_kernel(1.3), kernels.RBF(1.3), 3),
        (bo.periodic_kernel(0.7, 2.5), kernels.ExpSineSquared(0.7, 2.5), 1),
        (bo.linear_kernel(2.0), 2.0 * kernels.DotProduct(0), 3),
    ],
)
def test_posterior_matches_scikit_learn(count, ours, theirs, dimension):
    x, y, x_new = problem(count, dimension)
    peer = GaussianProcessRegressor(theirs, alpha=0.02, optimizer=None).fit(x, y)
    mean, std = peer.predict(x_new, return_std=True)
    posterior = bo.exact_gp(ours, x, y, bo.Gaussian(0.02))
    np.testing.assert_allclose(posterior.predict(x_new).mean, mean, atol=1e-8, rtol=0)
    np.testing.assert_allclose(posterior.predict(x_new).std, std, atol=1e-8, rtol=0)
    assert posterior.log_evidence == pytest.approx(peer.log_marginal_likelihood_value_, rel=1e-9)


@pytest.mark.parametrize(
    "model", [bo.MLP("cosine"), bo.RBFNetwork(), bo.MLP("relu", 2), ScaleKernel(bo.rbf_kernel(2.0))]
)
def test_every_prediction_path_matches_the_textbook_formula(model):
    x, y, x_new = map(torch.from_numpy, problem(30))
    posterior = bo.exact_gp(model, x, y, bo.Gaussian(0.1))
    cross = gram(posterior.kernel, x_new, x)
    weights = cross @ torch.linalg.inv(gram(posterior.kernel, x, x) + 0.1 * torch.eye(30, dtype=torch.float64))
    variance = posterior.kernel(x_new, diag=True) - (weights * cross).sum(1)
    predictive = posterior.predict(x_new)
    torch.testing.assert_close(predictive.mean, weights @ y)
    torch.testing.assert_close(predictive.variance, variance)
    assert (variance[predictive.score.argsort()].diff() > -1e-12).all()


@pytest.mark.parametrize(("model", "farthest"), [(bo.rbf_kernel(1.0), 1e4), (bo.MLP("cosine"), 30)])
def test_scores_keep_their_order_where_variances_tie(model, farthest):
    posterior = bo.exact_gp(model, [0.0, 0.5], [1.0, -1.0], bo.Gaussian())
    predictive = posterior.predict(torch.linspace(12, farthest, 50))
    assert len(predictive.variance.unique()) < 5
    assert (predictive.score.diff() > 0).all()


def test_joint_samples_have_the_posterior_covariance():
    x, y, x_new = problem(20)
    x_new = x_new[[0, 1, 2, 2]] / 4
    mean, covariance = (
        GaussianProcessRegressor(kernels.RBF(), alpha=0.02, optimizer=None).fit(x, y).predict(x_new, return_cov=True)
    )
    draws = bo.exact_gp(bo.rbf_kernel(), x, y, bo.Gaussian(0.02)).sample(x_new, 100_000)
    np.testing.assert_allclose(draws.mean(0), mean, atol=0.01)
    np.testing.assert_allclose(draws.T.cov(), covariance, atol=0.01)


def test_kl_matches_the_divergence_of_two_normals():
    x, y, _ = map(torch.from_numpy, problem(8))
    posterior = bo.exact_gp(bo.rbf_kernel(), x, y, bo.Gaussian(0.25))
    prior = gram(posterior.kernel, x, x)
    gain = prior @ torch.linalg.inv(prior + 0.25 * torch.eye(8))
    gaussian = torch.distributions.MultivariateNormal
    expected = torch.distributions.kl_divergence(gaussian(gain @ y, prior - gain @ prior), gaussian(0 * y, prior))
    assert posterior.kl_from_prior == pytest.approx(float(expected))


@pytest.mark.parametrize(
    ("kernel", "evidence"), [(bo.rbf_kernel(), -26.778798), (bo.periodic_kernel(1, 6.28), -23.234703)]
)
def test_evidence_of_the_authors_example(kernel, evidence):
    data = periodic(seed=42)
    assert bo.exact_gp(kernel, data.x_train, data.y_train, bo.Gaussian(0.3)).log_evidence == pytest.approx(
        evidence, abs=1e-6
    )


def test_jitter_is_reported_and_bounded(caplog):
    posterior = bo.exact_gp(bo.rbf_kernel(), np.zeros(50), np.ones(50), bo.Gaussian(1e-30))
    assert 0 < posterior.jitter <= 1e-6
    assert "jitter" in caplog.text
    with pytest.raises(bo.InputError, match="not positive definite"):
        cholesky(torch.tensor([[1.0, 1.1], [1.1, 1.0]], dtype=torch.float64))


def test_posterior_is_independent_of_the_callers_objects():
    x = normal(seeded(0), 10, 2)
    kernel = bo.rbf_kernel()
    posterior = bo.exact_gp(kernel, x, x[:, 0], bo.Gaussian())
    before = posterior.predict([[0.0, 1.0]]).mean
    x += 1
    kernel.lengthscale = 9.0
    assert posterior.predict([[0.0, 1.0]]).mean == before
    assert posterior.predict(np.zeros((0, 2))).std.shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bo.Gaussian(-1.0), "variance must be a positive"),
        (lambda: bo.MLP("swoosh"), "unknown activation"),
        (lambda: bo.MLP(depth=0), "depth"),
        (lambda: bo.rbf_kernel(float("nan")), "lengthscale"),
        (lambda: bo.MLP(prior="standard").kernel(), "no infinite-width limit"),
        (lambda: bo.exact_gp(bo.MLP(), [1, np.nan], [1, 2], bo.Gaussian()), "x holds NaN .* index 1"),
        (lambda: bo.exact_gp(bo.MLP(), [1, 2], [1, 2, 3], bo.Gaussian()), "x has 2 points"),
        (lambda: bo.exact_gp(bo.MLP(), [], [], bo.Gaussian()), "empty"),
        (lambda: bo.exact_gp(bo.MLP(), [1], [1], bo.Bernoulli()), "Gaussian likelihood"),
        (lambda: bo.exact_gp(bo.MLP(), [1], [1], bo.Gaussian()).predict([[1, 2]]), "2 features"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bo.InputError, match=message):
        call()
