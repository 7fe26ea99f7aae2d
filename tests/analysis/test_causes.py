"""The causes that the verdicts give, each on its own."""

import numpy as np
import pytest
import torch
from sklearn.gaussian_process.kernels import RBF, ExpSineSquared

import pipeline as bo
from pipeline.analysis.density_estimate import certainty_log_density, kernel_log_density, total_variation
from pipeline.core.tensors import normal, seeded
from pipeline.inference.latent import Latent
from pipeline.kernels.euclidean_periodic import euclidean_periodic_kernel
from pipeline.kernels.standard import gram
from pipeline.models.kernel_models import as_kernel


def test_two_points_give_a_negative_weight():
    x = np.array([[0.0], [1.0]])
    weights = np.linalg.solve(RBF()(x) + 0.02 * np.eye(2), RBF()(x, [[2.0]]))
    first = bo.exact_gp(bo.rbf_kernel(), x, [1.0, 0.0], bo.Gaussian(0.02)).predict([[2.0]]).mean
    assert float(first) == pytest.approx(weights[0, 0]) == pytest.approx(-0.34, abs=0.005)


def test_the_released_periodic_kernel_is_scikit_learns_and_gives_negative_variances():
    data = bo.gaussian_mixture()
    kernel = euclidean_periodic_kernel(0.5, 15)
    peer = ExpSineSquared(0.5, 15)
    x = data.x_train
    far = data.ood["far"]
    cross = peer(far, x)
    np.testing.assert_allclose(gram(as_kernel(kernel), far, x), cross, atol=1e-12)
    variance = 1 - (cross * np.linalg.solve(peer(x) + 0.02 * np.eye(len(x)), cross.T).T).sum(1)
    predictive = bo.exact_gp(kernel, x, data.y_train, bo.Gaussian(0.02)).predict(far)
    assert predictive.was_negative.any()
    np.testing.assert_array_equal(predictive.was_negative, variance < 0)


def test_relu_is_fairly_certain_in_the_rings_centre_and_more_so_on_the_rings():
    stds = []
    for data in map(bo.two_rings, range(40)):
        posterior = bo.exact_gp(bo.MLP("relu", 2), data.x_train, data.y_train, bo.Gaussian(0.02))
        stds.append([posterior.predict(x).std.mean() for x in (data.x_test, data.ood["centre"], data.ood["outside"])])
    assert np.mean(stds, 0) == pytest.approx([0.14, 0.20, 0.60], abs=0.01)


def test_a_wide_residual_changes_predictions_by_the_noise_of_few_draws_alone():
    mean = 3 * normal(seeded(0), 500, 10)
    latent = Latent(mean, torch.zeros_like(mean)).widened(torch.full((500,), 50.0))

    def share_changed(draws):
        return float((latent.monte_carlo(draws, 0).argmax(1) != mean.argmax(1)).double().mean())

    assert torch.equal(latent.probit_logits().argmax(1), mean.argmax(1))
    assert 3 * share_changed(10_000) < share_changed(100)


def test_common_architectures_are_less_certain_just_beyond_the_data_though_their_maps_look_dark():
    data = bo.gaussian_mixture(near=(3, 4))

    def stds(model):
        posterior = bo.exact_gp(model, data.x_train, data.y_train, bo.Gaussian(0.02))
        return [float(posterior.predict(x).std.mean()) for x in (data.x_test, data.ood["near"], data.ood["far"])]

    _, near_by_rbf, far_by_rbf = stds(bo.rbf_kernel())
    for activation in ("relu", "erf", "tanh", "sigmoid"):
        on_data, near, far = stds(bo.MLP(activation, 2))
        assert on_data < near < far * near_by_rbf / far_by_rbf


def test_the_erf_network_is_less_certain_in_the_rings_centre_than_on_the_rings():
    data = bo.two_rings()
    posterior = bo.exact_gp(bo.MLP("erf", 2), data.x_train, data.y_train, bo.Gaussian(0.02))
    assert posterior.predict(data.ood["centre"]).std.mean() > 1.2 * posterior.predict(data.x_test).std.mean()


def test_the_gps_certainty_approaches_the_density_under_a_large_noise_alone():
    x_train, x = normal(seeded(0), 1000, 2).split([600, 400])
    truth = kernel_log_density(torch.zeros(1, 2).double(), x, 1)

    def distance(noise):
        return min(total_variation(certainty_log_density(x_train, x, scale, noise), truth) for scale in (0.1, 0.2, 0.5))

    assert distance(1e4) < distance(0.02) / 2
