"""The contracts of a model, which is a prior over functions, and of a model that has weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol

import torch
from gpytorch.kernels import Kernel
from torch import Tensor, nn

from pipeline.core.naming import StablyNamed
from pipeline.core.tensors import with_gradients
from pipeline.support.errors import MismatchError

Pullback = Callable[[Tensor], Tensor]


class Architecture(Protocol):
    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        """A freshly initialised module for inputs of this shape."""
        ...


class Model(StablyNamed, ABC):
    """A prior over functions. Subclass it as a dataclass, with a `label` and a `kernel`.

    It then works in figures, sweeps, audits and detectors. A form that it lacks, such as finite weights, is refused
    with a way out. `started` may give start values, `hyperparameters` what to report, and `arguments` what to save.

    Attributes
    ----------
    label : str
        Its name in titles and tables.
    """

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
        """What to report of its kernel, once that is fitted: every parameter, and the mean of one with many entries."""
        values = {}
        for name, raw, constraint in kernel.named_parameters_and_constraints():
            value = raw if constraint is None else constraint.transform(raw)
            values[name.replace("raw_", "")] = float(value.mean())
        return values

    def arguments(self) -> dict[str, Any] | None:
        """Plain values from which `rebuilt` makes it again. None if that takes the user's code."""
        return None

    @classmethod
    def rebuilt(cls, arguments: dict[str, Any]) -> "Model":
        return cls(**arguments)

    def as_given(self) -> Any:
        """The object that the user passed, for the user's own functions."""
        return self


class Network(Model):
    """f(x) = φ(x; z)ᵀv, where the hidden weights z and the output weights v are N(0, I) a priori.

    The prior's scales are part of the features φ, whose last entry is σb, for the output bias.
    """

    width: int
    limit_label = "infinite width"

    @property
    def output_shape(self) -> tuple[int, ...]:
        """Of f at one input."""
        return ()

    @property
    def size_label(self) -> str:
        return f"width {self.width}"

    def network(self) -> "Network":
        return self

    @abstractmethod
    def kernel(self) -> Kernel:
        """The covariance of f in the limit of infinite width."""

    @abstractmethod
    def hidden_size(self, dimension: int) -> int:
        """The length of z, for inputs of this dimension."""

    @abstractmethod
    def features(self, hidden: Tensor, x: Tensor) -> Tensor:
        """φ, of shape (draws, points, width + 1), for z of shape (draws, hidden size).

        All draws share x, unless it has the shape (draws, points, features).
        """

    @abstractmethod
    def weight_scales(self, dimension: int) -> Tensor:
        """The prior standard deviation of each raw weight, in the order of z and then v."""

    def features_and_pullback(self, hidden: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        """φ, and the function that turns a gradient in φ, which it may overwrite, into one in z."""
        # Samplers run in inference mode, whose tensors autograd takes only as copies.
        with torch.inference_mode(False), torch.enable_grad():
            hidden = hidden.detach().clone().requires_grad_()
            features = self.features(hidden, x.clone())
        return features.detach(), with_gradients(lambda pull: torch.autograd.grad(features, hidden, pull.clone())[0])

    def input_scale(self, dimension: int) -> float | None:
        """If z starts with a (dimension, width) matrix that multiplies the inputs, the factor on that product."""
        return None

    def sending_units(self, dimension: int) -> Tensor:
        """For each weight, the number of the hidden unit whose output it multiplies, or else −1."""
        return torch.cat([torch.full((self.hidden_size(dimension),), -1), torch.arange(self.width), torch.tensor([-1])])

    def weight_count(self, dimension: int) -> int:
        return self.hidden_size(dimension) + self.width + 1

    def function(self, weights: Tensor, x: Tensor) -> Tensor:
        """f, of shape (draws, points). Each row of `weights` holds z and then v."""
        hidden, output = weights.split([self.hidden_size(x.shape[-1]), self.width + 1], -1)
        return (output[:, None] @ self.features(hidden, x).mT)[:, 0]

    def function_and_pullback(self, weights: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        """f, and the function that turns a gradient in f into one in all weights. That may be called once."""
        hidden, output = weights.split([self.hidden_size(x.shape[-1]), self.width + 1], -1)
        features, to_hidden = self.features_and_pullback(hidden, x)

        def pullback(slope: Tensor) -> Tensor:
            slope = slope[:, None]
            return torch.cat([to_hidden(slope.mT * output[:, None]), (slope @ features)[:, 0]], -1)

        return (output[:, None] @ features.mT)[:, 0], pullback
