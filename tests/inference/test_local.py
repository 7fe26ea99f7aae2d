import numpy as np
import pytest
import torch
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import pipeline as bo
from pipeline.inference.posterior import packed, unpacked
from pipeline.kernels.standard import with_values
from pipeline.models.kernel_models import as_model

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 3))
NEW = 2 * RANDOM.normal(size=(12, 3))
Y = np.sin(X[:, 0])
NOISE = bo.Gaussian(0.1)


def test_each_input_gets_scikit_learns_gp_on_its_neighbours():
    predictive = bo.local_gp(bo.rbf_kernel(1.5), X, Y, NOISE, neighbours=7).predict(NEW)
    for index, row in enumerate(NEW):
        near = np.linalg.norm(X - row, axis=1).argsort()[:7]
        gp = GaussianProcessRegressor(RBF(1.5), alpha=0.1, optimizer=None).fit(X[near], Y[near])
        mean, std = gp.predict(row[None], return_std=True)
        np.testing.assert_allclose([predictive.mean[index], predictive.std[index]], [mean[0], std[0]])


@pytest.mark.parametrize(
    "model",
    [
        ScaleKernel(bo.rbf_kernel(2)),
        with_values(RBFKernel(ard_num_dims=3), lengthscale=[1, 2, 3]),
        bo.MLP("relu", depth=2),
        MaternKernel(1.5),
    ],
)
def test_with_all_rows_as_neighbours_it_is_the_exact_gp_also_on_repeated_rows(model):
    x = np.r_[X, X[:30]]
    y = RANDOM.normal(size=(110, 2))
    local = bo.local_gp(model, x, y, NOISE, neighbours=80)
    exact = bo.exact_gp(model, x, y, NOISE)
    local = unpacked(packed(local, 3), as_model(model))
    torch.testing.assert_close(vars(local.predict(NEW)), vars(exact.predict(NEW)))
    assert local.predict(NEW[:0]).mean.shape == (0, 2)


def test_far_inputs_do_not_tie_and_gradients_flow():
    gp = bo.local_gp(bo.rbf_kernel(), X, Y, NOISE)
    x = torch.tensor(NEW[:2], requires_grad=True)
    assert (gp.predict(np.outer([1e2, 1e4, 1e6], [1, 1, 1])).score.diff() > 0).all()
    assert torch.autograd.gradcheck(lambda x: gp.predict(x).variance, x)
