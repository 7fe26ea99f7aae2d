"""Tensors, tuples, dicts and DataLoaders, all as a stream of batches."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from pipeline.core.tensors import require_finite
from pipeline.networks.arguments import TARGET_KEYS, Inputs, Signature
from pipeline.support.errors import InputError
from pipeline.support.warning import warn

BATCH_SIZE = 256
# Large images come fewer at a time.
_VALUES_AT_ONCE = 2**22


def _checked_tensor(name: str, values: Any) -> Tensor:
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


def _is_numbers(data: Any) -> bool:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return isinstance(data, Tensor | int | float) or (_is_array(data) and np.asarray(data).dtype.kind in "biuf")


def _is_tensor_as_list(values: list[Any], parts: list[Any]) -> bool:
    """Whether a list holds numbers, or lists that have become `parts` of one shape."""
    if all(isinstance(value, int | float) for value in values):
        return True
    are_lists = all(isinstance(value, list) for value in values)
    return are_lists and all(isinstance(part, Tensor) for part in parts) and len({part.shape for part in parts}) == 1


def _with_tensors(row: Any) -> Any:
    """A data set's row, with each list of numbers as one tensor."""
    if isinstance(row, Mapping):
        return {key: _with_tensors(value) for key, value in row.items()}
    if not isinstance(row, list | tuple):
        return row
    parts = [_with_tensors(value) for value in row]
    if isinstance(row, list) and row and _is_tensor_as_list(row, parts):
        return torch.from_numpy(np.array(row))
    return parts


def _collated(rows: Any) -> Any:
    """torch's own collation turns lists of 12 tokens into 12 tensors, each with one token of every row."""
    try:
        return default_collate(list(map(_with_tensors, rows)))
    except (RuntimeError, TypeError) as error:
        raise InputError(f"the data set's rows make no batch; pad them to one length: {error}") from error


def _are_vectors_of_one_length(values: Any) -> bool:
    if not isinstance(values, list) or not all(isinstance(value, Tensor) and value.ndim == 1 for value in values):
        return False
    return len({len(vector) for vector in values}) == 1


def _stacked(values: Any, batch_sizes: set[int], is_from_loader: bool) -> Any:
    """A list of vectors as a matrix with a row for each input. Anything else stays as it is.

    If torch's collation has made the list, its vectors are the columns. The `batch_sizes` of the batch's other
    parts may tell.
    """
    if not _are_vectors_of_one_length(values):
        return values
    may_be_columns = len(values[0]) in batch_sizes
    may_be_rows = len(values) in batch_sizes
    if may_be_columns != may_be_rows:
        return torch.stack(values, dim=1 if may_be_columns else 0)
    if is_from_loader:
        return torch.stack(values, dim=1)
    warn(
        f"a list of {len(values)} tensors is read as {len(values)} inputs. If a DataLoader has made it from "
        "Python lists, each tensor holds one token of all inputs: pass the DataLoader itself"
    )
    return torch.stack(values, dim=0)


def _batch_sizes(parts: Iterable[Any]) -> set[int]:
    """The lengths of the parts that surely have an entry for each input: arrays, and lists of texts."""
    sizes = set()
    for part in parts:
        is_texts = isinstance(part, list | tuple) and not _is_numbers(part)
        if is_texts or (_is_array(part) and getattr(part, "ndim", 1) > 0):
            sizes.add(len(part))
    return sizes


def _chunks(data: Any, inputs: int) -> Iterable[Any]:
    """The data in the portions in which they come. The network takes so many `inputs`."""
    if isinstance(data, Dataset):
        return DataLoader(data, BATCH_SIZE, collate_fn=_collated)
    if isinstance(data, DataLoader) and data.collate_fn is default_collate:
        loader = copy.copy(data)
        loader.collate_fn = _collated
        # Persistent workers would keep the original's collation.
        loader._iterator = None
        return loader
    if isinstance(data, tuple | Mapping | Inputs) or _is_array(data):
        return [data]
    if isinstance(data, list) and data:
        if _is_one_batch(data, inputs):
            return [tuple(data)]
        if not _holds_batches(data):
            return [_checked_tensor("x", data)]
    if not isinstance(data, Iterable) or isinstance(data, str):
        raise InputError(f"data must be an array, an (x, y) pair, a dict or a DataLoader, not {type(data).__name__}")
    return data


