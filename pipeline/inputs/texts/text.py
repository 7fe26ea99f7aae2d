"""Texts: a table's column, the lines of a file, or a folder with one text in each file."""

import hashlib
import json
import random
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from pipeline.inputs.folders import Note, printable
from pipeline.inputs.item import Columns, Item
from pipeline.inputs.tables.readers.grids import ENCODINGS, WordyRows
from pipeline.inputs.tables.readers.opening import open_rows
from pipeline.inputs.tables.readers.source import RowSource
from pipeline.inputs.tables.readers.typed import FrameRows
from pipeline.support.errors import InputError
from pipeline.support.text import as_label, listed

# Of a file that is read whole, as plain text and JSON lines are.
MOST_BYTES = 2**28
# Of one text: some 200 pages.
MOST_LETTERS = 500_000
_LETTERS_A_WINDOW = 1000
_PLAIN, _RECORDS = {".txt", ".text", ".md"}, {".jsonl", ".ndjson"}
_TABLES = {".csv", ".tsv", ".xlsx", ".parquet", ".gz"}
_SHOWN_LETTERS = 100
_LATIN = "abcdefghijklmnopqrstuvwxyz"
_OTHER_SCRIPTS = ["абцдефгхийклмнопярстувшжыз", "αβψδεφγηιξκλμνοπϙρστυωςχθζ"]


def _decoded(path: Path, encoding: str | None = None) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"is larger than the limit of {MOST_BYTES // 2**20} MiB; save its texts as a CSV file")
    found = from_bytes(path.read_bytes(), cp_isolation=[encoding] if encoding else ENCODINGS, threshold=np.inf)
    if not len(found):
        raise InputError("is no text in a known encoding; save it as UTF-8")
    return str(min(found, key=lambda one: [*ENCODINGS, one.encoding].index(one.encoding)))


def _lines(path: Path, encoding: str | None) -> list[str]:
    try:
        text = _decoded(path, encoding)
    except InputError as error:
        raise InputError(f"{path} {error}") from error
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n").split("\n") if text.strip() else []


def _records(path: Path, encoding: str | None) -> RowSource:
    records: dict[int, dict[str, Any]] = {}
    for number, line in enumerate(_lines(path, encoding), 1):
        try:
            records |= {number: dict(json.loads(line))} if line.strip() else {}
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}, line {number} is no JSON object: {error}") from error
    source = FrameRows(pd.DataFrame(list(records.values()), list(records), dtype=object))
    source.origin = path
    return source


def _as_text(cell: Any) -> str:
    return "" if cell is None or (np.ndim(cell) == 0 and pd.isna(cell)) else str(cell)


def column_of_texts(names: list[str], wanted: str | None, origin: object) -> str:
    """The one that is `wanted`, or else the only one."""
    if wanted is None and len(names) > 1:
        raise InputError(f"{origin} has the columns {listed(names)}; name the one with the texts, by the option column")
    return wanted or names[0]


