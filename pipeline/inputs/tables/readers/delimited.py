"""CSV, TSV and their like."""

import csv
import re
from collections.abc import Iterator, Sequence

from pipeline.inputs.tables.readers import dialect
from pipeline.inputs.tables.readers.grid import GridRows
from pipeline.inputs.tables.readers.header import Row
from pipeline.inputs.tables.readers.source import ReadOptions, require_few_columns
from pipeline.inputs.text_file import TextFile
from pipeline.support.errors import InputError

_ROWS_TO_TELL_SPLITS = 200
_SPLIT_NUMBER = re.compile(r"(?:^|,)(-?\d+,\d+)(,|$)")


class DelimitedRows(GridRows):
    """If the file `holds_texts` and its header is a single name, each line is one cell, whatever commas it has."""

    def __init__(self, file: TextFile, options: ReadOptions, wanted: Sequence[str], *, holds_texts: bool) -> None:
        self._file = file
        single_name = dialect.single_name(file, wanted) if holds_texts else None
        if options.delimiter:
            self.delimiter = options.delimiter
        elif single_name:
            self.delimiter = dialect.NO_DELIMITER
            wanted = [single_name]
        else:
            self.delimiter = dialect.find_delimiter(file)
        self._is_quoted = dialect.has_quoting(file, self.delimiter)
        super().__init__(file.path, {"": self._split_rows}, options, wanted)

        self.remarks |= file.remarks
        if self.delimiter == dialect.NO_DELIMITER:
            self.remarks["column"] = f"read each line as one text, under the header {self.names[0]!r}"
        if not self._is_quoted:
            self.remarks["quoting"] = "read quotation marks as part of their cells"
        if self.delimiter == "," and options.decimal is None:
            self._refuse_split_numbers()

    def _split_rows(self) -> Iterator[Row]:
        path = self._file.path
        number = 0
        try:
            for number, cells in enumerate(
                dialect.cell_reader(self._file, self.delimiter, is_quoted=self._is_quoted), 1
            ):
                require_few_columns(path, len(cells))
                yield Row(number, list(map(str.strip, cells)))
        except csv.Error as error:
            raise InputError(f"{path}, row {number + 1}: {error}; is a quotation mark unmatched?") from error

    def _refuse_split_numbers(self) -> None:
        """An unquoted 12,5 shifts the cells after it, which nothing else shows if the last column is empty."""
        rows = self.first_rows(_ROWS_TO_TELL_SPLITS)
        split_numbers = []
        for _, cells in rows:
            runs_past_header = len(cells) > len(self.names) or any(cells[self._named_width :])
            match = _SPLIT_NUMBER.search(",".join(cells)) if runs_past_header else None
            if match:
                split_numbers.append(match[1])
        if 2 * len(split_numbers) > len(rows):
            raise InputError(
                f"{self.origin}: most rows run past the header. Is {split_numbers[0]} one split number? "
                "Then save the file with semicolons or quotes. If not, set the option decimal to point."
            )
