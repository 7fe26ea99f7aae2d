"""Tensors, (x, y) pairs and DataLoaders, all as a stream of batches."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from pipeline.errors import InputError
from pipeline.tensors import require_finite

BATCH_SIZE = 256


def _tensor(name: str, values: Any) -> Tensor:
    try:
        tensor = values if isinstance(values, Tensor) else torch.from_numpy(np.require(values, requirements=["C", "W"]))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if tensor.ndim == 0:
        raise InputError(f"{name} must have one entry for each input, not be a single number")
    require_finite(name, tensor)
    return tensor


def _is_array(data: Any) -> bool:
    return isinstance(data, Tensor) or hasattr(data, "__array__")


def _chunks(data: Any) -> Iterable[Any]:
    if isinstance(data, Dataset):
        return DataLoader(data, BATCH_SIZE)
    if isinstance(data, tuple) or _is_array(data):
        return [data]
    if isinstance(data, list) and data:
        if len(data) == 2 and all(map(_is_array, data)) and np.shape(data[0]) != np.shape(data[1]):
            return [tuple(data)]
        if not isinstance(data[0], tuple):
            return [_tensor("x", data)]
    if not isinstance(data, Iterable):
        raise InputError(f"data must be an array, an (x, y) pair or a DataLoader, not {type(data).__name__}")
    return data


def batches(data: Any) -> Iterator[tuple[Tensor, Tensor | None]]:
    """Inputs, and their targets where the data have any."""
    is_empty = True
    for chunk in _chunks(data):
        parts = chunk if isinstance(chunk, tuple | list) else [chunk]
        x, y = _tensor("x", parts[0]), _tensor("y", parts[1]) if len(parts) > 1 else None
        if y is not None and len(y) != len(x):
            raise InputError(f"x has {len(x)} inputs, but y has {len(y)} targets")
        for start in range(0, len(x), BATCH_SIZE):
            is_empty = False
            yield x[start : start + BATCH_SIZE], None if y is None else y[start : start + BATCH_SIZE]
    if is_empty:
        raise InputError("the data are empty (a generator can be used only once)")
