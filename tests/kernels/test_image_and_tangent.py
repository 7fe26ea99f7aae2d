import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern
from torch.nn.functional import avg_pool2d, conv2d

import pipeline as bo
from pipeline.core.tensors import normal, seeded, uniform
from pipeline.kernels.standard import gram, matern_kernel
from pipeline.models.combined import Product, Sum
from pipeline.models.image_priors import Convolutional, PooledConvolutional
from pipeline.models.kernel_models import as_kernel
from pipeline.models.ntk import NTK

X = normal(seeded(0), 5, 3)


def images(count, channels=1, side=6):
    return uniform(seeded(1), count, channels, side, side).square() * torch.linspace(0.5, 2, count).view(-1, 1, 1, 1)


@pytest.mark.parametrize(("size", "strides", "channels"), [(3, [2, 2, 1], 1), (5, [1, 2], 3), (1, [3], 2)])
def test_the_convolutional_kernel_is_that_of_sampled_wide_networks(size, strides, channels):
    x = images(4, channels, 7)
    generator = seeded(0)
    total = 0
    draws = 150
    for _ in range(draws):
        units = x
        for stride in strides:
            weights = normal(generator, 96, units.shape[1], size, size) * math.sqrt(1.5 / units.shape[1]) / size
            units = conv2d(units, weights, 0.2**0.5 * normal(generator, 96), stride, size // 2).relu()
        total += 0.2 + 1.5 * units.flatten(1) @ units.flatten(1).T / units[0].numel()
    model = Convolutional(len(strides), size, strides, channels=channels, weight_variance=1.5, bias_variance=0.2)
    matrix = gram(as_kernel(model), x.flatten(1), x.flatten(1))
    torch.testing.assert_close(matrix, total / draws, rtol=0.03, atol=0)
    torch.testing.assert_close(as_kernel(model)(x.flatten(1), diag=True), matrix.diagonal())


def test_blocks_and_gradients_of_the_convolutional_kernel():
    x = images(150, side=8).flatten(1)
    kernel = Convolutional(stride=1).kernel()
    with torch.no_grad():
        torch.testing.assert_close(gram(kernel, x[:60], x)[50:, 140:], gram(kernel, x[50:60], x[140:]))
    assert torch.autograd.gradcheck(lambda rows: gram(kernel, rows, x[2:4]), x[:2].clone().requires_grad_())
    with pytest.raises(bo.InputError, match="square images"):
        gram(kernel, X, X)


def test_pooled_features_are_averages_and_mind_a_shift_less():
    x = images(3, side=8)
    model = PooledConvolutional(filters=(5,), filter_sizes=(3,), strides=(1,), cells=2)
    kernel = as_kernel(model)
    features = avg_pool2d(conv2d(x, kernel.filters_0, padding=1).relu(), 4).flatten(1)
    torch.testing.assert_close(gram(kernel, x.flatten(1), x.flatten(1)), 0.01 + 100 * features @ features.T / 20)
    other = as_kernel(replace(model, seed=1))
    assert not torch.allclose(other.features(x.flatten(1)), features)
    dots = torch.eye(256, dtype=torch.float64)[[16 * 5 + 5, 16 * 5 + 6]]
    pooled, plain = (
        gram(as_kernel(kind(bias_variance=0)), dots, dots) for kind in (PooledConvolutional, Convolutional)
    )
    assert pooled[0, 1] / pooled.diagonal().prod().sqrt() > plain[0, 1] / plain.diagonal().prod().sqrt()


@pytest.mark.parametrize("activation", ["relu", "erf", "cosine", "tanh", "sigmoid", torch.nn.functional.silu])
def test_the_tangent_kernel_matches_autograd_on_a_wide_network(activation):
    network = bo.MLP(activation, 2, 500, 1.5, 0.3)
    total = 0
    draws = 20
    for seed in range(draws):
        weights = normal(seeded(seed), 1, network.weight_count(3))
        jacobian = torch.autograd.functional.jacobian(lambda w: network.function(w, X[:3])[0], weights)[:, 0]
        total += jacobian @ jacobian.T
    torch.testing.assert_close(
        gram(as_kernel(NTK(activation, 2, 1.5, 0.3)), X[:3], X[:3]), total / draws, rtol=0.04, atol=0.03
    )


def test_matern_sums_and_products_are_scikit_learns():
    model = Sum(a=Product(a=matern_kernel(2, 1.5), b=bo.rbf_kernel(3)), b=bo.linear_kernel())
    expected = Matern(2, nu=1.5) * RBF(3) + DotProduct(0)
    np.testing.assert_allclose(gram(as_kernel(model), X, X), expected(X.numpy()), atol=1e-7)


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("model", ["matern", "ntk", "conv", "conv_pooled", Sum(a=bo.MLP(), b=matern_kernel(nu=0.5))])
def test_each_prior_is_fitted_and_saved_whole(tmp_path, model, relative):
    x = images(40, side=4).flatten(1).numpy()
    detector = bo.OODDetector(model, scaling="shared", relative=relative, false_alarm_rate=0.1).fit(x, x.sum(1))
    detector.save(tmp_path / "saved")
    np.testing.assert_allclose(bo.load_detector(tmp_path / "saved").score_samples(x), detector.score_samples(x))
    assert detector.assess(x)["prediction"].corr(pd.Series(x.sum(1))) > 0.8


@pytest.mark.parametrize("prior", [bo.Convolutional, bo.PooledConvolutional])
def test_float32_keeps_six_digits(prior):
    x = normal(seeded(0), 8, 64).relu()
    exact, rough = (gram(as_kernel(prior(float32=choice)), x, x) for choice in (False, True))
    assert not torch.equal(exact, rough)
    torch.testing.assert_close(rough, exact, rtol=3e-6, atol=0)
