"""The PAC-Bayes bound of Eq. 9, for the bounded loss 1 − exp(−(E[y | f] − y)²)."""

import math
from dataclasses import dataclass

import torch

from pipeline.inference.mcmc.convergence import mean_and_error
from pipeline.inference.posterior import Posterior, as_posterior
from pipeline.support.errors import require_count, require_fraction, require_positive


@dataclass(frozen=True)
class PACBayes:
    """`risk` is the mean loss of a posterior draw on the training set; `bayes_risk` that of the mean."""

    risk: float
    bayes_risk: float
    kl: float
    bound: float


@dataclass(frozen=True)
class EstimatedPACBayes(PACBayes):
    """From draws. `errors` holds standard errors by name, and a `warning` says that the estimate is poor."""

    log_evidence: float
    errors: dict[str, float]
    warning: str


def bound_and_evidence(
    posterior: Posterior, delta: float, beta: float, temperatures: int, seed: int
) -> EstimatedPACBayes:
    """A closed form has no errors. With several outputs, the loss is their mean."""
    require_fraction("delta", delta)
    require_positive("beta", beta)
    require_count("temperatures", temperatures)
    terms = as_posterior(posterior).pac_bayes_terms(temperatures, seed)
    widening = 1 + 2 * terms.variance
    losses = 1 - torch.exp(-(terms.mean - terms.y).square() / widening) / widening.sqrt()
    (risk, risk_error), count = mean_and_error(losses.flatten(2).mean(-1)), len(terms.y)
    bayes_risk = float((1 - torch.exp(-(terms.mean.mean((0, 1)) - terms.y).square())).mean())
    exponent = -beta * risk - (terms.kl - math.log(delta)) / count
    errors = dict(terms.errors)
    if errors:
        slope = math.exp(exponent) / -math.expm1(-beta)
        errors |= {"risk": risk_error, "bound": slope * math.hypot(beta * risk_error, errors["kl"] / count)}
    bound = math.expm1(exponent) / math.expm1(-beta)
    return EstimatedPACBayes(risk, bayes_risk, terms.kl, bound, terms.log_evidence, errors, terms.warning)


def pac_bayes(
    posterior: Posterior, *, delta: float = 0.05, beta: float = 2.0, temperatures: int = 400, seed: int = 0
) -> PACBayes:
    """R(q) ≤ (1 − exp(−β R_D(q) − (KL + log(1/δ))/N)) / (1 − exp(−β)), with probability 1 − δ.

    For f ~ N(m, v) the expected loss is 1 − exp(−(m − y)²/(1 + 2v)) / √(1 + 2v). A sampled network has
    KL = E log p(y | f) − log p(y), with the evidence by annealing through up to `temperatures` steps.
    Its result is an estimate, and also has `log_evidence`, `errors` and a `warning`.
    """
    found = bound_and_evidence(posterior, delta, beta, temperatures, seed)
    return found if found.errors else PACBayes(found.risk, found.bayes_risk, found.kl, found.bound)
