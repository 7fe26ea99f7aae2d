"""The texts in a file: a table's column, its lines, or all of it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.inputs import compression
from pipeline.inputs.folders import Note
from pipeline.inputs.item import ItemColumns
from pipeline.inputs.tables.readers import json_records
from pipeline.inputs.tables.readers.opening import naming_damage, open_rows
from pipeline.inputs.tables.readers.source import UNNAMED, RowSource
from pipeline.inputs.text_file import TextFile
from pipeline.support.errors import InputError
from pipeline.support.text import as_label, listed

PLAIN_SUFFIXES = {".txt", ".text", ".md"}
SUFFIXES = {".csv", ".tsv", ".xlsx", ".parquet", *PLAIN_SUFFIXES, *json_records.SUFFIXES, *compression.SUFFIXES}


class TextRow(NamedTuple):
    """`labels` has its label, group and time, as far as they were asked for. `kept` has other cells of its row."""

    number: int
    text: str
    labels: dict[str, str]
    kept: tuple[Any, ...]


def as_text(cell: Any) -> str:
    """A missing cell is the empty text."""
    is_missing = np.ndim(cell) == 0 and pd.isna(cell)
    return "" if is_missing else str(cell)


def column_of_texts(names: list[str], wanted: str | None, origin: object) -> str:
    """The one that is `wanted`, or else the only one with a name."""
    if wanted:
        return wanted
    named = [name for name in names if not name.startswith(UNNAMED)]
    if len(named) != 1:
        raise InputError(f"{origin} has the columns {listed(names)}; name the one with the texts, by the option column")
    return named[0]


def require_no_columns(path: Path, names: list[str | None]) -> None:
    for name in names:
        if name:
            raise InputError(f"{path} holds plain texts, and so has no column {name!r}")


def whole_text(path: Path, encoding: str | None) -> str:
    """Its errors leave the path out, since the caller names the input."""
    try:
        with naming_damage(path):
            return TextFile(path, encoding).read()
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{path} ")) from error


def _lines(path: Path, encoding: str | None, note: Note) -> Iterator[TextRow]:
    """An empty line keeps its place, unless no text follows it."""
    with naming_damage(path):
        file = TextFile(path, encoding)
        last_with_text = 0
        for number, line in enumerate(file.lines(), 1):
            if not line.strip():
                continue
            for empty in range(last_with_text + 1, number):
                yield TextRow(empty, "", {}, ())
            yield TextRow(number, line.rstrip("\r\n"), {}, ())
            last_with_text = number
    for remark in file.remarks.values():
        note(f"{path.name}: {remark}")


def _column(source: RowSource, columns: ItemColumns) -> Iterator[TextRow]:
    if not source.names:
        return
    (text_place,) = source.locate([column_of_texts(source.names, columns.texts, source.origin)])
    kept_places = source.locate(columns.keep)
    label_names = {"label": columns.target, "group": columns.groups, "time": columns.time}
    label_places = {role: source.locate([name])[0] for role, name in label_names.items() if name}
    for rows, cells in source.chunks(sorted({text_place, *kept_places, *label_places.values()})):
        for index, number in enumerate(rows):
            labels = {role: as_label(cells[place][index]) for role, place in label_places.items()}
            kept = tuple(cells[place][index] for place in kept_places)
            yield TextRow(int(number), as_text(cells[text_place][index]), labels, kept)


def text_rows(path: Path, columns: ItemColumns, note: Note) -> Iterator[TextRow]:
    """The lines of a file that is named like plain text. Any other file is a table."""
    if compression.content_suffix(path) in PLAIN_SUFFIXES:
        require_no_columns(path, [columns.target, *columns.keep, columns.groups, columns.time])
        yield from _lines(path, columns.options.encoding, note)
        return
    wanted = [name for name in (columns.texts, columns.target, columns.groups, columns.time) if name]
    with open_rows(path, columns.options, wanted, holds_texts=True) as source:
        yield from _column(source, columns)
    if source.remarks:
        note(source.note.rstrip("."))
