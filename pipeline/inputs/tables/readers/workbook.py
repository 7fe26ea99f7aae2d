"""Excel's xlsx files."""

from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import openpyxl

from pipeline.inputs.tables.readers.grid import GridRows
from pipeline.inputs.tables.readers.header import Row, Sheets
from pipeline.inputs.tables.readers.source import ReadOptions


def _trimmed(cell: Any) -> Any:
    if cell is None:
        return ""
    return cell.strip() if isinstance(cell, str) else cell


def _rows_of(sheet: Any) -> Iterator[Row]:
    # Some programs write a wrong size, which would cut the sheet short.
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield Row(number, list(map(_trimmed, cells)))


def workbook_rows(path: Path, options: ReadOptions, wanted: Sequence[str]) -> GridRows:
    # Given a path, openpyxl would go by its suffix.
    book = openpyxl.load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True)
    sheets: Sheets = {sheet.title: partial(_rows_of, sheet) for sheet in book if sheet.sheet_state == "visible"}
    return GridRows(path, sheets, options, wanted)
