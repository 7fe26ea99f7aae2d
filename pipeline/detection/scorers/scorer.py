"""The contract of a scorer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Self

from torch import Tensor

from pipeline.core.naming import Presets, presets_of
from pipeline.core.storage import Tensors
from pipeline.detection.learner import Learner
from pipeline.inference.posterior import CLOSED_FORM, Diagnostics, Posterior

Call = Callable[..., Tensors]


class Needs(StrEnum):
    """What a scorer reads of a network, which so must be recorded or fitted. Saved detectors hold the values."""

    FEATURES = "features"
    BLOCKS = "blocks"
    LOGITS = "logits"
    LAPLACE = "laplace"
    RGPR = "rgpr"


POSTERIORS = (Needs.LAPLACE, Needs.RGPR)


def directly(function: Call, *arguments: Any) -> Tensors:
    return function(*arguments)


def _learn(scorer: "Scorer", features: Any, y: Tensor | None, seed: int) -> Tensors:
    return scorer.learn(features, y, seed)


@dataclass(frozen=True)
class FitReport:
    """What an audit says of a fitted scorer. The reverse test follows the gradient of the `gp`'s variance."""

    diagnostics: Diagnostics = CLOSED_FORM
    hyperparameters: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    is_approximate: bool = False
    gp: Posterior | None = None


class Scorer(Learner, ABC):
    """Ranks inputs by how outlying their features are. Subclass it as a dataclass, with `learn` and `score`.

    It then works in both detectors, in audits and in RGPR's table. Its fields are saved with a detector, and may be
    plain values, models or other scorers.

    Attributes
    ----------
    state : dict of tensors
        What `learn` has returned.

    Examples
    --------
    >>> class FromMean(bo.Scorer):
    ...     def learn(self, features, y, seed):
    ...         return {"mean": features.mean(0)}
    ...
    ...     def score(self, features):
    ...         return (features - self.state["mean"]).norm(dim=1)
    >>> bo.OODDetector(FromMean()).fit(bo.two_rings().x_test).predict([[0, 3.5], [0, 30]])
    array([ 1, -1])
    """

    # Its name in a table.
    label = ""
    needs = Needs.FEATURES
    # Whether an encoder of pictures must read their patches for it.
    reads_patches = False
    # Whether it is fitted to patches, and so has `patch_scores`.
    has_patches = False
    # As `presets`, for the names that `NetworkDetector` takes.
    network_presets: ClassVar[Presets] = {}

    @abstractmethod
    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        """Its `state`, from `features` of shape (rows, features). Anything random should follow from `seed`.

        `y` holds class indices as integers, or a standardised target, or is None.
        """

    @abstractmethod
    def score(self, features: Tensor) -> Tensor:
        """One number for each row of `features`, which rises with outlyingness. Infinity and NaN count as highest."""

    def outputs(self, features: Tensor) -> tuple[Tensor | None, Tensor]:
        """Predictions for `features`, if it makes any, and the scores. Classes are ±1, in one column for two."""
        return None, self.score(features)

    def takes(self, reading: Any) -> Any:
        """What `learn` and `score` get of a `reading`. It is a copy, since other scorers share the reading."""
        return reading.features.clone()

    def fit(self, features: Any, y: Tensor | None = None, seed: int = 0, call: Call = directly) -> Self:
        """A copy that has learned from `features`, `y` and `seed`. `call` may put the work through a cache."""
        return self.with_state(call(_learn, self, features, y, seed))

    def twin(self) -> "Scorer | None":
        """A fitted scorer may offer one that is quick to fit on fewer rows, and scores on the same scale.

        A detector is then calibrated by cross-validation, and so trains on all rows.
        """
        return None

    def report(self) -> FitReport:
        """What an audit says of the fit."""
        return FitReport()


def network_scorers() -> dict[str, Callable[[], Scorer]]:
    return presets_of(Scorer, attribute="network_presets")
