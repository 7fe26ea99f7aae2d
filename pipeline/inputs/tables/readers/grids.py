"""Sources that are a grid of cells, with a header somewhere in it: delimited text and workbooks."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from charset_normalizer import from_bytes

from pipeline.inputs.tables.readers.header import Row, Sheets, filled, find_header, rows_of_units
from pipeline.inputs.tables.readers.source import UNNAMED, Chunk, ReadOptions, RowSource, require_few_columns
from pipeline.support.errors import InputError
from pipeline.support.text import listed, value_key

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_LONGEST_LINE = 2**23
_NO_DELIMITER = "\x1f"


class GridRows(RowSource):
    def __init__(self, path: Path, sheets: Sheets, options: ReadOptions, wanted: Sequence[str]) -> None:
        sheet, (self.top, self.header) = find_header(path, sheets, options, wanted)
        super().__init__(path, [str(cell) or f"{UNNAMED}{at}" for at, cell in enumerate(self.header, 1)], options)
        self.rows, self.remarks = sheets[sheet], {"sheet": f"read the sheet {sheet!r}"} if len(sheets) > 1 else {}
        below = (row for row in self.rows() if row[0] > self.top and filled(row[1]))
        self.rows_of_units = rows_of_units(list(islice(below, 50)))

    def _records(self) -> Iterator[Row]:
        # A text row that stops early may have lost a cell anywhere. A sheet's cells keep their places.
        width, least, skipped = len(self.names), filled(self.header)[-1] + 1 if self.delimiter else 0, defaultdict(list)
        for number, cells in (row for row in self.rows() if row[0] != self.top):
            if (is_empty := cells.count("") == len(cells)) or number < self.top:
                skipped["empty" if is_empty else "title"].append(number)
            elif cells == self.header and any(re.search(r"[^\W\d]", str(cell)) for cell in cells):
                skipped["repeated header"].append(number)
            elif len(cells) < least and cells[0].startswith("#"):
                skipped["comment"].append(number)
            elif number in self.rows_of_units:
                skipped["unit"].append(number)
            elif len(cells) < least or filled(cells[width:]):
                raise InputError(
                    f"{self.origin}, row {number} has {len(cells)} cell(s), starting with {str(cells[0])[:80]!r}, but "
                    f"the header in row {self.top} has {width}. Mend that row; do commas split numbers?"
                )
            else:
                yield number, cells if len(cells) == width else (cells + [""] * width)[:width]
        self.remarks |= {what: f"skipped {len(rows)} {what} row(s): {listed(rows)}" for what, rows in skipped.items()}

    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        records = self._records()
        while batch := dict(islice(records, self.rows_at_once)):
            yield list(batch), dict(zip(places, np.array(list(batch.values()), object).T[list(places)], strict=True))


class TextRows(GridRows):
    def __init__(self, path: Path, opened: Callable[[], Any], options: ReadOptions, wanted: Sequence[str]) -> None:
        with opened() as file:
            # ASCII reads alike in all encodings, so the first block with anything else decides. No character is cut.
            block = next((block for block in iter(lambda: file.read(2**20), b"") if not block.isascii()), b"")
            end = next((end for end in range(2**20, 0, -4) if block[end - 1 : end].isascii()), 0)
        found = from_bytes(block[:end], cp_isolation=ENCODINGS, threshold=np.inf, preemptive_behaviour=False)
        self.encoding = options.encoding or min((one.encoding for one in found), key=ENCODINGS.index, default="utf_8")
        self.origin, self._opened = path, opened
        self.delimiter = options.delimiter or self._sniff()
        super().__init__(path, {"": self._rows}, options, wanted)
        if self.encoding == "cp1252" and options.encoding is None:
            self.remarks["encoding"] = "not UTF-8, so read as Windows-1252"
        if self.delimiter == "," and options.decimal is None:
            self._refuse_split_numbers()

    def _lines(self) -> Iterator[str]:
        with TextIOWrapper(self._opened(), self.encoding, newline="") as file:
            for line in iter(partial(file.readline, _LONGEST_LINE + 1), ""):
                if len(line) > _LONGEST_LINE:
                    raise InputError(f"{self.origin} has a line beyond the limit of {_LONGEST_LINE:,} characters")
                if "\0" in line:
                    raise InputError(f"{self.origin} is not a table, or is UTF-16 and needs the option encoding")
                # DOS programs end a file with Ctrl-Z.
                yield line.lstrip("\ufeff\x1a")

    def _sniff(self) -> str:
        text = "".join(
            re.sub(r'"[^"]*"', "_", line)[:2000].rstrip("\r\n") + "\n" for line in islice(self._lines(), 100)
        )
        lines = re.findall(r"(?m)^ *[^#\n ].*", re.sub(r"\"[^\"]*\"|['\"]", "_", text))
        # Excel's hint, or a single column of numbers, whose commas are decimal marks.
        if hint := re.match(r"\s*sep=(.)|[^,\t|\n]*(\n *-?\d+(,\d+)? *)*\Z", "\n".join(lines)):
            return hint[1] or ";"
        # Of two that fit alike, the earlier wins: a comma may be a decimal mark. Titles are dropped one by one.
        (sniffer := csv.Sniffer()).preferred = list("\t;|,")
        for top in [*range(min(len(lines), 12)), -1]:
            with suppress(csv.Error):
                return sniffer.sniff("\n".join(lines[top:]), "\t;|,").delimiter
        return ","

    def _rows(self) -> Iterator[Row]:
        # Spaces after a closing quote are harmless, but would stop the strict reader.
        padding = re.compile(f'" +(?=[{re.escape(self.delimiter)}\r\n]|$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in self._lines())
        csv.field_size_limit(_LONGEST_LINE)
        reader, line = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True), 1
        try:
            for cells in reader:
                require_few_columns(self.origin, len(cells))
                yield line, list(map(str.strip, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.origin}, row {line}: {error}; is a quotation mark unmatched?") from error

    def _refuse_split_numbers(self) -> None:
        """An unquoted 12,5 shifts the cells after it, which nothing else shows if the last column is empty."""
        rows = [cells for number, cells in islice(self._rows(), self.top + 200) if number > self.top and any(cells)]
        long = [",".join(row) for row in rows if len(row) > len(self.names) or any(row[filled(self.header)[-1] + 1 :])]
        split = [found[1] for line in long if (found := re.search(r"(?:^|,)(-?\d+,\d+)(,|$)", line))]
        if 2 * len(split) > len(rows):
            advice = "Then save the file with semicolons or quotes. If not, set the option decimal to point."
            raise InputError(f"{self.origin}: most rows run past the header. Is {split[0]} one split number? {advice}")


class WordyRows(TextRows):
    """For a file of texts. If its header is a single name, each line is one cell, whatever commas it has."""

    def __init__(self, path: Path, opened: Callable[[], Any], options: ReadOptions, wanted: Sequence[str]) -> None:
        self._first_name = value_key(wanted[0]) if wanted else ""
        super().__init__(path, opened, options, wanted)
        if self.delimiter == _NO_DELIMITER:
            self.remarks["column"] = f"read each line as one text, under the header {self.names[0]!r}"

    def _sniff(self) -> str:
        rows = [re.split(r"[\t;|,]", line.replace('"', "")) for line in islice(self._lines(), 100) if line.strip()]
        headers = (cells for cells in rows if not self._first_name or self._first_name in map(value_key, cells))
        return _NO_DELIMITER if len(next(headers, [])) == 1 else super()._sniff()


def workbook_rows(path: Path, options: ReadOptions, wanted: Sequence[str]) -> GridRows:
    def rows(sheet: Any) -> Iterator[Row]:
        # Some programs write a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            yield number, ["" if cell is None else cell.strip() if type(cell) is str else cell for cell in cells]

    book = openpyxl.load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True)
    sheets: Sheets = {sheet.title: partial(rows, sheet) for sheet in book if sheet.sheet_state == "visible"}
    return GridRows(path, sheets, options, wanted)
