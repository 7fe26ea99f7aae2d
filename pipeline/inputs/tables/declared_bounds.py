"""The limits that a user has declared for columns of numbers."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pipeline.inputs.tables.schema import FAULT, Schema
from pipeline.support.errors import InputError
from pipeline.support.text import find_names, listed

# The lower and the upper limit of some columns. None is no limit.
Bounds = dict[str, list[float | None]]


def _is_limit(limit: Any) -> bool:
    return limit is None or (isinstance(limit, Real) and not math.isnan(limit))


def _limits(name: str, given: Any) -> list[float | None]:
    limits = list(given) if pd.api.types.is_list_like(given) else []
    if len(limits) != 2 or not all(map(_is_limit, limits)):
        raise InputError(f"the bounds of {name!r} must be a lower and an upper number, or None for no limit: {given!r}")
    if None not in limits and limits[0] > limits[1]:
        raise InputError(f"the lower bound of {name!r} lies above its upper one: {given!r}")
    return [None if limit is None or math.isinf(limit) else float(limit) for limit in limits]


def checked_bounds(given: Mapping[Any, Any] | None, schema: Schema) -> Bounds:
    """Under the schema's own spelling of each name."""
    if not given:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"bounds must map columns to their limits, as in {{'price': (0, None)}}, not {given!r}")
    names = list(map(str, given))
    numeric = list(schema.units)
    bounds = {}
    for name, place, limits in zip(names, find_names(names, numeric), given.values(), strict=True):
        if place is None:
            raise InputError(f"bounds: {name!r} is no feature that holds numbers; those are {listed(numeric, 20)}")
        bounds[numeric[place]] = _limits(name, limits)
    return bounds


def faults_of(x: pd.DataFrame, bounds: Bounds) -> np.ndarray | None:
    """For each row, its bad cell or broken bound in words, or empty text. None if no row can have one."""
    if FAULT in x.columns:
        faults = x[FAULT].to_numpy(object, na_value="", copy=True)
    elif bounds:
        faults = np.full(len(x), "", object)
    else:
        return None
    for name, (low, high) in bounds.items():
        values = x[name].to_numpy(float)
        for limit, is_beyond, side in ((low, np.less, "below"), (high, np.greater, "above")):
            if limit is None:
                continue
            for row in np.flatnonzero(is_beyond(values, limit) & (faults == "")):
                faults[row] = f"{name} = {values[row]:.10g} is {side} its declared bound of {limit:.10g}"
    return faults


def sound_rows(x: pd.DataFrame, bounds: Bounds) -> tuple[np.ndarray, str]:
    """Which training rows have neither a bad cell nor a broken bound, and a note on any others."""
    faults = faults_of(x, bounds)
    if faults is None or (faults == "").all():
        return np.ones(len(x), bool), ""
    is_sound = faults == ""
    rows = x.index[~is_sound].tolist()
    return is_sound, f"Left out {len(rows):,} faulty row(s): {listed(rows)}. In the first, {faults[~is_sound][0]}."
