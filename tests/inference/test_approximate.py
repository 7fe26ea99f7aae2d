"""Hyperparameter fitting and inducing points."""

import numpy as np
import pytest
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import pipeline as bo
from pipeline.inference.gp.hyperparameters import maximise_evidence
from pipeline.inference.gp.inducing import inducing_gp
from pipeline.models.kernel_models import as_kernel

random = np.random.default_rng(0)
X = random.uniform(-3, 3, (300, 2))
NEW = random.uniform(-5, 5, (50, 2))
Y = 3 * np.sin(X[:, :1]) * np.cos(X[:, 1:]) + 0.3 * random.normal(size=(300, 1))


def test_the_evidence_peaks_where_scikit_learn_finds_it():
    peer = GaussianProcessRegressor(ConstantKernel() * (RBF() + WhiteKernel())).fit(X, Y).kernel_.k2
    kernel, noise = maximise_evidence(bo.rbf_kernel(), torch.tensor(X), torch.tensor(Y))
    assert kernel.lengthscale.item() == pytest.approx(peer.k1.length_scale, rel=0.01)
    assert noise == pytest.approx(peer.k2.noise_level, rel=0.03)


def test_inducing_posterior_is_titsias_formula():
    fit = inducing_gp(as_kernel(bo.rbf_kernel()), torch.tensor(X), torch.tensor(Y), 0.1, 25, seed=0)
    k = RBF()
    z = fit.points.numpy()
    inner = np.linalg.inv(k(z) + k(z, X) @ k(X, z) / 0.1)
    cross = k(NEW, z)
    variance = 1 + np.einsum("ij,jk,ik->i", cross, inner - np.linalg.inv(k(z)), cross)
    assert len(z) == 25
    np.testing.assert_allclose(fit.predict(NEW).mean, cross @ inner @ k(z, X) @ Y / 0.1, atol=1e-8)
    np.testing.assert_allclose(fit.predict(NEW).variance, variance, atol=1e-8)


def test_with_every_row_as_a_point_it_is_the_exact_posterior():
    kernel = as_kernel(bo.MLP("relu"))
    fit = inducing_gp(kernel, torch.tensor(X[:15]), torch.tensor(Y[:15]), 0.1, 15, seed=0)
    exact = bo.exact_gp(kernel, X[:15], Y[:15], bo.Gaussian(0.1)).predict(NEW)
    assert len(fit.points) == 15
    np.testing.assert_allclose(fit.predict(NEW).mean[:, 0], exact.mean, atol=1e-7)
    np.testing.assert_allclose(fit.predict(NEW).variance, exact.variance, atol=1e-7)
