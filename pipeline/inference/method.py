"""The contract of an inference method, and plain functions as methods."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar

from torch import Tensor

from pipeline.core.naming import StablyNamed
from pipeline.inference.posterior import Posterior, as_posterior
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model
from pipeline.support.errors import InputError
from pipeline.support.progress import announce_time

# Of one ordinary core in float64, for estimates of time.
FLOPS = 2e10


class InferenceMethod(StablyNamed, ABC):
    """A way from a model and data to a `Posterior`. Subclass it as a dataclass, with a `label`, `check` and `fit`.

    It then works in figures, sweeps, audits and `OODDetector`. Its fields are its settings, and key its cached fits.

    Attributes
    ----------
    label : str
        Its name in titles and tables.
    works_on : {"weights", "kernel"}
        The form of a model that it fits. A network's kernel is its infinite-width limit, and needs no target.
    """

    label: str
    works_on = "weights"
    # A method in closed form needs no seed, and is quick enough to go without the cache.
    is_closed_form = False
    is_cached = True
    # Whether y may have a column for each of several outputs.
    takes_several_outputs = False
    # Whether tables must take its label from the object, and not from its name in the config.
    label_follows_options = False

    @abstractmethod
    def check(self, model: Model, likelihood: Likelihood) -> None:
        """Raise InputError if it cannot fit this `model` under this `likelihood`."""

    @abstractmethod
    def fit(
        self, model: Model, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, probes: Tensor | None
    ) -> Posterior:
        """Fit `model` to `x`, of shape (points, features), and `y`, of shape (points,), under `likelihood`.

        Anything random should follow from `seed`. `probes` are inputs at which to measure convergence, or None.
        """

    def seconds(self, model: Model, points: int, features: int) -> float:
        """A rough estimate of a fit's time on one core."""
        return 0.0

    def announce(self, model: Model, x: Tensor, fits: int = 1) -> None:
        announce_time(f"Fitting {model.label} ({self.title(model)})", fits * self.seconds(model, *x.shape))

    def announced_fit(self, model: Model, x: Tensor, *rest: Any) -> Posterior:
        self.announce(model, x)
        return self.fit(model, x, *rest)

    def title(self, model: Model) -> str:
        return ", ".join(filter(None, [model.size_label, self.label]))

    def saved_settings(self) -> dict[str, Any]:
        """What a saved detector keeps of it, to fit again."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}  # type: ignore[arg-type]

    @classmethod
    def from_saved_settings(cls, settings: dict[str, Any]) -> Any:
        """The method in the form in which a user gives it."""
        return cls(**settings)


@dataclass(frozen=True)
class FunctionMethod(InferenceMethod):
    """function(model, x, y, likelihood, **options). Nothing is known of a user's own, so it is never cached."""

    stable_name = "function"
    is_cached = False
    # For a subclass of ours: the public function that `method_of` has tied it to.
    stands_for: ClassVar[Any] = None
    function: Callable[..., Any]
    options: dict[str, Any]

    @property
    def label(self) -> str:  # type: ignore[override]
        return getattr(self.function, "__name__", type(self.function).__name__)

    def check(self, model: Model, likelihood: Likelihood) -> None:
        """The function refuses what it must, once it is called."""

    def run_options(self, seed: int, probes: Tensor | None) -> dict[str, Any]:
        # A plain function cannot say in any other way that it wants a seed.
        return {"seed": seed} if "seed" in inspect.signature(self.function).parameters else {}

    def fit(
        self, model: Model, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, probes: Tensor | None
    ) -> Posterior:
        options = self.options | self.run_options(seed, probes)
        return as_posterior(self.function(model.as_given(), x, y, likelihood, **options))

    def saved_settings(self) -> dict[str, Any]:
        if self.stands_for is None:
            raise TypeError("a saved file holds no code, and so no function of the user's")
        return self.options

    @classmethod
    def from_saved_settings(cls, settings: dict[str, Any]) -> Any:
        return partial(cls.stands_for, **settings) if settings else cls.stands_for


def method_of(function: Any) -> Callable[[type[FunctionMethod]], type[FunctionMethod]]:
    """Declare the class that stands for one of our plain functions, wherever a config or a detector names it."""

    def declare(kind: type[FunctionMethod]) -> type[FunctionMethod]:
        function.method = kind
        kind.stands_for = staticmethod(function)
        return kind

    return declare


def as_method(given: Any) -> InferenceMethod:
    """A method, its class or a plain function. A `partial` of the last two brings their settings."""
    if isinstance(given, InferenceMethod):
        return given
    function = given
    options = {}
    if isinstance(given, partial) and not given.args:
        function, options = given.func, given.keywords
    if inspect.isclass(function) and issubclass(function, InferenceMethod):
        return function(**options)
    if not callable(function):
        raise InputError(f"inference must be a function such as pipeline.hmc, not {given!r}")
    return getattr(function, "method", FunctionMethod)(function, options)
