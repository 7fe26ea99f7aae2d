"""The rows that a program hands to a detector, with their target, groups and time: read, checked and typed."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.inputs.tables.columns import ON_REQUEST, Wishes, names_in, read_columns
from pipeline.inputs.tables.declared_bounds import Bounds, sound_rows
from pipeline.inputs.tables.frames import GivenRows, as_frame, named_frame, typed_chunks
from pipeline.inputs.tables.schema import FAULT, Schema
from pipeline.inputs.tables.times import as_times
from pipeline.support.errors import InputError
from pipeline.support.text import as_label, find_names, listed
from pipeline.support.warning import warn, warn_of_no_effect


class RowLabels(NamedTuple):
    """Each is None, a column's name, or a value for each row."""

    y: Any = None
    groups: Any = None
    time: Any = None


class TypedRows(NamedTuple):
    """Faulty rows are left out. The index gives the others' places among the rows that were handed over."""

    x: pd.DataFrame
    y: pd.Series | None
    groups: pd.Series | None
    time: pd.Series | None


def _is_name(given: Any) -> bool:
    return isinstance(given, str | int)


def column_named(frame: pd.DataFrame, name: Any) -> pd.Series | None:
    (place,) = find_names([str(name)], list(map(str, frame.columns)))
    return None if place is None else frame.iloc[:, place]


def for_each_row(frame: pd.DataFrame, given: Any, what: str) -> pd.Series | None:
    """`given` is None, a column's name, or values."""
    if given is None:
        return None
    if _is_name(given):
        column = column_named(frame, given)
        if column is None:
            raise InputError(f"{what}: X has no column {given!r}; it has {listed(list(frame), 20)}")
        given = column.rename(str(column.name))
    values = np.asarray(given)
    if values.shape not in ((len(frame),), (len(frame), 1)):
        raise InputError(f"X has {len(frame)} rows, but {what} has shape {values.shape}")
    name = given.columns[0] if isinstance(given, pd.DataFrame) else getattr(given, "name", None)
    return pd.Series(values.ravel(), name=name if isinstance(name, str) else None).infer_objects()


def _sound_rows(features: pd.DataFrame, frame: pd.DataFrame, bounds: Bounds, labels: RowLabels) -> TypedRows:
    """`features` are the typed columns of the `frame`."""
    is_sound, note = sound_rows(features, bounds)
    warn(note)
    y = for_each_row(frame, labels.y, "y")
    groups = for_each_row(frame, labels.groups, "groups")
    time = for_each_row(frame, labels.time, "time")
    if groups is not None:
        groups = groups.map(as_label)
    if time is not None:
        time = pd.Series(as_times(time, "time"), name=time.name)
    x = features.drop(columns=FAULT, errors="ignore").reset_index(drop=True)
    y, groups, time = (None if values is None else values[is_sound] for values in (y, groups, time))
    return TypedRows(x[is_sound], y, groups, time)


@dataclass(frozen=True)
class TrainingFrame:
    """A `frame` whose columns have their roles. The `unused` ones may show which rows belong together."""

    frame: pd.DataFrame
    schema: Schema
    features: pd.DataFrame
    unused: pd.DataFrame

    @classmethod
    def of(cls, X: Any, wishes: Wishes, bad_cells: str) -> "TrainingFrame":
        """It warns of what it leaves out."""
        frame = as_frame(X)
        source = GivenRows(frame, flags_bad_cells=bad_cells == "flag")
        wanted = names_in(wishes.keep)
        absent = [name for name, place in zip(wanted, find_names(wanted, source.names), strict=True) if place is None]
        warn_of_no_effect([f"keep={name!r}" for name in absent], "as X has no such column")
        kept = [name for name in wanted if name not in absent]
        aside = [str(name) for name in wishes.aside if _is_name(name) and column_named(frame, name) is not None]
        columns = read_columns(source, replace(wishes, keep=kept, aside=aside))
        for reason, names in columns.left_out.items():
            if reason != ON_REQUEST:
                warn(f"left out {listed(names)} ({reason}); keep=[…] keeps a column")
        schema = replace(columns.schema, given=source.names if source.names != columns.schema.names else [])
        return cls(frame, schema, columns.features(schema), columns.unused())

    def rows(self, bounds: Bounds, labels: RowLabels) -> TypedRows:
        rows = _sound_rows(self.features, self.frame, bounds, labels)
        if len(rows.x) < 3:
            raise InputError(f"X has {len(rows.x)} sample(s), which leaves fewer than two to train on")
        return rows


def further_rows(X: Any, schema: Schema, bounds: Bounds, bad_cells: str, labels: RowLabels) -> TypedRows:
    """More ordinary rows, read as the training rows were."""
    frame = named_frame(X, schema)
    features = pd.concat(typed_chunks(frame, schema, flags_bad_cells=bad_cells == "flag"))
    return _sound_rows(features, frame, bounds, labels)
