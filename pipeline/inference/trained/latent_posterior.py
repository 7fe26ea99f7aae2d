"""A posterior that gives a Gaussian belief about a network's outputs, a batch at a time."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor

from pipeline.core.types import Predictive
from pipeline.inference.latent import Latent
from pipeline.inference.posterior import Posterior
from pipeline.support.errors import InputError, require_choice


class LatentPosterior(Posterior):
    """Methods take inputs as an array, a tuple, a dict or a DataLoader. `noise_variance` is None for classification."""

    has_exact_moments = True

    @abstractmethod
    def batches(self, data: Any) -> Iterator[tuple[Any, Tensor | None]]: ...

    @abstractmethod
    def latent_of_batch(self, x: Tensor, taps: Sequence[Any] = (), visit: Any = None) -> Latent: ...

    def latent(self, x: Any) -> Latent:
        return Latent.join([self.latent_of_batch(batch) for batch, _ in self.batches(x)])

    def predict(self, x: Any) -> Predictive:
        """Moments of the outputs, or of the logits. The score is their mean variance."""
        latent = self.latent(x)
        variance = latent.variance
        return Predictive(latent.mean.squeeze(1), variance.squeeze(1), variance.mean(1))

    def probabilities(self, x: Any, *, method: str = "probit", draws: int = 100, seed: int = 0) -> Tensor:
        """Class probabilities of shape (inputs, classes), by `probit` or `monte_carlo`."""
        require_choice("method", method, ["probit", "monte_carlo"])
        if self.noise_variance is not None:
            raise InputError("a regression model has no class probabilities; use predict")
        latent = self.latent(x)
        return latent.probit_logits().softmax(1) if method == "probit" else latent.monte_carlo(draws, seed)
