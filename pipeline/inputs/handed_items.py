"""Pictures or texts as a program hands them over."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import narwhals as nw
import pandas as pd
from torch import Tensor

from pipeline.inputs.folders import Note
from pipeline.inputs.item import Columns, Item
from pipeline.inputs.pictures.picture import Picture
from pipeline.inputs.texts.text import Text, column_of_texts
from pipeline.support.errors import InputError
from pipeline.support.text import find_names, listed

KINDS: dict[str, type[Item]] = {kind.kind: kind for kind in (Picture, Text)}


def items_at(kind: type[Item], path: str | Path, columns: Columns, note: Note) -> Iterator[Item]:
    if not (path := Path(path).expanduser()).exists():
        raise InputError(f"{path} does not exist")
    return kind.at(path, columns, note)


def one_column(given: Any, wanted: str | None) -> Any:
    """Of a data frame or a dict of columns. Anything else stays as it is."""
    if not isinstance(given, pd.DataFrame | pd.Series | Mapping):
        wrapped = nw.from_native(given, pass_through=True, allow_series=True)
        if isinstance(wrapped, nw.Series):
            return wrapped.to_list()
        given = wrapped.to_dict(as_series=False) if isinstance(wrapped, nw.DataFrame) else given
    if not isinstance(given, pd.DataFrame | Mapping):
        return given
    if not (names := list(map(str, given))):
        return []
    name = column_of_texts(names, wanted if len(names) > 1 else None, "the table")
    if (place := find_names([name], names)[0]) is None:
        raise InputError(f"the table has no column {name!r}; it has {listed(names)}")
    return given[list(given)[place]]


def given_items(kind: type[Item], given: Any, columns: Columns, note: Note) -> Iterable[Item]:
    """A Series where the inputs have names: a folder's paths, a file's rows, or a frame's index. Else a stream."""
    if kind.is_path(given):
        items = list(items_at(kind, given, columns, note))
        is_of_rows = not items or isinstance(items[0].place, int)
        return pd.Series(items, pd.Index([own.place for own in items], name="row" if is_of_rows else "path"), object)
    given = [given] if kind.is_one(given) else one_column(given, columns.texts)
    given = [given] if kind.is_one(given) else given
    if isinstance(given, Tensor) or not isinstance(given, Iterable):
        raise InputError(
            f"this encoder takes {kind.kind} and prepares them itself, but has got a {type(given).__name__}. "
            "For tensors, give NetworkDetector the network and not its name"
        )
    stream = (own if isinstance(own, Item) else kind.of(own, place) for place, own in enumerate(given))
    if isinstance(given, pd.Series):
        return pd.Series(list(stream), given.index, object)
    return list(stream) if isinstance(given, list | tuple) else stream
