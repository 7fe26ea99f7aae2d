"""Tensors, tuples, dicts and DataLoaders, all as a stream of batches."""

import copy
import warnings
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

BATCH_SIZE = 256
# Large images come fewer at a time.
_VALUES_AT_ONCE = 2**22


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


def _is_numbers(data: Any) -> bool:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return isinstance(data, Tensor | int | float) or (_is_array(data) and np.asarray(data).dtype.kind in "biuf")


def _with_tensors(row: Any) -> Any:
    """A data set's row, with each list of numbers as one tensor."""
    if isinstance(row, Mapping):
        return {key: _with_tensors(own) for key, own in row.items()}
    if not isinstance(row, list | tuple):
        return row
    parts = list(map(_with_tensors, row))
    are_numbers = all(isinstance(own, int | float) for own in row)
    are_rows = all(isinstance(own, list) for own in row) and all(isinstance(own, Tensor) for own in parts)
    if isinstance(row, list) and row and (are_numbers or (are_rows and len({own.shape for own in parts}) == 1)):
        return torch.from_numpy(np.array(row))
    return parts


def _collated(rows: Any) -> Any:
    """torch's own collation turns lists of 12 tokens into 12 tensors, each with one token of every row."""
    try:
        return default_collate(list(map(_with_tensors, rows)))
    except (RuntimeError, TypeError) as error:
        raise InputError(f"the data set's rows make no batch; pad them to one length: {error}") from error


def _untransposed(values: Any, counts: set[int], is_loaded: bool) -> Any:
    """For a batch that torch's collation may have made of lists. Its other parts hold so many inputs: `counts`."""
    if not (isinstance(values, list) and values and all(isinstance(own, Tensor) and own.ndim == 1 for own in values)):
        return values
    if len({len(own) for own in values}) > 1:
        return values
    are_columns, are_rows = len(values[0]) in counts, len(values) in counts
    if are_columns == are_rows and not is_loaded:
        warnings.warn(
            f"a list of {len(values)} tensors is read as {len(values)} inputs. If a DataLoader has made it from "
            "Python lists, each tensor holds one token of all inputs: pass the DataLoader itself",
            stacklevel=2,
        )
    return torch.stack(values, int(is_loaded if are_columns == are_rows else are_columns))


def _counts(parts: Iterable[Any]) -> set[int]:
    """The lengths of the parts that surely have an entry for each input: arrays, and lists of texts."""
    arrays = [own for own in parts if _is_array(own) or (isinstance(own, list | tuple) and not _is_numbers(own))]
    return {len(own) for own in arrays if getattr(own, "ndim", 1)}


def _chunks(data: Any, inputs: int) -> Iterable[Any]:
    if isinstance(data, Dataset):
        return DataLoader(data, BATCH_SIZE, collate_fn=_collated)
    if isinstance(data, DataLoader) and data.collate_fn is default_collate:
        loader = copy.copy(data)
        loader.collate_fn, loader._iterator = _collated, None
        return loader
    if isinstance(data, tuple | Mapping | Inputs) or _is_array(data):
        return [data]
    if isinstance(data, list) and data:
        if _is_one_batch(data, inputs):
            return [tuple(data)]
        if not _holds_batches(data):
            return [_tensor("x", data)]
    if not isinstance(data, Iterable) or isinstance(data, str):
        raise InputError(f"data must be an array, an (x, y) pair, a dict or a DataLoader, not {type(data).__name__}")
    return data


def _is_one_batch(data: list[Any], inputs: int) -> bool:
    """A DataLoader's own batch is a list, of parts that differ in more than their length."""
    if not all(map(_is_array, data[1:])) or len(data) == 1:
        return False
    if isinstance(data[0], Mapping) or not _is_array(data[0]):
        return isinstance(data[0], Mapping)
    return inputs > 1 or len({np.shape(part)[1:] for part in data}) > 1


def _holds_batches(data: list[Any]) -> bool:
    """As list(loader) does, where another list holds single inputs."""
    if isinstance(first := data[0], list) and first:
        return isinstance(first[0], Mapping) or (isinstance(first[0], Tensor) and first[0].ndim > 0)
    return isinstance(first, tuple | Mapping | Inputs)


def _split(chunk: Any, signature: Signature, count: int | None, is_loaded: bool) -> tuple[Inputs, Any]:
    """The inputs and the target. `count` is the number of inputs in a tuple, if it is known.

    A chunk `is_loaded` if it is one of a stream, which a DataLoader will have made.
    """
    first, *rest = chunk if isinstance(chunk, tuple | list) else [chunk]
    target = rest[0] if rest else None
    if isinstance(first, Inputs):
        return first, target
    if isinstance(first, Mapping):
        counts = _counts([*first.values(), *rest])
        numbers = {str(key): _untransposed(own, counts, is_loaded) for key, own in first.items() if _is_numbers(own)}
        named = {key: _tensor(key, own) for key, own in numbers.items()}
        targets = [
            named.pop(key) for key in TARGET_KEYS if key in named and key not in signature.names[: signature.required]
        ]
        return signature.by_name(named), targets[0] if targets else target
    if isinstance(first, tuple | list) and len(signature.names) > 1 and all(isinstance(own, Tensor) for own in first):
        return signature.by_position([_tensor("x", part) for part in first], 1), target
    first = _untransposed(first, _counts(rest), is_loaded)
    parts = [_tensor("x", first), *(_tensor("y", part) for part in takewhile(_is_numbers, rest) if np.ndim(part))]
    count = count or signature.count_among(parts)
    return signature.by_position(parts[:count], count), rest[count - 1] if len(rest) >= count else None


def input_batches(data: Any, signature: Signature, count: int | None = None) -> Iterator[tuple[Inputs, Tensor | None]]:
    """A network's inputs, and their targets where the data have any."""
    is_empty = True
    for chunk in _chunks(data, count or signature.required):
        x, y = _split(chunk, signature, count, not isinstance(data, Mapping | tuple))
        y = None if y is None else _tensor("y", y)
        for name, tensor in (x.tensors | ({} if y is None else {"y": y})).items():
            if len(tensor) != len(x):
                raise InputError(
                    f"x has {len(x)} inputs, but {name} has {len(tensor)} {'targets' if name == 'y' else 'rows'}"
                )
        size = min(BATCH_SIZE, max(1, _VALUES_AT_ONCE // max(1, x.first[:1].numel())))
        for start in range(0, len(x), size):
            is_empty = False
            yield x[start : start + size], None if y is None else y[start : start + size]
    if is_empty:
        raise InputError("the data are empty (a generator can be used only once)")


def batches(data: Any) -> Iterator[tuple[Tensor, Tensor | None]]:
    """The same for data with a single input."""
    return ((x.first, y) for x, y in input_batches(data, Signature(), 1))
