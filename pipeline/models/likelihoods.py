"""How targets depend on the latent function."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.core.naming import StablyNamed
from pipeline.support.errors import MismatchError, require_positive


@dataclass(frozen=True)
class Gaussian(StablyNamed):
    """The likelihood of regression, y ~ N(f, variance). Labels ±1 may be regressed too.

    Parameters
    ----------
    variance : float
        Of the observation noise.
    """

    stable_name = "Gaussian"

    variance: float = 0.02

    def __post_init__(self) -> None:
        require_positive("the likelihood's variance", self.variance)

    @property
    def noise_variance(self) -> float:
        return self.variance

    def targets(self, y: Tensor) -> Tensor:
        return y

    def mean(self, f: Tensor) -> Tensor:
        """E[y | f]."""
        return f

    def log_density(self, f: Tensor, y: Tensor) -> Tensor:
        return -((y - f).square() / self.variance + math.log(2 * math.pi * self.variance)) / 2

    def slope(self, f: Tensor, y: Tensor) -> Tensor:
        """∂ log p(y | f) / ∂f."""
        return (y - f) / self.variance

    def curvature(self, f: Tensor) -> Tensor:
        """−∂² log p(y | f) / ∂f²."""
        return torch.full_like(f, 1 / self.variance)


@dataclass(frozen=True)
class Bernoulli(StablyNamed):
    """The likelihood of two classes, p(y | f) = s(yf), with s the logistic function.

    Labels are ±1, or 0 and 1. It has no closed form, and so needs a sampler or an approximation.
    """

    stable_name = "Bernoulli"
    noise_variance = None

    def targets(self, y: Tensor) -> Tensor:
        labels = set(y.unique().tolist())
        if not (labels <= {-1, 1} or labels <= {0, 1}):
            raise MismatchError(
                f"the Bernoulli likelihood needs labels ±1, or 0 and 1; found {sorted(labels)[:5]}. "
                "Use likelihood=gaussian"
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


Likelihood = Gaussian | Bernoulli
