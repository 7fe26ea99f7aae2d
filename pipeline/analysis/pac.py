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
    risk, risk_error = mean_and_error(losses.flatten(2).mean(-1))
    count = len(terms.y)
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
    """Bound a posterior's expected loss on new data, for the loss 1 − exp(−(E[y | f] − y)²).

    R(q) ≤ (1 − exp(−β R_D(q) − (KL + log(1/δ))/N)) / (1 − exp(−β)). For f ~ N(m, v) the expected loss is
    1 − exp(−(m − y)²/(1 + 2v)) / √(1 + 2v). A sampled network has KL = E log p(y | f) − log p(y).

    Parameters
    ----------
    posterior : Posterior
        From `exact_gp`, `hmc` or `nuts`.
    delta : float
        δ. The bound holds with probability 1 − δ.
    beta : float
        β, which weighs the training loss against the KL divergence.
    temperatures, seed : int
        For a sampled posterior: the most annealing steps of the estimate of log p(y), and its seed.

    Returns
    -------
    PACBayes
        With `bound`, `kl`, the training `risk` of a draw, and the `bayes_risk` of the mean. For a sampled posterior
        these are estimates, with `log_evidence`, their `errors` and any `warning`.

    Examples
    --------
    >>> data = bo.periodic()
    >>> posterior = bo.exact_gp(bo.rbf_kernel(), data.x_train, data.y_train, bo.Gaussian(0.3))
    >>> result = bo.pac_bayes(posterior)
    >>> result.risk < result.bound < 1
    True
    """
    result = bound_and_evidence(posterior, delta, beta, temperatures, seed)
    return result if result.errors else PACBayes(result.risk, result.bayes_risk, result.kl, result.bound)
