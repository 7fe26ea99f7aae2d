"""The contract of a posterior, and its form as plain tensors."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from pipeline.core.naming import StablyNamed, class_named
from pipeline.core.storage import Tensors, from_json_tensor, json_tensor
from pipeline.core.types import Predictive
from pipeline.models.model import Model
from pipeline.support.errors import InputError, MismatchError

# Tensors, and a header of plain values.
State = tuple[Tensors, dict[str, Any]]
Transform = Callable[[Tensor], Tensor]


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    """Whether a fit can be trusted.

    Parameters
    ----------
    converged : bool
        If not, its numbers are marked, and the claims that rest on them are inconclusive.
    warning : str
        Goes into the run's notes, after the model's name.
    measures : dict of floats
        Go into the run's metrics, such as `r_hat`.
    """

    converged: bool
    warning: str = field(default="", repr=False)
    measures: dict[str, float] = field(default_factory=dict, repr=False)


CLOSED_FORM = Diagnostics(converged=True)


@dataclass(frozen=True)
class BoundTerms:
    """At the training inputs, E[y | f] is a mixture of normals, whose `mean` has the shape (chains, draws, points).

    `kl` is from the prior. Estimates have standard `errors` by name, and a `warning` if they are poor.
    """

    y: Tensor
    mean: Tensor
    variance: Tensor
    kl: float
    log_evidence: float
    errors: dict[str, float] = field(default_factory=dict)
    warning: str = ""


class Posterior(StablyNamed, ABC):
    """What an inference method returns. Subclass it with `predict`, `state`, `restored` and `diagnostics`.

    Attributes
    ----------
    diagnostics : Diagnostics
        Without its own, a posterior does not count as converged.
    noise_variance : float or None
        That of a Gaussian likelihood, or None for classes.
    draw_count : int or None
        If its moments are those of some draws, their number. It gives their Monte Carlo error.
    """

    diagnostics = Diagnostics(converged=False, warning="gives no diagnostics, and so does not count as converged")
    noise_variance: float | None = None
    draw_count: int | None = None
    # The chains that `function_draws` gives, and whether its moments are known to have no Monte Carlo error.
    chain_count = 0
    has_exact_moments = False

    @abstractmethod
    def predict(self, x: Any) -> Predictive:
        """The moments of f at the inputs `x`, of shape (points, features)."""

    @abstractmethod
    def state(self) -> State:
        """All that `restored` needs beside the model, for the cache and for saved detectors."""

    @classmethod
    @abstractmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "Posterior":
        """From the `tensors` and the `header` that `state` gave, and the `model`. The header gains `features`."""

    def is_slow_on(self, x: Tensor) -> bool:
        """Whether predicting takes longer than hashing the posterior and the inputs for the cache."""
        return False

    def without_data(self) -> "Posterior":
        """The same posterior without its training data, if it can do without."""
        return self

    def moments_of(self, transform: Transform, x: Any) -> Predictive:
        raise InputError("class probabilities need a sampled posterior: use inference=hmc or inference=nuts")

    def sketch(self, x: Tensor, transform: Transform | None) -> Predictive:
        """Moments of f or of transform(f) that are good enough to draw, though maybe not to rank inputs by."""
        return self.predict(x) if transform is None else self.moments_of(transform, x)

    def function_draws(self, x: Tensor) -> Tensor:
        """f under each draw, as (chains, draws, points). Only each point on its own need have the right law."""
        raise InputError("this needs a sampled posterior: use inference=hmc or inference=nuts")

    def other_draws(self) -> Tensors:
        """Of what was inferred beside the network, such as the noise, each as (chains, draws)."""
        return {}

    def to_arviz(self, x: Any) -> Any:
        """ArviZ's InferenceData, with f at the inputs `x` as the variable "f", and any learned `noise_variance`."""
        try:
            import arviz
        except ImportError as error:
            raise InputError('this needs ArviZ: in the project\'s folder, run pip install ".[arviz]"') from error
        f = self.function_draws(x)
        draws = {name: values.numpy() for name, values in ({"f": f} | self.other_draws()).items()}
        return arviz.from_dict(draws, dims={"f": ["point", "class"][: f.ndim - 2]})

    def pac_bayes_terms(self, temperatures: int, seed: int) -> BoundTerms:
        """A sampled posterior estimates its evidence through up to this many `temperatures`."""
        raise MismatchError(
            "the PAC-Bayes bound needs a posterior whose distance from the prior is known: "
            "use inference=exact, or inference=hmc"
        )


@dataclass(frozen=True)
class _Foreign(Posterior):
    """A user's object that has `predict` alone."""

    given: Any

    @property
    def draw_count(self) -> int | None:  # type: ignore[override]
        return getattr(self.given, "draw_count", None)

    def predict(self, x: Any) -> Predictive:
        return self.given.predict(x)

    def state(self) -> State:
        raise InputError(f"a {type(self.given).__name__} cannot be saved; make it a subclass of pipeline.Posterior")

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> Posterior:
        raise InputError("this posterior was never saved")

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("given"), name)


def as_posterior(given: Any) -> Posterior:
    if isinstance(given, Posterior):
        return given
    if not hasattr(given, "predict"):
        raise InputError(f"expected a fitted posterior, such as last_layer_laplace's, not a {type(given).__name__}")
    return _Foreign(given)


def packed(posterior: Posterior, features: int) -> Tensors:
    return packed_state(type(posterior), posterior.state(), features)


def packed_state(kind: type[Posterior], state: State, features: int) -> Tensors:
    tensors, header = state
    return tensors | {"header": json_tensor(header | {"posterior": kind.stable_name, "features": features})}


def unpacked(tensors: Tensors, model: Model) -> Posterior:
    header = from_json_tensor(tensors["header"])
    return class_named(header["posterior"], Posterior).restored(tensors, header, model)
