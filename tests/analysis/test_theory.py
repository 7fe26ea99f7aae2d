"""The measures behind the claims on the density and on RGPR's theory, each against something independent."""

import math
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from scipy.linalg import block_diag
from scipy.stats import norm
from sklearn.neighbors import KernelDensity
from torch import nn

import pipeline as bo
from pipeline.analysis.density_estimate import certainty_log_density, kernel_log_density, total_variation
from pipeline.analysis.laplace_theory import exact_residual_variance, logit_bound
from pipeline.core.tensors import normal, seeded
from pipeline.inference.trained.damped_laplace import DampedLaplace
from pipeline.inference.trained.laplace import spectrum
from pipeline.inference.trained.layer_kernels import INPUT
from pipeline.plots.fields import grid_points

X = normal(seeded(0), 30, 2)


def network(outputs):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(2, 6), nn.ReLU(), nn.Linear(6, outputs)).double().requires_grad_(False)


def test_the_gps_certainty_is_normalised_as_by_quadrature():
    points = grid_points((-8, 8), 2, 161)
    certainty = 1 - bo.exact_gp(bo.rbf_kernel(0.7), X, X[:, 0], bo.Gaussian(0.02)).predict(points).variance
    expected = certainty / (certainty.sum() * 0.1**2)
    torch.testing.assert_close(certainty_log_density(X, points, 0.7, 0.02).exp(), expected, atol=1e-8, rtol=1e-6)


def test_the_kernel_density_is_scikit_learns():
    expected = KernelDensity(bandwidth=0.4).fit(X[:20]).score_samples(X[20:])
    np.testing.assert_allclose(kernel_log_density(X[:20], X[20:], 0.4), expected)


def test_the_total_variation_of_two_normals_has_its_closed_form():
    x = norm.ppf((np.arange(4000) + 0.5) / 4000)
    found = total_variation(torch.tensor(norm.logpdf(x, 1)), torch.tensor(norm.logpdf(x)))
    assert found == pytest.approx(2 * norm.cdf(0.5) - 1, abs=1e-4)


def test_the_binary_bound_is_that_of_the_dense_covariance():
    classifier = network(1)
    features = nn.functional.pad(classifier[:2](X), (0, 1), value=1.0)
    p = classifier(X).sigmoid()
    covariance = torch.linalg.inv((p * (1 - p)).mean() * features.T @ features + 3 * torch.eye(7))
    weights = torch.cat([classifier[2].weight[0], classifier[2].bias])
    expected = weights.norm() / (math.pi / 8 * torch.linalg.eigvalsh(covariance).min()).sqrt()
    assert logit_bound(bo.last_layer_laplace(classifier, X, prior_precision=3)) == pytest.approx(float(expected))


def test_the_exact_residual_variance_is_that_of_regression_on_many_relu_features():
    regressor = network(1)
    new = 2 * normal(seeded(1), 5, 2)
    laplace = bo.last_layer_laplace(regressor, X, prior_precision=2, likelihood=bo.Gaussian(0.3))
    mean, factor = bo.rgpr(laplace, X, layers="input").statistics[INPUT]
    spacing = 0.02
    knots = torch.arange(spacing / 2, 8, spacing).double()

    def features(x):
        z = ((x - mean) * factor)[:, :, None]
        ramps = torch.cat([z - knots, -z - knots], 2).relu().flatten(1)
        last = nn.functional.pad(regressor[:2](x), (0, 1), value=1.0)
        return torch.cat([last / math.sqrt(2), ramps * math.sqrt(0.5 * spacing / 2)], 1)

    precision = features(X).T @ features(X) / 0.3 + torch.eye(features(X).shape[1])
    expected = (features(new) * torch.linalg.solve(precision, features(new).T).T).sum(1)
    torch.testing.assert_close(
        exact_residual_variance(laplace, X, new, (mean, factor), 0.5), expected, rtol=2e-3, atol=0
    )


def test_the_damped_laplace_approximation_has_the_authors_dense_covariance():
    classifier = network(3)
    features = classifier[:2](X)
    p = classifier(X).softmax(1)
    a = (features.T @ features / 30).numpy()
    g = ((p.sum(0).diag() - p.T @ p) / 30).numpy()
    of_weights = np.kron(*(np.linalg.inv(30**0.5 * factor + 2 * np.eye(len(factor))) for factor in (g, a)))
    covariance = block_diag(of_weights, np.linalg.inv(30 * g + 4 * np.eye(3)))
    jacobian = np.hstack([np.kron(np.eye(3), features[:1]), np.eye(3)])
    damped = replace(DampedLaplace.of(bo.last_layer_laplace(classifier, X), 30), prior_precision=4.0)
    latent = damped.latent(damped.projections(features[:1]), classifier(X[:1]))
    np.testing.assert_allclose(latent.basis * latent.spread @ latent.basis.T, jacobian @ covariance @ jacobian.T)


def test_dead_units_stay_out_of_the_eigendecomposition(monkeypatch):
    features = normal(seeded(0), 50, 12)
    features[:, ::3] *= torch.tensor([1e-20, 1e-40, 1e-45, 0]).double()
    factor = features.T @ features
    eigh = mock.Mock(wraps=torch.linalg.eigh)
    monkeypatch.setattr(torch.linalg, "eigh", eigh)
    values, basis = spectrum(factor)
    assert len(eigh.call_args.args[0]) == 8
    torch.testing.assert_close(basis * values @ basis.T, factor)
    torch.testing.assert_close(basis.T @ basis, torch.eye(12).double())
