import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.inference.mcmc.density import Density
from pipeline.inference.posterior import packed, unpacked
from pipeline.models.linear import LinearModel

SOFTMAX = bo.Softmax()
X = torch.tensor([[-2.0], [-1.0], [0.2], [1.0], [2.5]]).double()
Y = torch.tensor([3.0, 3, 5, 8, 8])


def probabilities(f):
    return f.softmax(-1)


@pytest.mark.parametrize(("sampler", "options"), [(bo.hmc, {"chains": 16, "draws": 400}), (bo.nuts, {"chains": 2})])
def test_the_samplers_match_quadrature_over_the_three_weights_of_three_classes(sampler, options):
    posterior = sampler(LinearModel(0), X, Y, SOFTMAX, warmup=60, min_ess=0, **options)
    # The tolerances below follow from the ESS, so chains that are stuck would pass them.
    assert posterior.diagnostics.ess > 100

    nodes, masses = map(torch.from_numpy, np.polynomial.hermite_e.hermegauss(41))
    weights = torch.cartesian_prod(nodes, nodes, nodes)
    prior = torch.cartesian_prod(masses, masses, masses).prod(1)
    fit = (X[:, :, None] * weights.T).softmax(1)[range(5), [0, 0, 1, 2, 2]].prod(0)
    mass = prior * fit / (prior @ fit)
    logits = 1.5 * (weights - weights.mean(1, keepdim=True))
    error = 4 / posterior.diagnostics.ess**0.5
    predictive = posterior.predict([[1.5]])
    std = (mass @ (logits - mass @ logits) ** 2).sqrt()
    torch.testing.assert_close(predictive.mean[0] / std, mass @ logits / std, atol=error, rtol=0)
    torch.testing.assert_close(predictive.std[0], std, rtol=error, atol=0)
    expected = mass @ logits.softmax(1)
    torch.testing.assert_close(posterior.moments_of(probabilities, [[1.5]]).mean[0], expected, atol=error / 4, rtol=0)


@pytest.mark.parametrize("model", [bo.MLP("tanh", 2, 4), bo.MLP(torch.sin, 1, 4), bo.RBFNetwork(width=4)])
def test_the_written_gradient_is_autograds(model):
    density = Density.of(model, X, Y, SOFTMAX, integrate_output=True)
    weights = normal(seeded(0), 2, density.size).requires_grad_()
    (expected,) = torch.autograd.grad(density.log_likelihood(weights).sum(), weights)
    torch.testing.assert_close(density.gradient(weights.detach()), expected)


def test_laplace_has_the_mode_of_logistic_regression_and_the_inverse_hessian():
    x = torch.cat([X, X.square()], 1)
    posterior = bo.full_laplace(LinearModel(1), x, Y, SOFTMAX, steps=200)
    mode = torch.from_numpy(LogisticRegression(fit_intercept=False, tol=1e-10).fit(x, Y).coef_)

    def loss(weights):
        return weights @ weights / 2 - (x @ weights.view(3, 2).T).log_softmax(1)[range(5), [0, 0, 1, 2, 2]].sum()

    reading = torch.kron(torch.eye(3).double() - 1 / 3, x[:1])
    covariance = reading @ torch.autograd.functional.hessian(loss, mode.flatten()).inverse() @ reading.T
    predictive = posterior.predict(x[:1])
    torch.testing.assert_close(predictive.mean[0], mode @ x[0], atol=1e-4, rtol=0)
    torch.testing.assert_close(predictive.variance[0], covariance.diagonal(), rtol=1e-3, atol=0)
    difference = posterior.moments_of(lambda f: f - f.roll(1, -1), x[:1]).variance[0, 1]
    torch.testing.assert_close(difference, covariance.diagonal()[:2].sum() - 2 * covariance[0, 1], rtol=0.15, atol=0)


@pytest.mark.filterwarnings("ignore::pipeline.ConvergenceWarning")
@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (bo.hmc, {"warmup": 15, "draws": 10}),
        (bo.gp_hmc, {"warmup": 15, "draws": 10}),
        (bo.deep_ensemble, {"prior": "anchored", "steps": 150}),
        *(
            (fit, {"steps": 150})
            for fit in (
                bo.repulsive_ensemble,
                bo.mean_field,
                bo.monte_carlo_dropout,
                bo.full_laplace,
                bo.swag,
                bo.sghmc,
            )
        ),
    ],
)
def test_each_method_tells_four_classes_apart_also_once_stored(fit, options):
    data = bo.blobs(train_size=40, test_size=40)
    model = bo.MLP(width=10)
    posterior = fit(model, data.x_train, data.y_train, SOFTMAX, **options)
    predictive = unpacked(packed(posterior, 2), model).predict(data.x_test)
    torch.testing.assert_close(predictive.variance, posterior.predict(data.x_test).variance)
    assert predictive.score.shape == (40,)
    assert (predictive.mean.argmax(1) == data.y_test).double().mean() > 0.9


def test_wrong_labels_are_sent_to_the_right_likelihood():
    with pytest.raises(bo.InputError, match="likelihood=softmax"):
        bo.hmc(bo.MLP(), X, Y, bo.Bernoulli())
    with pytest.raises(bo.InputError, match="whole numbers"):
        bo.hmc(bo.MLP(), X, X[:, 0], SOFTMAX)
