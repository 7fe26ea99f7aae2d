"""A network with an output for each class."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.models.model import AroundNetwork, Network, Pullback


@dataclass(frozen=True)
class Logits(AroundNetwork):
    """f_c(x) = φ(x; z)ᵀ(v_c − v̄). The classes share the features, and the weights are z and then each v_c."""

    stable_name = "logits"

    inner: Network
    classes: int

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (self.classes,)

    def features(self, hidden: Tensor, x: Tensor) -> Tensor:
        return self.inner.features(hidden, x)

    def weight_count(self, dimension: int) -> int:
        return self.hidden_size(dimension) + self.classes * (self.width + 1)

    def _for_each_class(self, per_weight: Tensor) -> Tensor:
        return torch.cat([per_weight, per_weight[-self.width - 1 :].repeat(self.classes - 1)])

    def weight_scales(self, dimension: int) -> Tensor:
        return self._for_each_class(self.inner.weight_scales(dimension))

    def sending_units(self, dimension: int) -> Tensor:
        return self._for_each_class(self.inner.sending_units(dimension))

    def _layers(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        size = self.classes * (self.width + 1)
        output = weights[:, -size:].unflatten(1, (self.classes, -1))
        return weights[:, :-size], output - output.mean(1, keepdim=True)

    def function(self, weights: Tensor, x: Tensor) -> Tensor:
        """Of shape (draws, points, classes)."""
        hidden, output = self._layers(weights)
        return self.features(hidden, x) @ output.mT

    def function_and_pullback(self, weights: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        hidden, output = self._layers(weights)
        features, to_hidden = self.inner.features_and_pullback(hidden, x)

        def pullback(slope: Tensor) -> Tensor:
            slope = slope - slope.mean(-1, keepdim=True)
            return torch.cat([to_hidden(slope @ output), (slope.mT @ features).flatten(1)], -1)

        return features @ output.mT, pullback


def with_outputs(network: Network, shape: Sequence[int]) -> Network:
    """The network whose f has this shape at one input."""
    return Logits(network, *shape) if shape else network
