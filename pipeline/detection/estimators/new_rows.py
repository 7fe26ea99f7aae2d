"""Rows for a table's detector that is already fitted: to be scored, or to be added to its own."""

from typing import Any

import numpy as np
import pandas as pd

from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.representations.table.table import TableRows
from pipeline.inputs.tables.frames import as_frame, lacks_names, named_frame
from pipeline.inputs.tables.handed_rows import RowLabels, column_named, further_rows
from pipeline.support.errors import InputError
from pipeline.support.text import as_label, listed

_ROWS_FOR_ORDER = 1000
_CLEARLY_WORSE = 0.1


def _share_out_of_range(frame: pd.DataFrame, table: TableRows) -> float:
    """Of the cells in the columns of numbers, against their training range."""
    numbers = table.encoder.numbers
    limits = pd.DataFrame({"low": numbers.low, "high": numbers.high}, table.encoder.names[numbers.place])
    limits = limits[limits.index.isin(frame.columns)]
    if limits.empty:
        return 0.0
    values = frame[limits.index].apply(pd.to_numeric, errors="coerce")
    return float(1 - (values.ge(limits["low"]) & values.le(limits["high"])).to_numpy().mean())


def new_frame(X: Any, table: TableRows) -> pd.DataFrame:
    """Under the training columns' names. An audit has sorted those, so an array in its file's order is refused."""
    schema = table.schema
    frame = named_frame(X, schema)
    if not (schema.was_sorted and schema.file_order and lacks_names(X, as_frame(X), schema)):
        return frame
    as_sorted = frame.head(_ROWS_FOR_ORDER)
    as_in_file = as_sorted.set_axis(schema.file_order, axis=1)
    if _share_out_of_range(as_sorted, table) > _CLEARLY_WORSE + _share_out_of_range(as_in_file, table):
        raise InputError(
            f"X has no column names, and its values fit the audited file's order, {listed(schema.file_order)}. An "
            "array must have the order of feature_names_in_; pass a data frame with the columns' names"
        )
    return frame


def _label_for_update(what: str, given: Any, known: OrdinaryRows, frame: pd.DataFrame) -> Any:
    """The new rows' y, groups or time. What is not `given` is sought by the name that it had."""
    before = getattr(known, what)
    if before is None and given is not None:
        raise InputError(f"the detector was fitted without {what}, so update cannot take it; fit it anew")
    if before is None or given is not None:
        return given
    if before.name is not None and column_named(frame, before.name) is not None:
        return before.name
    if what == "y":
        return None
    if not known.found:
        raise InputError(f"the detector was fitted with {what}, so update needs {what} for the new rows")
    # The fit had found the column by itself. Without it, new rows come last, or are each a new group.
    steps = np.arange(1, len(frame) + 1)
    return before.max() + steps if what == "time" else [f"row {place}" for place in len(before) + steps]


def _spelled_as(known: pd.Series, y: pd.Series) -> pd.Series:
    """A file's classes are text, where a frame's may be numbers."""
    spellings = {as_label(label): label for label in known.dropna().unique()}
    is_text = known.dropna().map(type).eq(str).all()

    def respelled(label: Any) -> Any:
        text = as_label(label)
        if text in spellings:
            return spellings[text]
        return (text or None) if is_text else label

    return y.map(respelled)


def extended(known: OrdinaryRows, frame: pd.DataFrame, table: TableRows, given: RowLabels) -> OrdinaryRows:
    """The `known` rows and those of a `new_frame`."""
    labels = RowLabels(*(_label_for_update(what, value, known, frame) for what, value in given._asdict().items()))
    more = OrdinaryRows(*further_rows(frame, table.schema, table.bounds, table.bad_cells, labels))
    if known.y is not None and more.y is not None:
        more.y = _spelled_as(known.y, more.y)
    return known.extended(more)
