"""The limits that a user has declared for columns of numbers."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pipeline.inputs.tables.schema import FAULT, Schema
from pipeline.support.errors import InputError
from pipeline.support.text import find_names, listed

Bounds = dict[str, list[float | None]]


def _limits(name: str, given: Any) -> list[float | None]:
    limits = list(given) if pd.api.types.is_list_like(given) else []
    if len(limits) != 2 or not all(own is None or (isinstance(own, Real) and own == own) for own in limits):
        raise InputError(f"the bounds of {name!r} must be a lower and an upper number, or None for no limit: {given!r}")
    if None not in limits and limits[0] > limits[1]:
        raise InputError(f"the lower bound of {name!r} lies above its upper one: {given!r}")
    return [None if own is None or np.isinf(own) else float(own) for own in limits]


def checked_bounds(given: Mapping[Any, Any] | None, schema: Schema) -> Bounds:
    """Under the schema's own spelling of each name."""
    if not isinstance(given := given or {}, Mapping):
        raise InputError(f"bounds must map columns to their limits, as in {{'price': (0, None)}}, not {given!r}")
    names, numbers, bounds = list(map(str, given)), list(schema.units), {}
    for name, place, limits in zip(names, find_names(names, numbers), given.values(), strict=True):
        if place is None:
            raise InputError(f"bounds: {name!r} is no feature that holds numbers; those are {listed(numbers, 20)}")
        bounds[numbers[place]] = _limits(name, limits)
    return bounds


def faults_of(x: pd.DataFrame, bounds: Bounds) -> np.ndarray | None:
    """For each row, its bad cell or broken bound in words, or empty text. None if no row can have one."""
    if not bounds and FAULT not in x.columns:
        return None
    faults = x[FAULT].to_numpy(object, na_value="", copy=True) if FAULT in x.columns else np.full(len(x), "", object)
    for name, (low, high) in bounds.items():
        values = x[name].to_numpy(float)
        for limit, is_beyond, side in ((low, np.less, "below"), (high, np.greater, "above")):
            for row in () if limit is None else np.flatnonzero(is_beyond(values, limit) & (faults == "")):
                faults[row] = f"{name} = {values[row]:.10g} is {side} its declared bound of {limit:.10g}"
    return faults


def sound_rows(x: pd.DataFrame, bounds: Bounds) -> tuple[np.ndarray, str]:
    """Which training rows have neither a bad cell nor a broken bound, and a note on any others."""
    if (faults := faults_of(x, bounds)) is None or (is_sound := faults == "").all():
        return np.ones(len(x), bool), ""
    rows = x.index[~is_sound].tolist()
    return is_sound, f"Left out {len(rows):,} faulty row(s): {listed(rows)}. In the first, {faults[~is_sound][0]}."
