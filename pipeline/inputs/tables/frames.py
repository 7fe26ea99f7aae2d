"""Rows as a program hands them over: frames, arrays, tensors, records."""

from collections.abc import Iterator, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_array
from torch import Tensor

from pipeline.inputs.tables.readers.frame_rows import FrameRows
from pipeline.inputs.tables.schema import Schema, are_positions
from pipeline.support.errors import InputError
from pipeline.support.text import MISSING, find_names, listed
from pipeline.support.warning import warn


def _as_pandas(X: Any) -> Any:
    """A data frame of another library, such as Polars or Arrow. Anything else stays as it is."""
    if isinstance(X, pd.DataFrame | np.ndarray):
        return X
    wrapped = nw.from_native(X, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if not isinstance(wrapped, nw.DataFrame):
        return X
    # Whole numbers with gaps stay whole: floats would round long codes.
    return wrapped.to_arrow().to_pandas(integer_object_nulls=True, date_as_object=False)


def _holds_records(X: Any) -> bool:
    """A list of dicts, or a structured array."""
    if isinstance(X, list):
        return bool(X) and isinstance(X[0], Mapping)
    return bool(getattr(getattr(X, "dtype", None), "names", None))


def _frame_of_array(X: Any) -> pd.DataFrame:
    given = X.detach().cpu().double() if isinstance(X, Tensor) else X
    # As objects, a list's numbers and text each keep their type.
    dtype = object if isinstance(X, list) else None
    array = check_array(given, dtype=dtype, ensure_all_finite=False, allow_nd=True)
    return pd.DataFrame(array.reshape(len(array), -1).astype(array.dtype.newbyteorder("="), copy=False))


def as_frame(X: Any) -> pd.DataFrame:
    """A dict of single values, or a Series of named ones, is one row. An array's inputs are flattened."""
    X = _as_pandas(X)
    if isinstance(X, pd.Series) and not isinstance(X.index, pd.RangeIndex):
        X = X.to_dict()
    if isinstance(X, Mapping) and not issparse(X):
        is_one_row = any(np.ndim(value) == 0 for value in X.values())
        X = pd.DataFrame([X] if is_one_row else X)
    elif _holds_records(X):
        X = pd.DataFrame(X)
    elif not isinstance(X, pd.DataFrame):
        X = _frame_of_array(X)
    if X.shape[1] == 0:
        raise InputError("X needs at least one column")
    return X.infer_objects()


class GivenRows(FrameRows):
    """A program has typed its cells, and so text that it gives as text says more than a file's."""

    def __init__(self, frame: pd.DataFrame, *, flags_bad_cells: bool = False) -> None:
        super().__init__(frame)
        self.flags_bad_cells = flags_bad_cells
        for name, dtype in frame.dtypes.items():
            if dtype.kind == "c":
                raise InputError(f"column {name!r} holds complex values; drop it, or turn it into real numbers")

    def _texts(self, place: int) -> list[str]:
        column = self.frame.iloc[:, place]
        return [cell for cell in column if isinstance(cell, str)] if column.dtype.kind in "OU" else []

    def holds_codes(self, place: int, is_whole: bool) -> bool:
        """Text is read as numbers, unless it is whole numbers that repeat, as codes do."""
        column = self.frame.iloc[:, place]
        texts = self._texts(place)
        has_number = any(text.lstrip("+-").isdigit() for text in set(texts))
        if is_whole and has_number and 2 * len(texts) > len(column) >= 2 * len(set(texts)):
            return True
        return bool(column.dtype == "category") or str(column.dtype).startswith("dictionary")

    def spelled_like_missing(self, place: int) -> list[str]:
        return sorted(text for text in set(self._texts(place)) if text.lower() in MISSING - {""})


def _by_position(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    count = len(schema.columns)
    if frame.shape[1] != count:
        raise InputError(f"X has {frame.shape[1]} features, but OODDetector is expecting {count} features as input")
    if schema.was_sorted:
        order = f"{listed(schema.names)}, which is not the audited file's order"
        warn(f"X has no column names, so its columns are taken as {order}")
    return frame.set_axis(schema.columns, axis=1)


def lacks_names(X: Any, frame: pd.DataFrame, schema: Schema) -> bool:
    """Whether the columns of `X`, which is given as a `frame` too, are taken by their positions."""
    names = list(map(str, frame.columns.tolist()))
    has_names = not are_positions(names) or isinstance(X, pd.DataFrame)
    return not has_names or (are_positions(schema.columns) and None in find_names(schema.columns, names))


def named_frame(X: Any, schema: Schema) -> pd.DataFrame:
    """New rows under the training columns' names."""
    frame = as_frame(X)
    return _by_position(frame, schema) if lacks_names(X, frame, schema) else frame


def typed_chunks(frame: pd.DataFrame, schema: Schema, *, flags_bad_cells: bool = False) -> Iterator[pd.DataFrame]:
    """A `named_frame`, read as the training rows were. An empty frame is one chunk."""
    source = FrameRows(frame)
    source.flags_bad_cells = flags_bad_cells
    yield from (x for x, _ in source.frames(schema))
    if frame.empty:
        yield frame
