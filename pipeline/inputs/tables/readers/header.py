"""Find the sheet and the row that name a table's columns, and any rows of units below it."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

from pipeline.inputs.tables.readers.source import ReadOptions
from pipeline.support.errors import InputError, require_choice
from pipeline.support.text import listed, value_key

_SEARCHED_ROWS = 100
_MOST_ROWS_OF_UNITS = 3
_PLAIN_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?(e[+-]?\d+)?")
# What a first row of data says where its numbers have failed.
_NO_UNIT = re.compile(r"err|fail|invalid|missing|unknown|^(n/?a|nan|null|none|[+-]?inf\w*|\?|--)$|^#\w", re.IGNORECASE)


class Row(NamedTuple):
    """An empty cell is the empty text."""

    number: int
    cells: list[Any]


# For each sheet, a function that reads its rows from the top. A text file is one sheet without a name.
Sheets = dict[str, Callable[[], Iterator[Row]]]


class _Candidate(NamedTuple):
    """The row of a sheet that is most like a header."""

    row: Row
    wanted_names: int
    seems_data: bool


def filled(cells: list[Any]) -> list[int]:
    """The places of the cells that are not empty."""
    return [place for place, cell in enumerate(cells) if cell != ""]


def is_empty(cells: list[Any]) -> bool:
    return cells.count("") == len(cells)


def _numbers(cells: list[Any]) -> dict[int, float]:
    """By their places."""
    texts = enumerate(map(str, cells))
    return {place: float(text.replace(",", ".")) for place, text in texts if _PLAIN_NUMBER.fullmatch(text)}


def _reads_as_data(cells: list[Any], below: list[Any]) -> bool:
    """Numbers may name columns if they rise steadily, as wavelengths, years and indices do."""
    numbers = _numbers(cells)
    if not numbers:
        return False
    values = list(numbers.values())
    is_rising = all(earlier < later for earlier, later in pairwise(values))
    if is_rising and (values[0] == 0 or len(values) >= 5):
        return False
    return 2 * len(numbers) > len(filled(cells)) or numbers.keys() == _numbers(below).keys()


def _best_candidate(rows: list[Row], wanted_keys: set[str], header_row: int | None) -> _Candidate:
    """The given `header_row`, or else the row with the most wanted names, or else the first that is no title."""
    filled_places = [filled(row.cells) for row in rows]
    cells_below = [row.cells for row in rows[1:]] + [[]]
    usual_width = median_high(len(places) for places in filled_places)
    usual_end = median_high(places[-1] for places in filled_places)

    def rank(index: int) -> tuple[bool, int, bool]:
        row, places = rows[index], filled_places[index]
        wanted_names = 0
        if wanted_keys and 2 * len(places) > usual_width:
            wanted_names = len(wanted_keys & set(map(value_key, row.cells)))
        # A title is narrower than the table. A header may lack the names over an index, but then numbers follow it.
        width = len(places) if places[0] == 0 else len(places) + 1
        is_over_numbers = places[-1] >= usual_end and not _numbers(cells_below[index]).keys().isdisjoint(places)
        return row.number == header_row, wanted_names, width >= usual_width or is_over_numbers

    best = max(range(len(rows)), key=rank)
    is_given, wanted_names, _ = rank(best)
    if is_given or wanted_names:
        return _Candidate(rows[best], wanted_names, seems_data=False)
    # A file's very first row counts as data only by its own cells.
    below = cells_below[best] if best > 0 else []
    return _Candidate(rows[best], wanted_names, _reads_as_data(rows[best].cells, below))


def find_header(path: Path, sheets: Sheets, options: ReadOptions, wanted: Sequence[str]) -> tuple[str, Row]:
    """The sheet and its header. `wanted` are names that it should hold, if any are known."""
    if options.sheet is not None and "" not in sheets:
        require_choice("sheet", str(options.sheet), sheets)
        sheets = {str(options.sheet): sheets[str(options.sheet)]}
    header_row = options.header_row
    candidates = {}
    for sheet, read_rows in sheets.items():
        filled_rows = (row for row in read_rows() if not is_empty(row.cells))
        rows = list(islice(filled_rows, _SEARCHED_ROWS + (header_row or 0)))
        if any(header_row in (None, row.number) for row in rows):
            candidates[sheet] = _best_candidate(rows, set(map(value_key, wanted)), header_row)
    if not candidates:
        raise InputError(f"{path} is empty" + (f" in row {header_row}" if header_row else ""))

    most_names = max(candidate.wanted_names for candidate in candidates.values())
    best_sheets = [sheet for sheet, candidate in candidates.items() if candidate.wanted_names == most_names]
    if len(best_sheets) > 1:
        raise InputError(f"{path} has the sheets {listed(best_sheets)}; set the option sheet")
    best = candidates[best_sheets[0]]
    if best.seems_data:
        advice = "Add a header, or set the option header_row. If the header is too short, do commas split numbers?"
        raise InputError(f"{path}, row {best.row.number} holds numbers, not column names. {advice}")
    return best_sheets[0], best.row


def _starts_as_number(cell: Any) -> bool:
    return bool(re.match(r"[+-]?[.,]?\d", str(cell)))


def _filled_in_column(rows: list[Row], place: int) -> list[Any]:
    return [row.cells[place] for row in rows if place < len(row.cells) and row.cells[place] != ""]


def rows_of_units(below: list[Row]) -> set[int]:
    """Of the first rows `below` a header, the numbers of those that a logger writes to give units or the like.

    They have words, and no number, over the columns of numbers, and no cell that the data have too.
    """
    start = next((index for index, row in enumerate(below) if any(map(_starts_as_number, row.cells))), 0)
    if not 0 < start <= _MOST_ROWS_OF_UNITS:
        return set()
    columns = [_filled_in_column(below[start:], place) for place in range(len(below[start].cells))]
    is_numeric = [2 * sum(map(_starts_as_number, column)) > len(column) for column in columns]
    if sum(is_numeric) < 2:
        return set()
    numbers = set()
    for row in below[:start]:
        words = {place: cell for place, cell in enumerate(row.cells[: len(columns)]) if cell not in ("", "-")}
        is_data = any(word in columns[place] or _NO_UNIT.search(str(word)) for place, word in words.items())
        if is_data or not any(is_numeric[place] for place in words):
            break
        numbers.add(row.number)
    return numbers