@dataclass(frozen=True)
class Text(Item):
    """Its `source` is the text, or the path of a file that holds it."""

    kind, plural, suffixes = "texts", "texts", _PLAIN
    shift_words = {
        "shuffled words": "the same words in a random order",
        "other script": "Cyrillic or Greek letters for Latin ones, and Latin ones for any others",
    }

    @classmethod
    def is_path(cls, given: Any) -> bool:
        """A string is a text, unless it ends like a file of texts or with a slash, and that exists."""
        if not isinstance(given, str) or len(given) > 255 or "\0" in given:
            return isinstance(given, Path)
        is_named_so = Path(given).suffix.lower() in _PLAIN | _RECORDS | _TABLES or given.endswith("/")
        return is_named_so and Path(given).expanduser().exists()

    @classmethod
    def is_one(cls, given: Any) -> bool:
        return isinstance(given, str)

    @classmethod
    def _in_table(cls, source: RowSource, columns: Columns) -> Iterator[Self]:
        if not source.names:
            return
        wanted = column_of_texts(source.names, columns.texts, source.origin)
        (texts,), kept = source.locate([wanted]), source.locate(columns.keep)
        names = {"label": columns.target, "group": columns.groups, "time": columns.time}
        places = {role: source.locate([name])[0] for role, name in names.items() if name}
        for rows, cells in source.chunks(sorted({texts, *kept, *places.values()})):
            for at, row in enumerate(rows):
                labels = {role: as_label(cells[place][at]) for role, place in places.items()}
                copied = tuple(cells[place][at] for place in kept)
                yield cls(_as_text(cells[texts][at]), int(row), kept=copied, **labels)

    @classmethod
    def at(cls, path: Path, columns: Columns, note: Note) -> Iterator[Self]:
        is_plain = path.is_dir() or path.suffix.lower() in _PLAIN
        others = [columns.target, *columns.keep, *([] if path.is_dir() else [columns.groups, columns.time])]
        if is_plain and any(others):
            raise InputError(f"{path} holds plain texts, and so has no column {next(filter(None, others))!r}")
        if path.is_dir():
            yield from cls.in_folder(path, columns, note)
        elif is_plain:
            yield from (cls(line, number) for number, line in enumerate(_lines(path, columns.options.encoding), 1))
        elif path.suffix.lower() in _RECORDS:
            yield from cls._in_table(_records(path, columns.options.encoding), columns)
        else:
            wanted = list(filter(None, [columns.texts, columns.target, columns.groups, columns.time]))
            with open_rows(path, columns.options, wanted, delimited=WordyRows) as source:
                yield from cls._in_table(source, columns)
            if source.remarks:
                note(source.note.rstrip("."))

    @classmethod
    def of(cls, given: Any, place: int) -> Self:
        if isinstance(given, Path):
            return cls(given.expanduser(), printable(given))
        if np.ndim(given) or not (isinstance(given, str | int | float) or pd.isna(given)):
            raise InputError(f"input {place} is a {type(given).__name__}, and this encoder takes texts, as strings")
        return cls(_as_text(given), place)

    def content(self) -> str:
        try:
            text = _decoded(self.source) if isinstance(self.source, Path) else self.source
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from error
        # A tokeniser refuses half of a surrogate pair, which a cut JSON string may end in.
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip()
        if all(letter.isspace() or unicodedata.category(letter) in ("Cc", "Cf") for letter in text):
            raise InputError("is empty")
        return text

    def digest(self) -> str:
        try:
            return hashlib.sha256(self.content().encode()).hexdigest()
        except InputError:
            return f"unreadable {self.name}"

    def shifts(self) -> dict[str, Self]:
        text, generator = self.content(), random.Random(self.digest())
        script, words = generator.choice(_OTHER_SCRIPTS), text.split()
        letters = {letter: _LATIN[ord(letter) % 26] for letter in text.lower() if letter.isalpha()}
        letters |= dict(zip(_LATIN, script, strict=True))
        changed = {
            "shuffled words": " ".join(generator.sample(words, len(words))),
            "other script": "".join(letters.get(letter, letter) for letter in text.lower()),
        }
        return {name: replace(self, source=own) for name, own in changed.items() if own.lower() != text.lower()}

    @property
    def bulk(self) -> int:
        if isinstance(self.source, Path):
            letters = self.source.stat().st_size if self.source.is_file() else 0
        else:
            letters = len(self.source)
        return 1 + min(letters, MOST_LETTERS) // _LETTERS_A_WINDOW

    @property
    def excerpt(self) -> str:
        text = " ".join(self.content()[: 10 * _SHOWN_LETTERS].split())
        return text if len(text) <= _SHOWN_LETTERS else f"{textwrap.wrap(text, _SHOWN_LETTERS)[0]} …"

    @property
    def shown(self) -> str:
        return f"“{self.excerpt}” ({self.name})"
