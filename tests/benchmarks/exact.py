"""Exact inference against scikit-learn and GPyTorch, and the tanh kernel against Monte Carlo."""

import os
from unittest import mock

import gpytorch
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import pipeline as bo
from pipeline.core.tensors import seeded, uniform
from pipeline.kernels.standard import gram
from pipeline.models.activations import as_activation
from tests.benchmarks.measure import Finding, best_seconds, in_new_process

LENGTHSCALE = 10.0
NOISE = 0.01


def problem(test_points):
    generator = seeded(0)
    return uniform(generator, 1000, 784), uniform(generator, 1000), uniform(generator, test_points, 784)


def with_exact_gp(x, y, x_new):
    return bo.exact_gp(bo.rbf_kernel(LENGTHSCALE), x, y, bo.Gaussian(NOISE)).predict(x_new).variance


def with_scikit_learn(x, y, x_new):
    peer = GaussianProcessRegressor(RBF(LENGTHSCALE), alpha=NOISE, optimizer=None).fit(x.numpy(), y.numpy())
    return torch.from_numpy(peer.predict(x_new.numpy(), return_std=True)[1] ** 2)


class PeerGP(gpytorch.models.ExactGP):
    def __init__(self, x, y):
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood().double())
        self.likelihood.noise = torch.tensor(NOISE, dtype=torch.float64)
        self.kernel = bo.rbf_kernel(LENGTHSCALE)

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))


def with_gpytorch(x, y, x_new):
    with torch.no_grad(), gpytorch.settings.max_cholesky_size(10**6):
        return PeerGP(x, y).eval()(x_new).variance


def prepare_prediction(test_points):
    x, y, x_new = problem(test_points)
    posterior = bo.exact_gp(bo.rbf_kernel(LENGTHSCALE), x, y, bo.Gaussian(NOISE))
    return lambda: posterior.predict(x_new)


def findings():
    x, y, x_new = problem(20_000)
    for peer in (with_scikit_learn, with_gpytorch):
        torch.testing.assert_close(with_exact_gp(x, y, x_new[:500]), peer(x, y, x_new[:500]))
    ours, scikit_learn, peer_gp = best_seconds(
        lambda: with_exact_gp(x, y, x_new), lambda: with_scikit_learn(x, y, x_new), lambda: with_gpytorch(x, y, x_new)
    )
    for name, theirs, target in (("scikit-learn", scikit_learn, 3), ("GPyTorch", peer_gp, 2)):
        detail = f"{ours:.2f} s and {theirs:.2f} s"
        yield Finding(f"exact GP, speed over {name}", detail, theirs / ours, at_least=target)

    # glibc keeps freed blocks, which adds tens of MB at random. With this setting it hands them back.
    with mock.patch.dict(os.environ, MALLOC_MMAP_THRESHOLD_="131072"):
        few, many = (in_new_process(prepare_prediction, count).added_mb for count in (20_000, 200_000))
    detail = f"{many:.0f} MB and {few:.0f} MB, with the results"
    yield Finding("exact GP, working memory at 200,000 over 20,000 points", detail, many / few, at_most=1.5)

    x = 3 * uniform(seeded(0), 50, 2)
    closed_form = bo.MLP("tanh").kernel()
    monte_carlo = bo.MLP(as_activation("tanh").by_monte_carlo(100_000)).kernel()
    with torch.no_grad():
        ours, theirs = best_seconds(lambda: gram(closed_form, x, x), lambda: gram(monte_carlo, x, x))
    detail = f"{ours * 1e3:.1f} ms and {theirs:.2f} s"
    yield Finding("tanh kernel, speed over Monte Carlo", detail, theirs / ours, at_least=100)
