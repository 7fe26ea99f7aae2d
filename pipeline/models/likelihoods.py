"""How targets depend on the latent function."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.core.naming import StablyNamed
from pipeline.support.errors import InputError, MismatchError, require_positive

# A learned noise variance has a log-normal prior: its median, and the sd of its logarithm.
NOISE_MEDIAN = 0.1
NOISE_LOG_SD = 2.0


@dataclass(frozen=True)
class Gaussian(StablyNamed):
    """The likelihood of regression, y ~ N(f, variance). Labels ±1 may be regressed too.

    Parameters
    ----------
    variance : float or "learned"
        Of the observation noise. A learned one has the prior log variance ~ N(log 0.1, 2²), which suits targets of
        about unit size. `hmc`, `nuts`, `sghmc` and `mean_field` infer it with the weights, and `exact_gp` takes its
        posterior's mode. Other methods refuse it.
    """

    stable_name = "Gaussian"
    is_regression = True

    variance: float | str = 0.02

    def __post_init__(self) -> None:
        if not self.learns_noise:
            require_positive("the likelihood's variance", self.variance)  # type: ignore[arg-type]

    @property
    def learns_noise(self) -> bool:
        return isinstance(self.variance, str) and self.variance == "learned"

    @property
    def noise_variance(self) -> float:
        """Whatever asks for this cannot learn it."""
        if isinstance(self.variance, str):
            raise MismatchError(
                "this needs a fixed noise variance; give the likelihood a number, or learn it with inference=hmc, "
                "nuts, sghmc, vi or exact"
            )
        return self.variance

    def targets(self, y: Tensor) -> Tensor:
        return y

    def mean(self, f: Tensor) -> Tensor:
        """E[y | f]."""
        return f

    def log_density(self, f: Tensor, y: Tensor) -> Tensor:
        return -((y - f).square() / self.noise_variance + math.log(2 * math.pi * self.noise_variance)) / 2

    def slope(self, f: Tensor, y: Tensor) -> Tensor:
        """∂ log p(y | f) / ∂f."""
        return (y - f) / self.noise_variance

    def curvature(self, f: Tensor) -> Tensor:
        """−∂² log p(y | f) / ∂f²."""
        return torch.full_like(f, 1 / self.noise_variance)


@dataclass(frozen=True)
class Bernoulli(StablyNamed):
    """The likelihood of two classes, p(y | f) = s(yf), with s the logistic function.

    Labels are ±1, or 0 and 1. It has no closed form, and so needs a sampler or an approximation.
    """

    stable_name = "Bernoulli"
    is_regression = learns_noise = False
    noise_variance = None

    def targets(self, y: Tensor) -> Tensor:
        labels = set(y.unique().tolist())
        if not (labels <= {-1, 1} or labels <= {0, 1}):
            way_out = "gaussian for real targets" if (y != y.round()).any() else "softmax for more classes"
            raise MismatchError(
                f"the Bernoulli likelihood needs labels ±1, or 0 and 1; found {sorted(labels)[:5]}. "
                f"Use likelihood={way_out}"
            )
        return 2 * (y > 0).to(y) - 1

    def mean(self, f: Tensor) -> Tensor:
        return torch.tanh(f / 2)

    def log_density(self, f: Tensor, y: Tensor) -> Tensor:
        return torch.nn.functional.logsigmoid(y * f)

    def slope(self, f: Tensor, y: Tensor) -> Tensor:
        return y * torch.sigmoid(-y * f)

    def curvature(self, f: Tensor) -> Tensor:
        return torch.sigmoid(f) * torch.sigmoid(-f)

    def probability(self, mean: Tensor, y: Tensor) -> Tensor:
        """p(y), where y has this mean."""
        return (1 + y * mean) / 2


@dataclass(frozen=True)
class Softmax(StablyNamed):
    """The likelihood of several classes, p(y = c | f) = exp f_c / Σₖ exp fₖ.

    Labels are whole numbers. The network gets an output for each, in rising order. The outputs are centred, as the
    data say nothing of their mean. It has no closed form, and so needs a sampler or an approximation.

    Examples
    --------
    >>> data = bo.blobs(train_size=20)
    >>> posterior = bo.full_laplace(bo.MLP(width=20), data.x_train, data.y_train, bo.Softmax(), steps=300)
    >>> posterior.moments_of(lambda f: f.softmax(-1), [[-3, -3], [3, 3]]).mean.argmax(1).tolist()
    [0, 3]
    """

    stable_name = "Softmax"
    is_regression = learns_noise = False
    noise_variance = None

    def targets(self, y: Tensor) -> Tensor:
        """One-hot, of shape (points, classes)."""
        labels, places = y.unique(return_inverse=True)
        if len(labels) < 2 or (labels != labels.round()).any():
            raise MismatchError(
                f"the softmax likelihood needs two or more whole numbers as labels; found {labels.tolist()[:5]}. "
                "Use likelihood=gaussian for real targets"
            )
        return torch.nn.functional.one_hot(places).to(y)

    def mean(self, f: Tensor) -> Tensor:
        return f.softmax(-1)

    def log_density(self, f: Tensor, y: Tensor) -> Tensor:
        return (y * f.log_softmax(-1)).sum(-1)

    def slope(self, f: Tensor, y: Tensor) -> Tensor:
        return y - f.softmax(-1)

    def curvature(self, f: Tensor) -> Tensor:
        """diag(p) − ppᵀ at each point."""
        p = f.softmax(-1)
        return p.diag_embed() - p[..., None] * p[..., None, :]

    def probability(self, mean: Tensor, y: Tensor) -> Tensor:
        return (y * mean).sum(-1)


Likelihood = Gaussian | Bernoulli | Softmax


def require_likelihood(likelihood: object) -> None:
    if not isinstance(likelihood, Likelihood):
        raise InputError(f"the likelihood must be Gaussian(…), Bernoulli() or Softmax(), not {likelihood!r}")
