"""Sums and products of the kernels of any models."""

from typing import Any, ClassVar

from gpytorch.kernels import AdditiveKernel, Kernel, ProductKernel

from pipeline.models.kernel_models import as_kernel, as_model
from pipeline.models.model import Model
from pipeline.models.specs import model_from_spec, model_spec
from pipeline.support.errors import InputError


class _Combined(Model):
    """Each keyword names a part."""

    joins: ClassVar[type[Kernel]]
    sign: ClassVar[str]

    def __init__(self, **parts: Model | Kernel) -> None:
        if len(parts) < 2:
            raise InputError(f"a {self.stable_name} needs at least two models")
        self.parts = {name: as_model(part) for name, part in parts.items()}

    @property
    def label(self) -> str:
        return f" {self.sign} ".join(f"({part.label})" for part in self.parts.values())

    def kernel(self) -> Kernel:
        return self.joins(*map(as_kernel, self.parts.values()))

    def started(self, kernel: Kernel, lengthscale: float, dimension: int) -> Kernel:
        pairs = zip(self.parts.values(), kernel.kernels, strict=True)
        return self.joins(*(part.started(part_kernel, lengthscale, dimension) for part, part_kernel in pairs))

    def hyperparameters(self, kernel: Kernel) -> dict[str, float]:
        values = {}
        for (name, part), part_kernel in zip(self.parts.items(), kernel.kernels, strict=True):
            for key, value in part.hyperparameters(part_kernel).items():
                values[f"{name}.{key}"] = value
        return values

    def arguments(self) -> dict[str, Any] | None:
        specs = {name: model_spec(part) for name, part in self.parts.items()}
        return None if any(spec["arguments"] is None for spec in specs.values()) else specs

    @classmethod
    def rebuilt(cls, arguments: dict[str, Any]) -> Model:
        return cls(**{name: model_from_spec(spec, None) for name, spec in arguments.items()})


class Sum(_Combined):
    """The prior of a sum of independent functions, k = Σᵢ kᵢ.

    Parameters
    ----------
    **parts : Model or kernel
        At least two, each under a name of your choice.

    Examples
    --------
    >>> bo.Sum(trend=bo.linear_kernel(), rest=bo.rbf_kernel()).label
    '(linear kernel) + (RBF kernel, l = 1)'
    """

    stable_name = "sum"
    joins = AdditiveKernel
    sign = "+"


class Product(_Combined):
    """The prior k = ∏ᵢ kᵢ, under which two inputs are alike if they are so under every part.

    Parameters
    ----------
    **parts : Model or kernel
        At least two, each under a name of your choice.
    """

    stable_name = "product"
    joins = ProductKernel
    sign = "×"
