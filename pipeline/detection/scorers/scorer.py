"""The contract of a scorer."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields
from typing import Any, Self

from torch import Tensor

from pipeline.core.naming import StablyNamed
from pipeline.core.storage import Tensors
from pipeline.inference.posterior import CLOSED_FORM, Diagnostics, Posterior

Call = Callable[..., Tensors]


def directly(function: Call, *arguments: Any) -> Tensors:
    return function(*arguments)


def _learn(scorer: "Scorer", features: Tensor, y: Tensor | None, seed: int) -> Tensors:
    return scorer.learn(features, y, seed)


class Scorer(StablyNamed, ABC):
    """Subclass it as a dataclass of plain settings, with `learn` and `score`.

    A fresh scorer, a cached one and a saved one are all made from what `learn` returns, and so cannot differ.
    """

    state: Tensors
    can_be_saved = True
    is_prior = False
    is_approximate = False
    needs_own_model = False
    # Whether fits are cheap enough to calibrate by cross-validation.
    is_cross_calibrated = False
    diagnostics: Diagnostics = CLOSED_FORM
    # Its GP, if it has one. The reverse test follows that variance's gradient.
    gp: Posterior | None = None

    @abstractmethod
    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        """Its `state`. y holds class indices as integers, or a standardised target, or is None."""

    @abstractmethod
    def score(self, features: Tensor) -> Tensor:
        """One number a row, which rises with outlyingness."""

    def outputs(self, features: Tensor) -> tuple[Tensor | None, Tensor]:
        """Predictions in the form of `regression_outputs`, if it makes any, and the scores."""
        return None, self.score(features)

    def fit(self, features: Tensor, y: Tensor | None = None, seed: int = 0, call: Call = directly) -> Self:
        """A fitted copy. `call` may put the work through a cache."""
        return self.with_state(call(_learn, self, features, y, seed))

    def with_state(self, state: Tensors) -> Self:
        fitted = copy.copy(self)
        vars(fitted)["state"] = state
        fitted.prepare()
        return fitted

    def prepare(self) -> None:
        """Build what scoring needs from the state, such as an index."""

    def require_room(self, rows: int, others: int = 0) -> None:
        """Refuse a fit that is too large for the memory, beside as many `others`."""

    def seconds(self, rows: int, queries: int) -> float:
        """A rough estimate on one core, to fit and then to score."""
        return 0.0

    def on_embeddings(self) -> Self:
        """The form that suits a network's last features."""
        return self

    def for_folds(self) -> Self:
        """Itself with its fitted hyperparameters fixed, so that the scores of other fits are on its scale."""
        return self

    def reported(self) -> dict[str, float]:
        """Fitted hyperparameters."""
        return {}

    def notes(self) -> list[str]:
        return []

    def settings(self) -> dict[str, Any]:
        """Plain values from which `rebuilt` makes it again."""
        names = [entry.name for entry in fields(self)] if hasattr(self, "__dataclass_fields__") else []  # type: ignore[arg-type]
        return {name: getattr(self, name) for name in names}

    @classmethod
    def rebuilt(cls, settings: dict[str, Any], own_model: Any) -> Self:
        return cls(**settings)

    def estimator_arguments(self) -> dict[str, Any]:
        """What `OODDetector` takes to use this scorer."""
        return {"model": self}
