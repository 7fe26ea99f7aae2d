"""The contracts of a model, which is a prior over functions, and of a model that has weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol

import torch
from gpytorch.kernels import Kernel
from torch import Tensor, nn

from pipeline.core.naming import StablyNamed
from pipeline.core.storage import Tensors
from pipeline.core.tensors import normal, with_gradients
from pipeline.models.form import Form
from pipeline.support.errors import MismatchError

Pullback = Callable[[Tensor], Tensor]
_PRIOR_DRAWS = 100


def by_autograd(function: Callable[[Tensor, Tensor], Tensor], weights: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
    """function(weights, x), and the function that turns a gradient in that into one in the weights."""
    # Samplers run in inference mode, whose tensors autograd takes only as copies.
    with torch.inference_mode(False), torch.enable_grad():
        weights = weights.detach().clone().requires_grad_()
        value = function(weights, x.clone())
    if not value.requires_grad:
        return value, lambda pull: torch.zeros_like(weights)
    return value.detach(), with_gradients(lambda pull: torch.autograd.grad(value, weights, pull.clone())[0])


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
    # What it wants of one input, if not the shape that the data have.
    input_shape: Sequence[int] | None = None

    @property
    def has_weights(self) -> bool:
        """Whether `network_for` gives a network."""
        try:
            self.network()
        except MismatchError:
            return False
        return True

    @property
    def has_kernel(self) -> bool:
        try:
            self.kernel()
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
        """The built-in network of a finite width that it is."""
        raise MismatchError(
            f"this needs a network's weights, and a plain {type(self.as_given()).__name__} has none; "
            "use model=relu, or inference=exact"
        )

    def require_weights(self) -> None:
        if not self.has_weights:
            self.network()

    def network_for(self, form: Form) -> "Network":
        """The network whose whitened weights a sampler or an approximation fits."""
        from pipeline.models.logits import with_outputs
        from pipeline.models.tempered import Tempered

        network = with_outputs(self.network(), form.output_shape)
        return network if form.temperature == 1 else Tempered(network, form.temperature)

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

    The prior's scales are part of the features φ, whose last entry is σb, for the output bias. One that lacks
    such an output layer has its own `function`.
    """

    width: int
    limit_label = "infinite width"
    has_output_layer = True
    # Whether some of its weights set the scale of others.
    is_hierarchical = False

    @property
    def activations(self) -> int:
        """Of its widest layer, for one input."""
        return self.width

    @property
    def output_shape(self) -> tuple[int, ...]:
        """Of f at one input."""
        return ()

    @property
    def size_label(self) -> str:
        return f"width {self.width}"

    def network(self) -> "Network":
        return self

    def kernel(self) -> Kernel:
        """The covariance of f in the limit of infinite width."""
        raise MismatchError(f"{self.label} has no exact kernel")

    def check_inputs(self, x: Tensor) -> None:
        """Raise InputError if it cannot be fitted to these training inputs."""

    def fingerprint(self) -> list[float]:
        """Numbers that tell it from others, if a saved file cannot say all of it."""
        return []

    def parameters(self, weights: Tensor, dimension: int) -> Tensors:
        """The raw weights by name, each of shape (draws, …)."""
        return {"weights": weights * self.weight_scales(dimension)}

    def prior_moments(self, x: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Estimates of the mean of f, and of each output's covariance E[φφᵀ]."""
        covariance = x.new_zeros(len(x), len(x))
        for hidden in normal(generator, _PRIOR_DRAWS, 1, self.hidden_size(x.shape[1])):
            features = self.features(hidden, x)[0]
            covariance += features @ features.T / _PRIOR_DRAWS
        return x.new_zeros(len(x), *self.output_shape), covariance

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
        return by_autograd(self.features, hidden, x)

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


class AroundNetwork(Network):
    """One that changes an `inner` network's function, and keeps its layers and its name."""

    stable_name = "around a network"
    inner: Network

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.inner.width

    @property
    def label(self) -> str:
        return self.inner.label

    @property
    def size_label(self) -> str:
        return self.inner.size_label

    def hidden_size(self, dimension: int) -> int:
        return self.inner.hidden_size(dimension)

    def input_scale(self, dimension: int) -> float | None:
        return self.inner.input_scale(dimension)
