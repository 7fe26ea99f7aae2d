"""GPyTorch's kernels as models. They come from users as they are, so each gets a wrapper that knows it."""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from gpytorch.kernels import Kernel, LinearKernel, MaternKernel, PeriodicKernel, RBFKernel

from pipeline.core.naming import subclasses
from pipeline.kernels.dscs import DSCSKernel
from pipeline.kernels.euclidean_periodic import EuclideanPeriodicKernel
from pipeline.kernels.standard import matern_kernel, rbf_kernel
from pipeline.models.model import Model
from pipeline.support.errors import InputError


@dataclass(frozen=True)
class KernelModel(Model):
    """Any kernel. A subclass names the kernel class that it `wraps`, and can then be saved whole."""

    stable_name = "kernel"
    wraps: ClassVar[Any] = None
    given: Kernel

    @property
    def label(self) -> str:
        return type(self.given).__name__.replace("Kernel", " kernel")

    def kernel(self) -> Kernel:
        return copy.deepcopy(self.given)

    def arguments(self) -> dict[str, Any] | None:
        if self.wraps is None or self.given.active_dims is not None:
            return None
        shape = {"ard_num_dims": self.given.ard_num_dims} if self.given.ard_num_dims else {}
        return shape | {"start": {name: value.tolist() for name, value in self.given.named_parameters()}}

    @classmethod
    def rebuilt(cls, arguments: dict[str, Any]) -> Model:
        """Earlier releases saved no `start`, the parameters as they were given."""
        kernel = cls.wraps(**{name: value for name, value in arguments.items() if name != "start"}).double()
        for name, value in arguments.get("start", {}).items():
            kernel.get_parameter(name).data = torch.tensor(value, dtype=torch.float64)
        return cls(kernel)

    def as_given(self) -> Kernel:
        return self.given


class _RBF(KernelModel):
    stable_name = "rbf"
    wraps = RBFKernel
    presets = {"rbf": {"given": rbf_kernel()}}

    @property
    def label(self) -> str:
        lengthscale = self.given.lengthscale
        return f"RBF kernel, l = {lengthscale.item():.4g}" if lengthscale.numel() == 1 else "RBF kernel"

    def started(self, kernel: Kernel, lengthscale: float, dimension: int) -> Kernel:
        kernel.lengthscale = torch.tensor(lengthscale, dtype=torch.float64)
        return kernel


class _Matern(_RBF):
    stable_name = "matern"
    wraps = MaternKernel
    presets = {"matern": {"given": matern_kernel()}}

    @property
    def label(self) -> str:
        return super().label.replace("RBF", f"Matérn {2 * self.given.nu:g}/2")

    def arguments(self) -> dict[str, Any] | None:
        arguments = super().arguments()
        return None if arguments is None else arguments | {"nu": self.given.nu}


class _Periodic(KernelModel):
    stable_name = "periodic"
    wraps = PeriodicKernel

    @property
    def label(self) -> str:
        period = self.given.period_length
        return f"periodic kernel, period {period.item():.4g}" if period.numel() == 1 else "periodic kernel"

    def hyperparameters(self, kernel: Kernel) -> dict[str, float]:
        # GPyTorch's lengthscale is the paper's l².
        return {"lengthscale": float(kernel.lengthscale.sqrt().mean()), "period": float(kernel.period_length.mean())}


class _EuclideanPeriodic(KernelModel):
    stable_name = "periodic_euclidean"
    wraps = EuclideanPeriodicKernel

    @property
    def label(self) -> str:
        return f"radial periodic, period {self.given.period:.4g}"

    def arguments(self) -> dict[str, Any]:
        return {"scale": self.given.scale, "period": self.given.period}


class _Linear(KernelModel):
    stable_name = "linear"
    wraps = LinearKernel
    label = "linear kernel"


class _Spline(KernelModel):
    stable_name = "dscs"
    wraps = DSCSKernel


def as_model(given: Model | Kernel) -> Model:
    if isinstance(given, Model):
        return given
    if not isinstance(given, Kernel):
        raise InputError(
            f"a model must be an MLP, an RBFNetwork or a GPyTorch kernel, not {type(given).__name__}. "
            "A torch module gets its prior from BayesianNetwork(module)"
        )
    for wrapper in subclasses(KernelModel):
        if wrapper.wraps is type(given):
            return wrapper(given)
    return KernelModel(given)


def as_kernel(model: Model | Kernel) -> Kernel:
    """A frozen float64 kernel of the caller's own."""
    return as_model(model).kernel().to("cpu").double().requires_grad_(False)
