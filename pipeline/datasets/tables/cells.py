"""A table file as numbered rows of text cells, whatever its format and encoding."""

import codecs
import csv
import gzip
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import IO, Any

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import InputError, require_choice, require_count

Row = tuple[int, list[str]]

# UTF-32's mark begins with UTF-16's, and so comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Of two that fit alike, the earlier wins: a comma may be a decimal mark.
_DELIMITERS = "\t;|,"
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, pa.ArrowException, SyntaxError, KeyError)


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file unless given. `header_row` counts from 1."""

    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("decimal", self.decimal, ["point", "comma"])
        if self.header_row is not None:
            require_count("header_row", self.header_row)
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise InputError(f"the delimiter must be one character, not {self.delimiter!r}")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(str(error)) from error


def _text(value: Any) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps a stored 1.234 from being read as a grouped thousand.
        text = repr(value)
        return text + "0" if text[-4:-3] == "." else text
    return "" if value is None else str(value)


class Cells:
    """`sheets` lists a workbook's visible sheets. Other formats have one, named by the empty text."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        if not path.is_file():
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path} is an old or encrypted Excel file; save it as plain xlsx or CSV")
        self.path, self.is_gzipped = path, magic[:2] == b"\x1f\x8b"
        self.format = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(magic, "text")
        self.sheets, self.delimiter, self.encoding = [""], "", ""
        try:
            if self.format == "xlsx":
                with path.open("rb") as file:
                    book = openpyxl.load_workbook(file, read_only=True)
                    self.sheets = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
            elif self.format == "text":
                self.encoding = options.encoding or self._find_encoding()
                self.delimiter = options.delimiter or self._find_delimiter()
        except (*_DAMAGE, UnicodeError) as error:
            raise self._unreadable(error) from error

    def _unreadable(self, error: Exception) -> InputError:
        return InputError(f"{self.path} cannot be read as {self.encoding or self.format}: {error}")

    def _bytes(self) -> IO[bytes]:
        return gzip.open(self.path) if self.is_gzipped else self.path.open("rb")  # type: ignore[return-value]

    def _find_encoding(self) -> str:
        with self._bytes() as file:
            block = file.read(2**20)
            if marked := [name for mark, name in _MARKS.items() if block.startswith(mark)]:
                return marked[0]
            if b"\0" in block:
                for name, (low, high) in {"utf-16-le": (0, 1), "utf-16-be": (1, 0)}.items():
                    if block[high::2].count(0) > len(block) / 4 and block[low::2].count(0) < len(block) / 100:
                        return name
                raise InputError(f"{self.path} is not a table: expected CSV, TSV, Parquet or xlsx")
            decoder = codecs.getincrementaldecoder("utf-8")()
            try:
                while block:
                    decoder.decode(block)
                    block = file.read(2**20)
                decoder.decode(b"", final=True)
            except UnicodeDecodeError:
                return "cp1252"
        return "utf-8"

    def _lines(self) -> Iterator[str]:
        with TextIOWrapper(self._bytes(), self.encoding, newline="") as file:
            # DOS programs end a file with Ctrl-Z.
            yield from (line.lstrip("\ufeff\x1a") for line in file)

    def _find_delimiter(self) -> str:
        lines = [line for line in islice(self._lines(), 200) if line.strip()]
        if lines and (declared := re.match(r'"?sep=(.)', lines[0])):
            return declared[1]
        if all(re.fullmatch(r"\s*-?\d+(,\d+)?\s*", line) for line in lines[1:]) and "," not in "".join(lines[:1]):
            return ";"

        def agreement(delimiter: str) -> int:
            try:
                widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
            except csv.Error:
                return 0
            return max((rows for width, rows in widths.items() if width > 1), default=0)

        best = max(_DELIMITERS, key=agreement)
        return best if agreement(best) else ","

    def _text_rows(self) -> Iterator[Row]:
        # Spaces after a closing quote are harmless, but would stop the strict reader.
        padding = re.compile(f'" +(?=[{re.escape(self.delimiter)}\r\n]|$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in self._lines())
        reader, line = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True), 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.path}, row {line}: {error}; is a quotation mark unmatched?") from error

    def _sheet_rows(self, name: str) -> Iterator[Row]:
        with self.path.open("rb") as file:
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[name]
            # Some programs write a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                yield number, list(map(_text, values))

    def _parquet_rows(self) -> Iterator[Row]:
        with pq.ParquetFile(self.path, buffer_size=2**16) as file:
            yield 0, file.schema_arrow.names
            batches = (zip(*(column.to_pylist() for column in batch), strict=True) for batch in file.iter_batches(4096))
            yield from enumerate((list(map(_text, row)) for batch in batches for row in batch), 1)

    def rows(self, sheet: str) -> Iterator[Row]:
        """Cells without their surrounding spaces."""
        readers = {"text": self._text_rows, "parquet": self._parquet_rows, "xlsx": lambda: self._sheet_rows(sheet)}
        try:
            for number, cells in readers[self.format]():
                yield number, list(map(str.strip, cells))
        except (*_DAMAGE, UnicodeError) as error:
            raise self._unreadable(error) from error
