"""The ensembles, SWAG and SGHMC, each against a known answer."""

import math

import pytest
import torch
from scipy.linalg import solve_continuous_lyapunov

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.inference.approximate.descent import descend, rate_at
from pipeline.inference.approximate.repulsive import repulsion
from pipeline.inference.approximate.weight_averaging import MOMENTUM
from pipeline.models.linear import LinearModel

X = normal(seeded(0), 12, 3)
NEW = 2 * normal(seeded(1), 5, 3)
Y = X[:, 0] + 0.7 * normal(seeded(2), 12)
NOISE = bo.Gaussian(0.5)
PRECISION = torch.eye(3) + X.T @ X / 0.5
MEAN = torch.linalg.solve(PRECISION, X.T @ Y / 0.5)


def assert_near(approximate, truth, share):
    torch.testing.assert_close(approximate.mean / truth.std, truth.mean / truth.std, atol=share, rtol=0)
    torch.testing.assert_close(approximate.std, truth.std, rtol=share, atol=0)


@pytest.mark.parametrize("points", [2, 12])
def test_an_anchored_ensemble_is_the_exact_posterior_of_a_linear_model(points):
    data = X[:points], Y[:points], NOISE
    ensemble = bo.deep_ensemble(LinearModel(2), *data, members=4000, prior="anchored", steps=300)
    assert_near(ensemble.predict(NEW), bo.exact_gp(bo.linear_kernel(), *data).predict(NEW), 0.05)


def test_a_plain_ensemble_finds_least_squares():
    ensemble = bo.deep_ensemble(LinearModel(2), X, Y, NOISE, prior="none", steps=300)
    solution = torch.linalg.lstsq(X, Y[:, None]).solution.T
    torch.testing.assert_close(ensemble.weights[0], solution.expand(10, 3), atol=1e-4, rtol=0)


def test_the_repulsion_is_the_slope_of_the_members_log_density():
    values = normal(seeded(0), 7, 3)
    bandwidth = torch.cdist(values, values).square().median() / math.log(7)
    moved = values.clone().requires_grad_()
    density = (-(moved[:, None] - values).square().sum(-1) / bandwidth).logsumexp(1)
    torch.testing.assert_close(repulsion(values), -torch.autograd.grad(density.sum(), moved)[0])


def test_repelled_members_fit_the_data_and_keep_apart_beside_them():
    x = torch.tensor([[-1.0], [-0.9], [0.9], [1.0]])
    model = bo.MLP("tanh", width=20)
    data = (x, x[:, 0], bo.Gaussian(0.01))
    beside = [[-2.0], [2.0]]
    repelled, modes = (fit(model, *data, steps=500) for fit in (bo.repulsive_ensemble, bo.deep_ensemble))
    torch.testing.assert_close(repelled.predict(x).mean, x[:, 0].double(), atol=0.1, rtol=0)
    truth = bo.exact_gp(model, *data).predict(beside).std
    assert (modes.predict(beside).std < truth / 2).all()
    torch.testing.assert_close(repelled.predict(beside).std.log(), truth.log(), atol=math.log(2), rtol=0)


def test_swag_has_the_stationary_variance_of_its_descent():
    """With a small rate η it solves HΣ + ΣH = ηV/(1 − momentum), where V is the covariance of a batch's gradient."""
    fit = bo.swag(LinearModel(2), X, Y, NOISE, step_share=0.01, batch_size=4, rank=100, draws=5000, steps=3000)
    slopes = X * ((Y - X @ MEAN) / 0.5)[:, None]
    noise = 12**2 / 4 * (1 - 4 / 12) * slopes.T.cov()
    rate = 0.01 / torch.linalg.eigvalsh(PRECISION)[-1] / (1 - MOMENTUM)
    std = torch.from_numpy(solve_continuous_lyapunov(PRECISION.numpy(), (rate * noise).numpy())).diagonal().sqrt()
    torch.testing.assert_close(fit.weights[0].std(0), std, rtol=0.25, atol=0)
    torch.testing.assert_close(fit.weights[0].mean(0) / std, MEAN / std, atol=0.5, rtol=0)


def test_sghmc_matches_hmc_on_a_small_network_from_a_poor_start():
    """A rate of nearly zero leaves the chains' start at the prior, so that they must find the posterior themselves."""
    data = bo.MLP("tanh", width=3), X, Y, NOISE
    options = {"step_share": 0.05, "batch_size": 6, "chains": 32, "draws": 100, "learning_rate": 1e-9}
    approximate = bo.sghmc(*data, steps=5000, **options)
    truth = bo.hmc(*data, chains=16, warmup=60)
    assert approximate.diagnostics.converged
    assert_near(approximate.predict(NEW), truth.predict(NEW), 0.12)


def test_chains_that_have_not_mixed_and_steps_that_diverge_say_so():
    assert "R-hat" in bo.sghmc(bo.MLP(), X, Y, bo.Gaussian(0.01), steps=60).diagnostics.warning
    for fit in (bo.sghmc, bo.swag):
        with pytest.raises(bo.InputError, match="lower step_share"):
            fit(LinearModel(2), X, Y, NOISE, step_share=1e4, batch_size=4, steps=120)
    with pytest.raises(bo.InputError, match="below the 12 training points"):
        bo.swag(bo.MLP(), X, Y, NOISE)


def test_the_descent_takes_the_steps_of_torchs_adam():
    ours, theirs = (torch.linspace(-2, 3, 5, dtype=torch.float64) for _ in range(2))
    descend(ours, lambda weights: (0.0, weights**3 - 1), 30, 0.1)
    peer = torch.optim.Adam([theirs])
    for step in range(30):
        peer.param_groups[0]["lr"] = rate_at(step, 30, 0.1)
        theirs.grad = theirs**3 - 1
        peer.step()
    torch.testing.assert_close(ours, theirs)
