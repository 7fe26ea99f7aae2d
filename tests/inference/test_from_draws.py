"""Draws from other tools, and ours for ArviZ."""

import numpy as np
import pyro
import pytest
import torch
from pyro.nn import PyroModule, PyroSample
from torch import nn

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.plots.chains import least_mixed

X = normal(seeded(0), 12, 2)
Y = X[:, 0] + 0.3 * normal(seeded(1), 12)
NOISE = bo.Gaussian(0.3)
NEW = 3 * normal(seeded(2), 5, 2)
# A linear layer without a bias, under σw² = 2, is this GP.
EXACT = bo.exact_gp(bo.linear_kernel(), X, Y, NOISE)
LINE = nn.Linear(2, 1, bias=False)


def true_draws(chains=4, draws=500):
    covariance = torch.linalg.inv(X.T @ X / 0.3 + torch.eye(2))
    values = covariance @ X.T @ Y / 0.3 + normal(seeded(3), chains, draws, 2) @ torch.linalg.cholesky(covariance).T
    return {"weight": values[:, :, None].float().numpy()}


def assert_is_exact(posterior):
    ours, exact = posterior.predict(NEW), EXACT.predict(NEW)
    assert ((ours.mean - exact.mean).abs() < 0.25 * exact.std).all()
    assert torch.allclose(ours.std, exact.std, 0.15)


@pytest.mark.parametrize("module", [LINE, lambda draw, x: x @ draw["weight"].T, bo.BayesianNetwork(LINE)])
def test_true_draws_give_the_exact_posterior_and_a_map(module):
    posterior = bo.from_draws(module, true_draws(), NOISE)
    assert_is_exact(posterior)
    assert posterior.diagnostics.converged
    assert set(posterior.diagnostics.measures) == {"r_hat", "ess"}
    assert posterior.sample(NEW, 7).shape == (7, 5)
    assert bo.plot_map(posterior, bo.two_rings(), grid=3).axes[0].get_images()
    with pytest.raises(bo.InputError, match="needs the prior and the data"):
        bo.pac_bayes(posterior)


def test_with_the_prior_and_the_data_there_is_a_bound():
    posterior = bo.from_draws(bo.BayesianNetwork(LINE, weight_variance=2), true_draws(), NOISE, x=X, y=Y)
    assert_is_exact(posterior)
    ours, exact = bo.pac_bayes(posterior), bo.pac_bayes(EXACT)
    assert abs(ours.kl - exact.kl) < 4 * ours.errors["kl"] < 2
    assert ours.risk == pytest.approx(exact.risk, abs=0.005)


def test_draws_under_another_prior_come_back_as_they_were():
    draws = true_draws() | {"noise_variance": normal(seeded(0), 4, 500).exp().numpy()}
    posterior = bo.from_draws(bo.BayesianNetwork(LINE, "student_t"), draws, bo.Gaussian("learned"), x=X, y=Y)
    for name, values in draws.items():
        assert posterior.parameters[name].numpy() == pytest.approx(values, rel=1e-5, abs=1e-6)
    with pytest.raises(bo.InputError, match="impossible under"):
        bo.from_draws(bo.BayesianNetwork(LINE, torch.distributions.Uniform(5.0, 6.0)), draws, NOISE, x=X, y=Y)


class Program(PyroModule):
    def __init__(self):
        super().__init__()
        self.line = PyroModule[nn.Linear](2, 1, bias=False)
        self.line.weight = PyroSample(pyro.distributions.Normal(0.0, 1.0).expand([1, 2]).to_event(2))

    def forward(self, x, y=None):
        f = self.line(x)[:, 0]
        pyro.sample("y", pyro.distributions.Normal(f, 0.3**0.5).to_event(1), obs=y)
        return f


def test_a_pyro_model_and_its_draws():
    torch.manual_seed(0)
    program = Program()
    run = pyro.infer.MCMC(pyro.infer.NUTS(program), 500, 100, disable_progbar=True)
    run.run(X.float(), Y.float())
    assert_is_exact(bo.from_draws(program, run.get_samples(group_by_chain=True), NOISE, x=X))


def test_chains_that_disagree_are_marked_and_shown():
    draws = true_draws()
    draws["weight"][0, :, 0, 1] += 1
    with pytest.warns(bo.ConvergenceWarning, match="R-hat 1.[1-9]"):
        posterior = bo.from_draws(LINE, draws, NOISE)
    assert not posterior.diagnostics.converged
    assert least_mixed(posterior.function_draws(torch.eye(2))) == pytest.approx(draws["weight"][:, :, 0, 1])
    trace, ranks = bo.plot_chains(posterior, torch.eye(2)).axes
    assert len(trace.get_lines()) == len(ranks.patches) == 4
    # The chain that lies high has nothing in the lowest ranks.
    assert ranks.patches[0].get_data().values[0] == 1


def test_several_classes_are_centred():
    draws = {"weight": normal(seeded(0), 2, 300, 3, 2), "bias": normal(seeded(1), 2, 300, 3)}
    posterior = bo.from_draws(nn.Linear(2, 3), draws, bo.Softmax())
    assert posterior.predict([[0.0, 0.0]]).score.item() == pytest.approx(2 / 3, rel=0.1)
    assert posterior.to_arviz(NEW).posterior["f"].dims == ("chain", "draw", "point", "class")


@pytest.mark.parametrize(
    ("draws", "likelihood", "cause"),
    [
        ({"w": np.zeros((2, 9, 1, 2))}, NOISE, "'weight' is not among the draws, which have 'w'"),
        ({"weight": np.zeros((100, 1, 2))}, NOISE, "group_by_chain"),
        ({"weight": np.zeros((2, 9, 2))}, NOISE, r"parameter's \(1, 2\)"),
        ({"weight": np.full((2, 9, 1, 2), np.nan)}, NOISE, "NaN"),
        (true_draws(), bo.Gaussian("learned"), "noise_variance"),
        (true_draws(), bo.Softmax(), "one for each class"),
        (np.zeros((2, 9, 2)), NOISE, "must map"),
    ],
)
def test_refusals(draws, likelihood, cause):
    with pytest.raises(bo.InputError, match=cause):
        bo.from_draws(LINE, draws, likelihood)


def test_arviz_finds_our_diagnostics():
    import arviz

    posterior = bo.hmc(bo.MLP("erf", width=5), X, Y, bo.Gaussian("learned"), warmup=50, probes=NEW)
    data = posterior.to_arviz(NEW)
    assert dict(data.posterior.sizes) == {"chain": 4, "draw": 250, "point": 5}
    assert set(data.posterior) == {"f", "noise_variance"}
    assert float(arviz.rhat(data).to_array().max()) == pytest.approx(posterior.diagnostics.r_hat, abs=1e-3)
    assert float(arviz.ess(data).to_array().min()) == pytest.approx(posterior.diagnostics.ess, rel=0.2)
