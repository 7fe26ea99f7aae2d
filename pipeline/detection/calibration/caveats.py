"""Why a false-alarm rate may not hold, in words."""

import numpy as np

from pipeline.detection.calibration.conformal import rows_to_flag
from pipeline.detection.calibration.grouping import COPIES, GROUPS, Grouping

_PARTS = 5
_NEARLY_ALL = 0.8
# Fewer repeats than this share of the rows hardly move the threshold.
_NOTABLE_REPEATS = 0.1


def few_independent_rows(held_out: Grouping, scores: np.ndarray, design_effect: float, rate: float) -> str:
    """If the `held_out` rows tell too little for this rate: what each part of them shows against the others."""
    independent = len(scores) / design_effect
    if held_out.kind == GROUPS:
        independent = min(independent, len(held_out.sizes))
    if independent >= min(2 * rows_to_flag(rate), _NEARLY_ALL * len(scores)):
        return ""
    what = "groups" if held_out.kind == GROUPS else "periods"
    text = (
        f"The false-alarm rate may be far from {rate:g}: the {len(scores):,} held-out rows tell only as much as "
        f"about {max(1, round(independent))} that {'is' if round(independent) <= 1 else 'are'} independent."
    )
    parts = held_out.labels * min(_PARTS, len(held_out.sizes)) // len(held_out.sizes)
    if parts.max() > 0:
        shares = [
            np.mean(scores[parts == part] > np.quantile(scores[parts != part], 1 - rate, method="higher"))
            for part in range(parts.max() + 1)
        ]
        text += (
            f" With a threshold from the others, held-out {what} had {min(shares):.0%} to {max(shares):.0%} flagged."
        )
    return f"{text} The threshold is raised to allow for that. Fit on more {what}."


def repeated_rows(grouping: Grouping, rate: float, prefix: str = "") -> str:
    """If so many rows may be copies that caution costs detections."""
    rows, distinct = len(grouping.labels), len(grouping.sizes)
    if grouping.kind != COPIES or rows - distinct <= _NOTABLE_REPEATS * rows:
        return ""
    text = f"{rows - distinct:,} of {rows:,} rows repeat another, and the data cannot tell whether they are copies."
    if distinct < 2 * rows_to_flag(rate):
        text += f" If they are, the {distinct} distinct ones are too few rows for a steady rate of {rate:g}."
    return (
        f"{text} The threshold allows for both, and so may flag fewer than the rate. "
        f"If each row is an observation of its own, give {prefix}groups a different value for each."
    )
