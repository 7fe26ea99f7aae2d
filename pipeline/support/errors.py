"""The package's errors, and checks of plain values. Imports nothing heavy."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """Input that the user can mend: a setting, a file or an array.

    It is a `ValueError`. The command line shows the message without a traceback.
    """


class MismatchError(InputError):
    """Choices that are each sound, and cannot go together. A sweep skips such a job."""


class DataUnavailableError(InputError):
    """A data set is neither on disk nor downloadable."""


class ConvergenceWarning(UserWarning):
    """A sampler's draws have failed the limits on R-hat, effective sample size or divergences.

    The posterior is returned all the same, with `diagnostics.converged` false.
    """


def require_positive(name: str, value: float, *, or_zero: bool = False) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or value < 0 or (value == 0 and not or_zero):
        kind = "zero or a positive number" if or_zero else "a positive number"
        raise InputError(f"{name} must be {kind}, not {value!r}")


def require_count(name: str, value: int, minimum: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}")


def require_fraction(name: str, value: float) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}")


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"unknown {name} {value!r}; choose from {', '.join(map(str, choices))}")
