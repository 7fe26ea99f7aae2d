"""Numbers as a reader sees them."""

import math
from typing import Protocol


class Unit(Protocol):
    """What decides the digits of a quantity."""

    @property
    def is_percentage(self) -> bool: ...

    @property
    def is_count(self) -> bool: ...


def last_place(unit: Unit, value: float) -> float:
    """The size of the last digit that `number` shows. That of a percentage is given as a fraction."""
    if unit.is_percentage:
        return 1e-4
    if unit.is_count or abs(value) >= 100:
        return 1
    if 0 < abs(value) < 0.0005:
        return 10 ** math.floor(math.log10(abs(value)))
    return 1e-3


def number(unit: Unit, value: float, beside: float | None = None) -> str:
    """A spread has the digits of the value that it is `beside`."""
    place = last_place(unit, value if beside is None else beside)
    if unit.is_percentage:
        text = f"{100 * value:.2f}"
    elif place == 1:
        text = f"{value:.0f}"
    elif place == 1e-3:
        text = f"{value:.3f}"
    else:
        text = f"{value:.0e}"
    if float(text) == 0:
        text = text.lstrip("-").removesuffix("e+00")
    return with_true_minus(text)


def with_spread(unit: Unit, value: float, spread: float) -> str:
    if math.isnan(spread):
        return number(unit, value)
    if 100 <= abs(value) < 10_000 and spread < 10:
        return with_true_minus(f"{value:.1f} ± {spread:.1f}")
    return f"{number(unit, value)} ± {number(unit, spread, beside=value)}"


def with_true_minus(text: str) -> str:
    """Unlike a hyphen, a minus sign starts no formula in a spreadsheet."""
    return text.replace("-", "−")