def _is_one_batch(data: list[Any], inputs: int) -> bool:
    """A DataLoader's own batch is a list, of parts that differ in more than their length."""
    if not all(map(_is_array, data[1:])) or len(data) == 1:
        return False
    if isinstance(data[0], Mapping):
        return True
    if not _is_array(data[0]):
        return False
    return inputs > 1 or len({np.shape(part)[1:] for part in data}) > 1


def _holds_batches(data: list[Any]) -> bool:
    """As list(loader) does, where another list holds single inputs."""
    first = data[0]
    if isinstance(first, list) and first:
        return isinstance(first[0], Mapping) or (isinstance(first[0], Tensor) and first[0].ndim > 0)
    return isinstance(first, tuple | Mapping | Inputs)


def _split_dict(
    columns: Mapping[Any, Any], rest: list[Any], signature: Signature, is_from_loader: bool
) -> tuple[Inputs, Any]:
    """The target is among the columns, or else the first of the `rest` of the batch."""
    batch_sizes = _batch_sizes([*columns.values(), *rest])
    tensors = {}
    for key, values in columns.items():
        if _is_numbers(values):
            tensors[str(key)] = _checked_tensor(str(key), _stacked(values, batch_sizes, is_from_loader))
    required = signature.names[: signature.required]
    targets = [tensors.pop(key) for key in TARGET_KEYS if key in tensors and key not in required]
    targets += rest
    return signature.by_name(tensors), targets[0] if targets else None


def _split(chunk: Any, signature: Signature, count: int | None, is_from_loader: bool) -> tuple[Inputs, Any]:
    """The inputs and the target. `count` is the number of inputs in a tuple, if it is known."""
    first, *rest = chunk if isinstance(chunk, tuple | list) else [chunk]
    target = rest[0] if rest else None
    if isinstance(first, Inputs):
        return first, target
    if isinstance(first, Mapping):
        return _split_dict(first, rest, signature, is_from_loader)
    is_nested = isinstance(first, tuple | list) and all(isinstance(part, Tensor) for part in first)
    if is_nested and len(signature.names) > 1:
        return signature.by_position([_checked_tensor("x", part) for part in first], 1), target

    parts = [_checked_tensor("x", _stacked(first, _batch_sizes(rest), is_from_loader))]
    parts += [_checked_tensor("y", part) for part in takewhile(_is_numbers, rest) if np.ndim(part)]
    count = count or signature.count_among(parts)
    target = rest[count - 1] if len(rest) >= count else None
    return signature.by_position(parts[:count], count), target


def _require_equal_lengths(x: Inputs, y: Tensor | None) -> None:
    for name, tensor in x.tensors.items():
        if len(tensor) != len(x):
            raise InputError(f"x has {len(x)} inputs, but {name} has {len(tensor)} rows")
    if y is not None and len(y) != len(x):
        raise InputError(f"x has {len(x)} inputs, but y has {len(y)} targets")


def input_batches(data: Any, signature: Signature, count: int | None = None) -> Iterator[tuple[Inputs, Tensor | None]]:
    """A network's inputs, and their targets where the data have any. A tuple holds `count` inputs, if that is known."""
    # A stream of batches will have been made by a DataLoader.
    is_from_loader = not isinstance(data, Mapping | tuple)
    is_empty = True
    for chunk in _chunks(data, count or signature.required):
        x, target = _split(chunk, signature, count, is_from_loader)
        y = None if target is None else _checked_tensor("y", target)
        _require_equal_lengths(x, y)
        values_per_input = max(1, x.first[:1].numel())
        size = min(BATCH_SIZE, max(1, _VALUES_AT_ONCE // values_per_input))
        for start in range(0, len(x), size):
            is_empty = False
            rows = slice(start, start + size)
            yield x[rows], None if y is None else y[rows]
    if is_empty:
        raise InputError("the data are empty (a generator can be used only once)")


def batches(data: Any) -> Iterator[tuple[Tensor, Tensor | None]]:
    """The same for data with a single input."""
    return ((x.first, y) for x, y in input_batches(data, Signature(), 1))
