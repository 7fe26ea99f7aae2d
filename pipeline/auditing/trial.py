"""How one method has fared in an audit."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from pipeline.auditing.entries import BASELINE, HALVES, LAYER, VIEWS
from pipeline.core.types import Metric, Quantity

# Of in-distribution rows, and of OOD rows.
ScorePair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Trial:
    """`scores` holds the method's own scores for each OOD set, on the report's rows.

    `thresholds` are where those are flagged. `selection` is the mean share flagged of the OOD rows kept for the
    choice, and then the same in resamples that all methods share.
    """

    name: str
    inference: str
    converged: bool
    selection: np.ndarray
    scores: dict[str, ScorePair]
    thresholds: dict[str, float]
    metrics: list[Metric]

    @property
    def is_prior(self) -> bool:
        return self.inference not in (BASELINE, VIEWS, LAYER, *HALVES)

    def rows(self, quantity: Quantity) -> list[Metric]:
        return [row for row in self.metrics if row.metric == quantity.name]


def share_of(quantity: Quantity, flags: np.ndarray, ood_set: str = "", design_effect: float = 1.0) -> Metric:
    """With Wilson's 95% interval, (p + c/2 ± √(c p(1 − p) + c²/4)) / (1 + c), where c = 1.96²/n.

    `design_effect` rows count as one in n.
    """
    share = float(flags.mean())
    pull = norm.ppf(0.975) ** 2 / max(1.0, len(flags) / design_effect)
    centre = (share + pull / 2) / (1 + pull)
    half_width = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return quantity.of(share, ood_set=ood_set, low=max(0.0, centre - half_width), high=min(1.0, centre + half_width))
