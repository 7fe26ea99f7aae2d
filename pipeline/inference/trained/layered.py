"""What RGPR needs of the posterior that it wraps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from torch import Tensor

from pipeline.inference.latent import Latent
from pipeline.inference.posterior import Posterior, State
from pipeline.networks.batches import batches
from pipeline.networks.hooks import Tap, Visit
from pipeline.support.errors import InputError


@runtime_checkable
class Layered(Protocol):
    """A posterior whose hidden layers can be read while it predicts."""

    def batches(self, data: Any) -> Iterator[tuple[Any, Tensor | None]]:
        """The inputs that `latent_of_batch` takes, each with any targets."""
        ...

    def hidden_taps(self, layers: str | Sequence[str], example: Any) -> list[Tap]:
        """Where to read the hidden layers of these names, or "auto"."""
        ...

    def latent_of_batch(self, x: Any, taps: Sequence[Tap] = (), visit: Visit | None = None) -> Latent:
        """The belief about the outputs. On the way, `visit` sees the activations at each of the `taps`."""
        ...

    def state_with_network(self) -> State:
        """Its state, if a network of the same architecture is all that it takes to read it."""
        ...


@dataclass(frozen=True)
class _WithoutLayers:
    posterior: Posterior

    def batches(self, data: Any) -> Iterator[tuple[Any, Tensor | None]]:
        return batches(data)

    def hidden_taps(self, layers: str | Sequence[str], example: Any) -> list[Tap]:
        names = [layers] if isinstance(layers, str) else list(layers)
        if names not in (["auto"], ["input"], []):
            raise InputError("a sampled or exact posterior has no single hidden layer to name; RGPR uses its input")
        return []

    def latent_of_batch(self, x: Any, taps: Sequence[Tap] = (), visit: Visit | None = None) -> Latent:
        predictive = self.posterior.predict(x)
        mean = predictive.mean.reshape(len(x), -1)
        return Latent(mean, predictive.variance.reshape(len(x), -1).expand_as(mean))

    def state_with_network(self) -> State:
        raise InputError("only RGPR around last_layer_laplace can be saved")


def as_layered(posterior: Posterior) -> Layered:
    """Any other posterior counts as one that has its input alone."""
    return posterior if isinstance(posterior, Layered) else _WithoutLayers(posterior)
