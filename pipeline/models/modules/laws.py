"""The distribution of a parameter's entries, as a function of standard normal values."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Distribution, Exponential, InverseGamma, Laplace, Normal, StudentT

from pipeline.models.modules.quantiles import QuantileMap
from pipeline.support.errors import InputError, require_choice

FAMILIES = {"normal": "normal", "laplace": "Laplace", "student_t": "Student-t"}
# The fewest whole degrees of freedom that leave Student's t a fourth moment.
_DEGREES = 5


@dataclass(frozen=True)
class Law:
    """w = centre + scale · shape(z) for z ~ N(0, 1). Without a `shape`, w is normal."""

    scale: Any
    centre: Any = 0.0
    shape: QuantileMap | None = None

    @property
    def is_centred(self) -> bool:
        """Whether z = 0 gives w = 0."""
        median = self.shape(torch.zeros(1, dtype=torch.float64)) if self.shape else 0.0
        return bool((torch.as_tensor(self.centre + median).abs() < 1e-6).all())

    def deviations(self, z: Tensor) -> Tensor:
        """w less its centre."""
        scale = self.scale.to(z) if isinstance(self.scale, Tensor) else self.scale
        return (self.shape(z) if self.shape else z) * scale

    def around_centre(self, deviations: Tensor) -> Tensor:
        if isinstance(self.centre, Tensor):
            return deviations + self.centre.to(deviations)
        return deviations + self.centre if self.centre else deviations

    def whitened(self, values: Tensor) -> Tensor:
        """The z that gives these values. Under a scale of zero, any does."""
        unit = ((values - self.centre) / self.scale).nan_to_num(0, 0, 0)
        return self.shape.inverse(unit) if self.shape else unit


def require_distribution(distribution: object) -> None:
    if isinstance(distribution, str):
        require_choice("distribution", distribution, FAMILIES)
    elif not isinstance(distribution, Distribution):
        raise InputError(f"a distribution is {', '.join(FAMILIES)} or a torch Distribution, not {distribution!r}")
    elif distribution.event_shape or (distribution.batch_shape.numel() > 1 and type(distribution) is not Normal):
        raise InputError(
            f"{distribution} is over several numbers; give one for a single weight. Only a Normal may have a mean and "
            "a scale for each"
        )
    elif type(distribution) is not Normal:
        QuantileMap.of(distribution)


def _float64(value: float) -> Tensor:
    return torch.tensor(value, dtype=torch.float64)


@cache
def _unit_shape(family: str, temperature: float) -> QuantileMap:
    """Of the variance 1, before it is tempered."""
    if family == "laplace":
        return QuantileMap.of(Laplace(0.0, _float64(0.5**0.5)), temperature)
    return QuantileMap.of(StudentT(_float64(_DEGREES), 0.0, math.sqrt(1 - 2 / _DEGREES)), temperature)


def law_of(distribution: str | Distribution, variance: float, centre: float, temperature: float) -> Law:
    """A family by name gets this `variance` and `centre`. A torch distribution keeps its own."""
    if distribution == "normal":
        return Law(math.sqrt(variance * temperature), centre)
    if isinstance(distribution, str):
        return Law(math.sqrt(variance), centre, _unit_shape(distribution, temperature))
    if type(distribution) is Normal:
        mean, scale = (values.detach().cpu().double() for values in (distribution.loc, distribution.scale))
        return Law(scale * math.sqrt(temperature), mean)
    return Law(1.0, 0.0, QuantileMap.of(distribution, temperature))


@cache
def _unit_sd_shape(family: str, temperature: float) -> QuantileMap:
    """Both families are normals of a random variance, and tempering keeps each within its family."""
    if family == "laplace":
        variances: Distribution = Exponential(_float64(temperature**-2))
    else:
        degrees = (_DEGREES + 1) / temperature - 1
        variances = InverseGamma(_float64(degrees / 2), _float64(_DEGREES / 2 - 1))
    return QuantileMap(QuantileMap.of(variances).values.sqrt())


def sd_law_of(distribution: str | Distribution, variance: float, temperature: float) -> Law | None:
    """The law of s, if w = s·v with v ~ N(0, 1). A normal's s is constant, and so its law is all centre."""
    law = law_of(distribution, variance, 0.0, temperature)
    if law.shape is None:
        return Law(0.0, law.scale) if law.is_centred else None
    return Law(law.scale, 0.0, _unit_sd_shape(distribution, temperature)) if isinstance(distribution, str) else None
