"""Pictures or texts as a program hands them over."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import narwhals as nw
import pandas as pd
from torch import Tensor

from pipeline.inputs.folders import Note
from pipeline.inputs.item import Item, ItemColumns
from pipeline.inputs.pictures.picture import Picture
from pipeline.inputs.texts.files import column_of_texts
from pipeline.inputs.texts.text import Text
from pipeline.support.errors import InputError
from pipeline.support.text import find_names, listed

KINDS: dict[str, type[Item]] = {kind.kind: kind for kind in (Picture, Text)}


def items_at(kind: type[Item], path: str | Path, columns: ItemColumns, note: Note) -> Iterator[Item]:
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return kind.at(path, columns, note)


def one_column(given: Any, wanted: str | None) -> Any:
    """Of a data frame or a dict of columns. Anything else stays as it is."""
    if not isinstance(given, pd.DataFrame | pd.Series | Mapping):
        wrapped = nw.from_native(given, pass_through=True, allow_series=True)
        if isinstance(wrapped, nw.Series):
            return wrapped.to_list()
        if isinstance(wrapped, nw.DataFrame):
            given = wrapped.to_dict(as_series=False)
    if not isinstance(given, pd.DataFrame | Mapping):
        return given
    keys = list(given)
    names = list(map(str, keys))
    if not names:
        return []
    # An only column will do under any name.
    name = column_of_texts(names, wanted if len(names) > 1 else None, "the table")
    (place,) = find_names([name], names)
    if place is None:
        raise InputError(f"the table has no column {name!r}; it has {listed(names)}")
    return given[keys[place]]


def _by_place(inputs: list[Item]) -> pd.Series:
    places = [one_input.place for one_input in inputs]
    are_rows = not places or isinstance(places[0], int)
    return pd.Series(inputs, pd.Index(places, name="row" if are_rows else "path"), object)


def _stream(kind: type[Item], given: Iterable[Any]) -> Iterator[Item]:
    for place, value in enumerate(given):
        yield value if isinstance(value, Item) else kind.of(value, place)


def given_items(kind: type[Item], given: Any, columns: ItemColumns, note: Note) -> Iterable[Item]:
    """A Series where the inputs have names: a folder's paths, a file's rows, or a frame's index. Else a stream."""
    if kind.is_path(given):
        return _by_place(list(items_at(kind, given, columns, note)))
    if not kind.is_one(given):
        given = one_column(given, columns.texts)
    # The column of a dict may be a single input too.
    if kind.is_one(given):
        given = [given]
    if isinstance(given, Tensor) or not isinstance(given, Iterable):
        raise InputError(
            f"this encoder takes {kind.kind} and prepares them itself, but has got a {type(given).__name__}. "
            "For tensors, give NetworkDetector the network and not its name"
        )
    stream = _stream(kind, given)
    if isinstance(given, pd.Series):
        return pd.Series(list(stream), given.index, object)
    return list(stream) if isinstance(given, list | tuple) else stream
