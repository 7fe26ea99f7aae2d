"""Rows as a program hands them over: frames, arrays, tensors, records."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_array
from torch import Tensor

from pipeline.datasets.roles import counts_rows, surveys
from pipeline.datasets.rows.typed import FrameRows
from pipeline.datasets.schema import Schema, are_positions
from pipeline.support.errors import InputError, warn_of_no_effect
from pipeline.support.text import MISSING, find_names, listed


def as_frame(X: Any) -> pd.DataFrame:
    """A dict of single values, or a Series of named ones, is one row. An array's inputs are flattened."""
    if isinstance(X, pd.Series) and not isinstance(X.index, pd.RangeIndex):
        X = X.to_dict()
    if isinstance(X, Mapping) and not issparse(X):
        X = pd.DataFrame([X] if any(np.ndim(value) == 0 for value in X.values()) else X)
    elif (isinstance(X, list) and X and isinstance(X[0], Mapping)) or getattr(getattr(X, "dtype", None), "names", None):
        X = pd.DataFrame(X)
    elif not isinstance(X, pd.DataFrame):
        given = X.detach().cpu().double() if isinstance(X, Tensor) else X
        # As objects, a list's numbers and text each keep their type.
        dtype = object if isinstance(X, list) else None
        array = check_array(given, dtype=dtype, ensure_all_finite=False, allow_nd=True)
        X = pd.DataFrame(array.reshape(len(array), -1).astype(array.dtype.newbyteorder("="), copy=False))
    if X.shape[1] == 0:
        raise InputError("X needs at least one column")
    return X.infer_objects()


def schema_of(frame: pd.DataFrame) -> Schema:
    """Every column is a feature. Text is read as numbers, unless it is whole numbers that repeat, as codes do."""
    source = FrameRows(frame)
    schema = Schema(source.names)
    for name, (_, column), found in zip(source.names, frame.items(), surveys(source), strict=True):
        if column.dtype.kind in "mMc":
            raise InputError(f"column {name!r} holds {column.dtype} values; drop it, or turn it into real numbers")
        texts = [cell for cell in column if isinstance(cell, str)] if column.dtype.kind == "O" else []
        is_coded = found.is_whole and 2 * len(texts) > len(column) >= 2 * len(set(texts))
        if found.vector_length:
            schema.vectors[name] = found.vector_length
        elif not (is_coded or column.dtype == "category") and (unit := found.number_unit()) is not None:
            schema.units[name] = unit
        else:
            schema.not_missing.extend(sorted(text for text in set(texts) if text.lower() in MISSING - {""}))
    return schema


def training_rows(X: Any, y: Any, keep: Sequence[str]) -> tuple[Schema, pd.DataFrame, pd.Series | None]:
    """Columns that count the rows are left out, unless `keep` names them."""
    frame, kept = as_frame(X), list(map(str, keep))
    x = FrameRows(frame).read(schema := schema_of(frame))
    warn_of_no_effect([f"keep={name!r}" for name in kept if name not in schema.names], "as X has no such column", 5)
    counters = [name for name, values in x.items() if name not in kept and counts_rows(values)]
    if 0 < len(counters) < x.shape[1]:
        warnings.warn(f"left out {listed(counters)}, which count the rows; keep=[…] keeps a column", stacklevel=5)
        x = x.drop(columns=counters)
    if y is not None:
        y = np.asarray(y)
        if y.shape not in ((len(x),), (len(x), 1)):
            raise InputError(f"X has {len(x)} rows, but y has shape {y.shape}")
        y = pd.Series(y.ravel()).infer_objects()
    if len(x) < 3:
        raise InputError(f"X has {len(x)} sample(s), which leaves fewer than two to train on")
    return schema, x, y


def _by_position(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    if frame.shape[1] != (count := len(schema.names)):
        raise InputError(f"X has {frame.shape[1]} features, but OODDetector is expecting {count} features as input")
    if schema.was_sorted:
        order = f"{listed(schema.names)}, which is not the audited file's order"
        warnings.warn(f"X has no column names, so its columns are taken as {order}", stacklevel=5)
    return frame.set_axis(schema.names, axis=1)


def typed_chunks(X: Any, schema: Schema) -> Iterator[pd.DataFrame]:
    """New rows, read as the training rows were. An empty frame is one chunk."""
    frame = as_frame(X)
    names = list(map(str, frame.columns.tolist()))
    has_names = not are_positions(names) or isinstance(X, pd.DataFrame)
    if not has_names or (are_positions(schema.names) and None in find_names(schema.names, names)):
        frame = _by_position(frame, schema)
    yield from (x for x, _ in FrameRows(frame).frames(schema))
    if frame.empty:
        yield frame
