"""The PAC-Bayes bound of Eq. 9, for the bounded loss 1 − exp(−(f − y)²)."""

import math
from dataclasses import dataclass

import torch

from pipeline.errors import require_fraction, require_positive
from pipeline.inference.posterior import Posterior, as_posterior


@dataclass(frozen=True)
class PACBayes:
    """`risk` is the mean loss of a posterior draw on the training set; `bayes_risk` that of the mean."""

    risk: float
    bayes_risk: float
    kl: float
    bound: float


def pac_bayes(posterior: Posterior, *, delta: float = 0.05, beta: float = 2.0) -> PACBayes:
    """R(q) ≤ (1 − exp(−β R_D(q) − (KL + log(1/δ))/N)) / (1 − exp(−β)), with probability 1 − δ.

    For f ~ N(m, v) the expected loss is 1 − exp(−(m − y)²/(1 + 2v)) / √(1 + 2v).
    """
    require_fraction("delta", delta)
    require_positive("beta", beta)
    x, y, kl = as_posterior(posterior).pac_bayes_terms()
    fit = posterior.predict(x)
    error, widening = (fit.mean - y).square(), 1 + 2 * fit.variance
    risk = float((1 - torch.exp(-error / widening) / widening.sqrt()).mean())
    bound = math.expm1(-beta * risk - (kl - math.log(delta)) / len(error)) / math.expm1(-beta)
    return PACBayes(risk, float((1 - torch.exp(-error)).mean()), kl, bound)
