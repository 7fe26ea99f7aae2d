"""The arguments of `OODDetector.fit` and `update`, as typed rows."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.detection.calibrating import Examples
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.dependence.among_rows import TableSearch
from pipeline.detection.estimators.table_scorers import default_scorer
from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.representations.table.table import TableRows
from pipeline.inputs.tables.columns import ON_REQUEST, Wishes, names_in, read_columns
from pipeline.inputs.tables.declared_bounds import sound_rows
from pipeline.inputs.tables.frames import GivenRows, as_frame, lacks_names, named_frame, typed_chunks
from pipeline.inputs.tables.schema import FAULT, Schema
from pipeline.inputs.tables.times import as_times
from pipeline.support.errors import InputError, warn_of_no_effect
from pipeline.support.text import as_label, find_names, listed

_ROWS_FOR_ORDER, _CLEARLY_WORSE = 1000, 0.1


def _is_name(given: Any) -> bool:
    return isinstance(given, str | int)


def _column(frame: pd.DataFrame, name: Any) -> pd.Series | None:
    (place,) = find_names([str(name)], list(map(str, frame.columns)))
    return None if place is None else frame.iloc[:, place]


def for_each_row(frame: pd.DataFrame, given: Any, what: str) -> pd.Series | None:
    """`given` is None, a column's name, or values."""
    if given is None:
        return None
    if _is_name(given):
        if (column := _column(frame, given)) is None:
            raise InputError(f"{what}: X has no column {given!r}; it has {listed(list(frame), 20)}")
        given = column.rename(str(column.name))
    if (values := np.asarray(given)).shape not in ((len(frame),), (len(frame), 1)):
        raise InputError(f"X has {len(frame)} rows, but {what} has shape {values.shape}")
    name = given.columns[0] if isinstance(given, pd.DataFrame) else getattr(given, "name", None)
    return pd.Series(values.ravel(), name=name if isinstance(name, str) else None).infer_objects()


def _ordinary(x: pd.DataFrame, frame: pd.DataFrame, table: TableRows, y: Any, groups: Any, time: Any) -> OrdinaryRows:
    """`x` is the typed `frame`. Faulty rows are left out, and the index gives the others' places in the `frame`."""
    is_sound, note = sound_rows(x, table.bounds)
    if note:
        warnings.warn(note, stacklevel=6)
    y, groups, time = (for_each_row(frame, *own) for own in ((y, "y"), (groups, "groups"), (time, "time")))
    if groups is not None:
        groups = groups.map(as_label)
    if time is not None:
        time = pd.Series(as_times(time, "time"), name=time.name)
    x = x.drop(columns=FAULT, errors="ignore").reset_index(drop=True)
    y, groups, time = (None if values is None else values[is_sound] for values in (y, groups, time))
    return OrdinaryRows(x[is_sound], y, groups, time)


def training_schema(X: Any, wishes: Wishes, bad_cells: str) -> tuple[pd.DataFrame, Schema, pd.DataFrame, pd.DataFrame]:
    """`X` as a frame, its schema, its typed features, and its unused columns. It warns of what it leaves out."""
    source = GivenRows(frame := as_frame(X), flags_bad_cells=bad_cells == "flag")
    kept = names_in(wishes.keep)
    absent = [name for name, place in zip(kept, find_names(kept, source.names), strict=True) if place is None]
    warn_of_no_effect([f"keep={name!r}" for name in absent], "as X has no such column", 5)
    aside = [str(name) for name in wishes.aside if _is_name(name) and _column(frame, name) is not None]
    columns = read_columns(source, replace(wishes, keep=[name for name in kept if name not in absent], aside=aside))
    for reason, names in columns.left_out.items():
        if reason != ON_REQUEST:
            warnings.warn(f"left out {listed(names)} ({reason}); keep=[…] keeps a column", stacklevel=5)
    schema = replace(columns.schema, given=source.names if source.names != columns.schema.names else [])
    return frame, schema, columns.features(schema), columns.unused()


def first_rows(x: pd.DataFrame, frame: pd.DataFrame, table: TableRows, *given: Any, calibration: Any) -> OrdinaryRows:
    """`given` are the target, the groups and the time."""
    rows = _ordinary(x, frame, table, *given)
    if len(rows.x) < 3:
        raise InputError(f"X has {len(rows.x)} sample(s), which leaves fewer than two to train on")
    if calibration is not None:
        rows.calibration = _typed(calibration, table, None, None, None).x
        if rows.calibration.empty:
            raise InputError("calibration holds no rows")
    return rows


