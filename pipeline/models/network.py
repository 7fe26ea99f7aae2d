"""What the finite and the infinite form of an architecture share."""

from abc import abstractmethod
from collections.abc import Callable

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.models.model import Model
from pipeline.tensors import with_gradients

Pullback = Callable[[Tensor], Tensor]


class Network(Model):
    """f(x) = φ(x; z)ᵀv, where the hidden weights z and the output weights v are N(0, I) a priori.

    The prior's scales are part of the features φ, whose last entry is σb, for the output bias.
    """

    width: int
    limit_label = "infinite width"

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
