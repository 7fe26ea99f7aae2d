"""Rows as a program hands them over: frames, arrays, tensors, records."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_array
from torch import Tensor

from pipeline.datasets.roles import surveys
from pipeline.datasets.rows.typed import FrameRows
from pipeline.datasets.schema import Schema
from pipeline.support.errors import InputError
from pipeline.support.text import MISSING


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