def new_frame(X: Any, table: TableRows) -> pd.DataFrame:
    """Under the training columns' names. An audit has sorted those, so an array in its file's order is refused."""
    schema = table.schema
    frame = named_frame(X, schema)
    if not (schema.was_sorted and schema.file_order and lacks_names(X, as_frame(X), schema)):
        return frame
    some, numbers = frame.head(_ROWS_FOR_ORDER), table.encoder.numbers
    names = [name for name in table.encoder.names[numbers.place] if name in some]

    def misfit(order: list[str]) -> float:
        values = some.set_axis(order, axis=1)[names].apply(pd.to_numeric, errors="coerce")
        limits = pd.DataFrame({"low": numbers.low, "high": numbers.high}, table.encoder.names[numbers.place]).loc[names]
        return float(1 - (values.ge(limits["low"]) & values.le(limits["high"])).to_numpy().mean())

    if names and misfit(schema.columns) > _CLEARLY_WORSE + misfit(schema.file_order):
        raise InputError(
            f"X has no column names, and its values fit the audited file's order, {listed(schema.file_order)}. An "
            "array must have the order of feature_names_in_; pass a data frame with the columns' names"
        )
    return frame


def _typed(X: Any, table: TableRows, *given: Any) -> OrdinaryRows:
    frame = named_frame(X, table.schema)
    x = pd.concat(typed_chunks(frame, table.schema, flags_bad_cells=table.bad_cells == "flag"))
    return _ordinary(x, frame, table, *given)


def _following(known: pd.Series, what: str, count: int) -> Any:
    """For new rows without a column that the fit had found by itself: they come last, or are each a new group."""
    steps = np.arange(1, count + 1)
    return known.max() + steps if what == "time" else [f"row {place}" for place in len(known) + steps]


def more_rows(known: OrdinaryRows, X: Any, table: TableRows, **given: Any) -> OrdinaryRows:
    """The `known` rows and those of `X`. The target, groups or time that is not `given` is sought by its name."""
    frame = named_frame(X, table.schema)
    for what, own in given.items():
        if (before := getattr(known, what)) is None:
            if own is not None:
                raise InputError(f"the detector was fitted without {what}, so update cannot take it; fit it anew")
        elif own is None and before.name is not None and _column(frame, before.name) is not None:
            given[what] = before.name
        elif own is None and what != "y" and known.found:
            given[what] = _following(before, what, len(frame))
        elif own is None and what != "y":
            raise InputError(f"the detector was fitted with {what}, so update needs {what} for the new rows")
    more = _typed(frame, table, given["y"], given["groups"], given["time"])
    if known.y is not None and more.y is not None:
        # A file's classes are text, where a frame's may be numbers.
        spelled = {as_label(label): label for label in known.y.dropna().unique()}
        is_text = known.y.dropna().map(type).eq(str).all()
        more.y = more.y.map(lambda label: spelled.get(text := as_label(label), (text or None) if is_text else label))
    return known.extended(more)


def with_dependence(
    table: TableRows, rows: OrdinaryRows, unused: pd.DataFrame, kept: Any, task: str, seed: int
) -> tuple[TableRows, OrdinaryRows, Grouping | None]:
    """How the rows belong together, as given or as found. A column that is found to name their groups is no feature.

    The user has asked for the columns `kept` as features.
    """
    if rows.groups is not None or rows.time is not None or rows.calibration is not None:
        return table, rows, rows.grouping
    names = table.schema.names
    features = [names[place] for place in find_names([*kept, *table.bounds], names) if place is not None]
    examples = Examples(table, rows.x, rows.y, task, seed)
    found = TableSearch(examples, unused, features, default_scorer(table.scaling)).found()
    if found is None:
        return table, rows, None
    if found.groups is not None or found.time is not None:
        rows = replace(rows, groups=found.groups, time=found.time, found=found.grouping.found)
    if found.groups is not None and found.groups.name in names:
        rows = replace(rows, x=rows.x.drop(columns=found.groups.name))
        table = replace(table, schema=table.schema.without(str(found.groups.name)))
    return table, rows, found.grouping
