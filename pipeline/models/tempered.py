"""A network whose normal prior is raised to a power."""

from dataclasses import dataclass

from torch import Tensor

from pipeline.models.model import AroundNetwork, Network, Pullback


@dataclass(frozen=True)
class Tempered(AroundNetwork):
    """N(z | 0, I)^(1/T) ∝ N(z | 0, T·I), so the `inner` network's weights are √T times this one's."""

    stable_name = "tempered"

    inner: Network
    temperature: float

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.inner.output_shape

    @property
    def _scale(self) -> float:
        return self.temperature**0.5

    def weight_count(self, dimension: int) -> int:
        return self.inner.weight_count(dimension)

    def weight_scales(self, dimension: int) -> Tensor:
        return self._scale * self.inner.weight_scales(dimension)

    def features(self, hidden: Tensor, x: Tensor) -> Tensor:
        return self._scale * self.inner.features(self._scale * hidden, x)

    def features_and_pullback(self, hidden: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        features, pullback = self.inner.features_and_pullback(self._scale * hidden, x)
        return self._scale * features, lambda gradient: self.temperature * pullback(gradient)

    def function(self, weights: Tensor, x: Tensor) -> Tensor:
        return self.inner.function(self._scale * weights, x)

    def function_and_pullback(self, weights: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        f, pullback = self.inner.function_and_pullback(self._scale * weights, x)
        return f, lambda slope: self._scale * pullback(slope)
