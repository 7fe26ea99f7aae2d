"""One text: from a table's column, a line of a file, a file of a folder, or a program."""

import hashlib
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pipeline.inputs.folders import Note, printable
from pipeline.inputs.item import Item, ItemColumns
from pipeline.inputs.texts import files
from pipeline.inputs.texts.shifts import SHIFT_WORDS, shifted_texts
from pipeline.support.errors import InputError

# Of one text: some 200 pages.
MOST_LETTERS = 500_000
_LETTERS_A_WINDOW = 1000
_SHOWN_LETTERS = 100
_LONGEST_PATH = 255


def _is_visible(letter: str) -> bool:
    return not letter.isspace() and unicodedata.category(letter) not in ("Cc", "Cf")


@dataclass(frozen=True)
class Text(Item):
    """Its `source` is the text, or the path of a file that holds it. The user may have given that file's `encoding`."""

    kind = "texts"
    plural = "texts"
    suffixes = files.PLAIN_SUFFIXES
    shift_words = SHIFT_WORDS

    encoding: str | None = field(default=None, kw_only=True)

    @classmethod
    def is_path(cls, given: Any) -> bool:
        """A string is a text, unless it ends like a file of texts or with a slash, and that exists."""
        if not isinstance(given, str):
            return isinstance(given, Path)
        if len(given) > _LONGEST_PATH or "\0" in given:
            return False
        is_named_so = Path(given).suffix.lower() in files.SUFFIXES or given.endswith("/")
        return is_named_so and Path(given).expanduser().exists()

    @classmethod
    def is_one(cls, given: Any) -> bool:
        return isinstance(given, str)

    @classmethod
    def at(cls, path: Path, columns: ItemColumns, note: Note) -> Iterator[Self]:
        if path.is_dir():
            files.require_no_columns(path, [columns.target, *columns.keep])
            for text in cls.in_folder(path, columns, note):
                yield replace(text, encoding=columns.options.encoding)
        else:
            for row in files.text_rows(path, columns, note):
                yield cls(row.text, row.number, kept=row.kept, **row.labels)

    @classmethod
    def of(cls, given: Any, place: int) -> Self:
        if isinstance(given, Path):
            return cls(given.expanduser(), printable(given))
        if np.ndim(given) > 0 or not (isinstance(given, str | int | float) or pd.isna(given)):
            raise InputError(f"input {place} is a {type(given).__name__}, and this encoder takes texts, as strings")
        return cls(files.as_text(given), place)

    def content(self) -> str:
        text = files.whole_text(self.source, self.encoding) if isinstance(self.source, Path) else self.source
        # A tokeniser refuses half of a surrogate pair, which a cut JSON string may hold.
        text = text.encode(errors="replace").decode()
        text = unicodedata.normalize("NFC", text).strip()
        if not any(map(_is_visible, text)):
            raise InputError("is empty")
        return text

    def digest(self) -> str:
        try:
            return hashlib.sha256(self.content().encode()).hexdigest()
        except InputError:
            return f"unreadable {self.name}"

    def shifts(self) -> dict[str, Self]:
        texts = shifted_texts(self.content(), seed=self.digest())
        return {name: replace(self, source=text) for name, text in texts.items()}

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
