"""JSON lines, and JSON arrays of records."""

import re
from collections.abc import Iterator, Sequence
from io import StringIO
from itertools import islice
from typing import Any

import pandas as pd

from pipeline.inputs.compression import content_suffix
from pipeline.inputs.tables.readers.frame_rows import cells_of
from pipeline.inputs.tables.readers.source import Chunk, ReadOptions, RowSource
from pipeline.inputs.text_file import TextFile
from pipeline.support.errors import InputError

SUFFIXES = {".json", ".jsonl", ".ndjson"}

_START_OF_RECORDS = re.compile(r'\s*(\[\s*)?\{\s*"')
_PEEKED_CHARACTERS = 1000
_LINES_AT_ONCE = 4096
# The one column of a list of strings.
_UNNAMED_TEXT = "text"

# Records under their row numbers.
Records = dict[int, dict[str, Any]]


def is_json(file: TextFile) -> bool:
    return content_suffix(file.path) in SUFFIXES or bool(_START_OF_RECORDS.match(file.start(_PEEKED_CHARACTERS)))


def _parse(text: str, *, lines: bool) -> list[Any]:
    """As a Series, each record keeps its values. In a frame, a gap would turn long whole codes into floats."""
    values = pd.read_json(StringIO(text), typ="series", lines=lines, dtype=False, precise_float=True)
    return values.astype(object).tolist()


class JsonRows(RowSource):
    """The columns are the keys of all records. Lines are streamed, and an array is read whole."""

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        self._file = file
        is_array = file.start(_PEEKED_CHARACTERS).lstrip().startswith("[")
        self._array = self._read_array() if is_array else None
        names: dict[str, Any] = {}
        for records in self._batches():
            for record in records.values():
                names |= record
        super().__init__(file.path, list(names), options)
        self.remarks |= file.remarks

    def _as_record(self, value: Any, where: str) -> dict[str, Any]:
        if isinstance(value, str):
            return {_UNNAMED_TEXT: value}
        if not isinstance(value, dict):
            raise InputError(f"{self._file.path}, {where} is no JSON object")
        return value

    def _read_array(self) -> Records:
        text = self._file.read()
        try:
            values = _parse(text, lines=False)
        except ValueError as error:
            raise InputError(f"{self._file.path} is no JSON array: {error}") from error
        return {number: self._as_record(value, f"entry {number}") for number, value in enumerate(values, 1)}

    def _parse_line(self, number: int, line: str) -> Any:
        try:
            (value,) = _parse(line, lines=True)
        except ValueError as error:
            raise InputError(
                f"{self._file.path}, line {number} is no JSON object: {error}. "
                "The file must have one record a line, or be one array of records"
            ) from error
        return value

    def _parse_lines(self, lines: dict[int, str]) -> Records:
        try:
            values = dict(zip(lines, _parse("\n".join(lines.values()), lines=True), strict=True))
        except ValueError:
            # One by one, to name the line.
            values = {number: self._parse_line(number, line) for number, line in lines.items()}
        return {number: self._as_record(value, f"line {number}") for number, value in values.items()}

    def _refuse_whole_table(self, records: Records) -> None:
        """One object of columns, or one around a list of records, would pass for a single row."""
        if len(records) != 1:
            return
        (record,) = records.values()
        if record and all(_is_collection(value) for value in record.values()):
            raise InputError(f"{self._file.path} is one JSON object. Save one record a line, or an array of records")

    def _batches(self) -> Iterator[Records]:
        if self._array is not None:
            entries = iter(self._array.items())
            yield from iter(lambda: dict(islice(entries, _LINES_AT_ONCE)), {})
            return
        lines = ((number, line) for number, line in enumerate(self._file.lines(), 1) if line.strip())
        for count, batch in enumerate(iter(lambda: dict(islice(lines, _LINES_AT_ONCE)), {})):
            records = self._parse_lines(batch)
            if count == 0:
                self._refuse_whole_table(records)
            yield records

    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        for records in self._batches():
            columns = {}
            for place in places:
                values = [record.get(self.names[place]) for record in records.values()]
                columns[place] = cells_of(pd.Series(values, dtype=object))
            yield Chunk(list(records), columns)


def _is_collection(value: Any) -> bool:
    """A list of numbers is none, as it may be one row's vector."""
    if isinstance(value, list):
        return any(isinstance(entry, str | dict) for entry in value)
    return isinstance(value, dict)
