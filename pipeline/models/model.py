"""The contract of a model: a prior over functions, in whichever forms it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from gpytorch.kernels import Kernel
from torch import nn

from pipeline.errors import MismatchError
from pipeline.naming import StablyNamed

if TYPE_CHECKING:
    from pipeline.models.network import Network


class Architecture(Protocol):
    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        """A freshly initialised module for inputs of this shape."""
        ...


class Model(StablyNamed, ABC):
    """Subclass it with a `label` and a `kernel`. A form that a model lacks is refused, with a way out."""

    # What a title says of the GP, and of the finite form.
    limit_label = "exact GP"
    # The modules of its trained form whose outputs RGPR reads.
    rgpr_layers: ClassVar[str | tuple[str, ...]] = "auto"

    @property
    def has_weights(self) -> bool:
        """Whether it has a `network`."""
        try:
            self.network()
        except MismatchError:
            return False
        return True

    @property
    def size_label(self) -> str:
        return ""

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def kernel(self) -> Kernel:
        """A new GPyTorch kernel, which the caller may change."""

    def network(self) -> "Network":
        """The form whose weights can be sampled."""
        raise MismatchError(
            f"this needs a network's weights, and a plain {type(self.as_given()).__name__} has none; "
            "use model=relu, or inference=exact"
        )

    def architecture(self) -> Architecture:
        """The form that can be trained."""
        raise MismatchError(f"a {type(self.as_given()).__name__} cannot be trained; use an MLP such as model=relu")

    def with_estimated_kernel(self, draws: int, seed: int) -> "Model":
        """The same model, with its kernel estimated by Monte Carlo."""
        raise MismatchError("the Monte Carlo estimator needs an MLP; use model=relu")

    def started(self, kernel: Kernel, lengthscale: float, dimension: int) -> Kernel:
        """Its kernel, with start values for inputs whose neighbours lie `lengthscale` apart."""
        return kernel

    def hyperparameters(self, kernel: Kernel) -> dict[str, float]:
        """What to report of its kernel, once that is fitted."""
        return {"lengthscale": float(kernel.lengthscale.mean())} if kernel.has_lengthscale else {}

    def arguments(self) -> dict[str, Any] | None:
        """Plain values from which `rebuilt` makes it again. None if that takes the user's code."""
        return None

    @classmethod
    def rebuilt(cls, arguments: dict[str, Any]) -> "Model":
        return cls(**arguments)

    def as_given(self) -> Any:
        """The object that the user passed, for the user's own functions."""
        return self
