"""A sampled network's evidence, KL divergence and PAC-Bayes bound."""

import pytest
import torch

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.datasets.synthetic import gaussian_mixture
from pipeline.inference.mcmc.evidence import CHAINS, bridged
from tests.inference.test_samplers import Line, X, Y

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.support.errors.ConvergenceWarning")


def assert_close(result, slack=0.0, **truths):
    assert not result.warning
    for name, truth in truths.items():
        assert 0 < result.errors[name] < 0.5
        assert abs(getattr(result, name) - truth) < 4 * result.errors[name] + slack * abs(truth), name


def exact_terms(posterior):
    result = bo.pac_bayes(posterior)
    return {"log_evidence": posterior.log_evidence, "kl": result.kl, "risk": result.risk, "bound": result.bound}


def test_a_line_has_the_closed_form():
    noise = bo.Gaussian(0.05)
    exact = bo.exact_gp(bo.linear_kernel(), torch.cat([X, torch.ones_like(X)], 1), Y, noise)
    assert_close(bo.pac_bayes(bo.hmc(Line(), X, Y, noise, integrate_output=False, warmup=60)), **exact_terms(exact))


def test_a_classifier_matches_quadrature():
    nodes = torch.cartesian_prod(*[torch.linspace(-5, 5, 61).double()] * 3)
    f = Line(bends=True).function(nodes, X)
    log_prior = (-nodes.square().sum(1) / 2).log_softmax(0)
    fit = torch.nn.functional.logsigmoid(Y * f).sum(1)
    evidence = float((log_prior + fit).logsumexp(0))
    posterior = (log_prior + fit).softmax(0)
    kl = float(posterior @ (posterior.log() - log_prior))
    risk = float(posterior @ (1 - torch.exp(-((2 * f.sigmoid() - 1 - Y) ** 2))).mean(1))
    result = bo.pac_bayes(bo.hmc(Line(bends=True), X, Y, bo.Bernoulli(), warmup=60))
    assert_close(result, log_evidence=evidence, kl=kl, risk=risk)


def test_a_wide_network_has_its_gps_bound():
    data = gaussian_mixture(train_size=6)
    problem = (bo.MLP("cosine", width=1000), data.x_train, data.y_train, bo.Gaussian(0.1))
    assert_close(bo.pac_bayes(bo.hmc(*problem, warmup=20, draws=100)), 0.01, **exact_terms(bo.exact_gp(*problem)))


def test_too_few_temperatures_give_a_warning_and_an_error_that_covers_the_truth():
    noise = bo.Gaussian(0.01)
    result = bo.pac_bayes(bo.hmc(Line(), X, Y, noise, integrate_output=False, warmup=60, draws=50), temperatures=1)
    truth = bo.exact_gp(bo.linear_kernel(), torch.cat([X, torch.ones_like(X)], 1), Y, noise).log_evidence
    assert "cannot be estimated well" in result.warning
    assert abs(result.log_evidence - truth) < result.errors["log_evidence"]


def test_the_bridges_error_is_that_of_repeated_estimates():
    # Log weights of variance v lie v/2 below the log evidence from the prior, and as far above from the posterior.
    noise = 1.5**0.5 * normal(seeded(0), 400, 2, CHAINS)
    estimates = [bridged(7 - 0.75 + forward, 7 + 0.75 + reverse) for forward, reverse in noise]
    values = torch.tensor([estimate.value for estimate in estimates])
    errors = torch.tensor([estimate.error for estimate in estimates])
    assert values.mean() == pytest.approx(7, abs=0.05)
    assert float(errors.square().mean().sqrt()) == pytest.approx(float(values.std()), rel=0.15)
