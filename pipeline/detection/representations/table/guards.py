"""Three checks of a row that need no scorer. Many priors miss what they find."""

import numpy as np

from pipeline.detection.reading import Alarms
from pipeline.detection.representations.table.encoding import UNSEEN, Encoder

GUARDS = UNFAMILIAR, OUT_OF_RANGE, COLLAPSED = range(3)
_STRONGEST = 1e6
# From this many numbers on, even centred rows keep well away from zero.
_MANY_NUMBERS = 16
_ROUNDED_ZERO = 1e-6


def _beyond(encoder: Encoder, cells: np.ndarray) -> np.ndarray:
    """How far each number lies outside its range, in units of its slack. Zero up to one unit."""
    numbers = encoder.numbers
    values = encoder.filled(cells)
    with np.errstate(over="ignore"):
        beyond = np.maximum(numbers.low - values, values - numbers.high) / numbers.slack
    return np.where(beyond > 1, beyond.clip(max=_STRONGEST), 0)


def _too_small(encoder: Encoder, cells: np.ndarray) -> np.ndarray:
    """In columns of one sign: 1 + log(least / value) for values nearer to zero than `least`. Otherwise zero.

    The other sign counts as a millionth of `least`, and so does zero where training had none. A value that is
    nearer to zero than a millionth of `least` is taken for a rounded zero where training had zeros.
    """
    numbers = encoder.numbers
    with np.errstate(over="ignore"):
        ratios = encoder.filled(cells) / np.where(numbers.least != 0, numbers.least, np.nan)
    is_ordinary_zero = (numbers.low * numbers.high == 0) & (np.abs(ratios) < _ROUNDED_ZERO)
    return np.where((ratios < 1) & ~is_ordinary_zero, 1 - np.log(ratios.clip(1e-6, 1)), 0)


def odd_cells(encoder: Encoder, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The strength of each cell as unfamiliar, and as out of range.

    A changed constant and a gap in a column that had none are unfamiliar, with strength one. An unseen category has
    1 − novelty.
    """
    numbers = encoder.numbers
    beyond = _beyond(encoder, cells)

    unfamiliar = np.zeros(cells.shape)
    is_new_gap = np.isnan(cells[:, numbers.place]) & ~numbers.has_gaps
    is_changed_constant = (beyond > 0) & (numbers.scale == 0)
    unfamiliar[:, numbers.place] = is_new_gap | is_changed_constant
    for place, column in encoder.categorical.items():
        unfamiliar[cells[:, place] == UNSEEN, place] = 1 - column.novelty

    outside = np.zeros(cells.shape)
    off_constant = np.abs(encoder.filled(cells) - numbers.centre) / np.where(numbers.far > 0, numbers.far, np.inf)
    of_constants = np.where(off_constant > 1, off_constant.clip(max=_STRONGEST), 0)
    of_varying = np.maximum(beyond, _too_small(encoder, cells))
    outside[:, numbers.place] = np.where(numbers.scale > 0, of_varying, of_constants)
    return unfamiliar, outside


def _uncentred(encoder: Encoder, cells: np.ndarray) -> np.ndarray:
    varies = encoder.numbers.scale > 0
    with np.errstate(over="ignore"):
        return (encoder.filled(cells)[:, varies] / encoder.numbers.scale[varies]).clip(-1e150, 1e150)


def least_length(encoder: Encoder, cells: np.ndarray) -> float:
    """Half the length that 99% of these training rows exceed. Zero if rows near zero are ordinary."""
    rows = _uncentred(encoder, cells)
    short, typical = np.quantile(np.linalg.norm(rows, axis=1), [0.01, 0.5])
    is_shell = short > 0.75 * typical
    is_off_centre = np.linalg.norm(np.median(rows, 0)) > typical / 2
    keeps_away = is_shell or is_off_centre or rows.shape[1] >= _MANY_NUMBERS
    return float(short / 2) if keeps_away and short > typical / 5 else 0.0


def alarms(encoder: Encoder, least: float, cells: np.ndarray) -> Alarms:
    """Unfamiliar cells, the number farthest out of range, and by how many times a row is shorter than `least`."""
    unfamiliar, outside = odd_cells(encoder, cells)
    strengths = np.zeros((len(cells), len(GUARDS)))
    strengths[:, UNFAMILIAR] = np.maximum(unfamiliar.max(1), (unfamiliar == 1).sum(1))
    strengths[:, OUT_OF_RANGE] = outside.max(1)
    if least:
        times = least / np.linalg.norm(_uncentred(encoder, cells), axis=1).clip(least / _STRONGEST)
        strengths[:, COLLAPSED] = np.where(times > 1, times, 0)

    weights = np.zeros_like(strengths)
    weights[:, UNFAMILIAR] = np.sqrt(strengths[:, UNFAMILIAR])
    # Quadratic, as a squared distance is: the tail of a skewed column weighs little, and 20 sd of a normal one, one.
    weights[:, OUT_OF_RANGE] = np.square((strengths[:, OUT_OF_RANGE] - 1).clip(0) / 10).clip(max=_STRONGEST)
    weights[:, COLLAPSED] = (strengths[:, COLLAPSED] - 1).clip(0)
    return Alarms(strengths, weights)
