"""The contract of reasons for flags, and the reasons that suit any kind of input."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

_NEAREST_NAMED = 3


class Reason(NamedTuple):
    """`column` is the one that the words name first, if any."""

    words: str
    column: str = ""


class Explainer(Protocol):
    def reasons(self, reading: Any, flagged: np.ndarray, by_scorer: np.ndarray) -> list[Reason]:
        """For the `flagged` rows of a reading. `by_scorer` tells which of them the scorer flags without guards."""

    def discreet_reasons(self, reading: Any, flagged: np.ndarray, by_scorer: np.ndarray) -> list[Reason]:
        """The same, with nothing of the training inputs."""


@dataclass(frozen=True)
class NearestInputs:
    """Names the nearest of some training inputs, which have these `features` and `names`."""

    features: Tensor
    names: Sequence[str]

    def nearest(self, features: Tensor, count: int) -> Tensor:
        """The places of `count` training inputs for each row, the nearest first."""
        return torch.cdist(features, self.features).topk(min(count, len(self.features)), largest=False).indices

    def reasons(self, reading: Any, flagged: np.ndarray, by_scorer: np.ndarray) -> list[Reason]:
        reasons = []
        for places in self.nearest(reading.features[flagged], _NEAREST_NAMED).tolist():
            names = ", ".join(self.names[place] for place in places)
            reasons.append(Reason(f"most like the training inputs {names}"))
        return reasons

    def discreet_reasons(self, reading: Any, flagged: np.ndarray, by_scorer: np.ndarray) -> list[Reason]:
        return [Reason("unlike the training inputs")] * len(flagged)


class NearestByCosine(NearestInputs):
    """As encoders are trained to be compared."""

    @cached_property
    def _directions(self) -> Tensor:
        return normalize(self.features)

    def nearest(self, features: Tensor, count: int) -> Tensor:
        return (features.float() @ self._directions.T).topk(min(count, len(self.features))).indices
