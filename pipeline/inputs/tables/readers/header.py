"""Find the sheet and the row that name a table's columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_high
from typing import Any

from pipeline.inputs.tables.readers.source import ReadOptions
from pipeline.support.errors import InputError, require_choice
from pipeline.support.text import listed, value_key

Row = tuple[int, list[Any]]
# Each sheet's numbered rows, in which an empty cell is the empty text.
Sheets = dict[str, Callable[[], Iterator[Row]]]
_MOST_ROWS_OF_UNITS = 3
# What a first row of data says where its numbers have failed.
_NO_UNIT = re.compile(r"err|fail|invalid|missing|unknown|^(n/?a|nan|null|none|[+-]?inf\w*|\?|--)$|^#\w", re.IGNORECASE)


def filled(cells: list[Any]) -> list[int]:
    return [place for place, cell in enumerate(cells) if cell != ""]


def _numbers(cells: list[Any]) -> dict[int, float]:
    found = {place: re.fullmatch(r"[+-]?\d+([.,]\d+)?(e[+-]?\d+)?", str(cell)) for place, cell in enumerate(cells)}
    return {place: float(match[0].replace(",", ".")) for place, match in found.items() if match}


def _reads_as_data(cells: list[Any], below: list[Any]) -> bool:
    """Numbers may name columns if they rise steadily, as wavelengths, years and indices do."""
    numbers = list(_numbers(cells).values())
    if not numbers or ((numbers[0] == 0 or len(numbers) >= 5) and all(a < b for a, b in pairwise(numbers))):
        return False
    return 2 * len(numbers) > len(filled(cells)) or _numbers(cells).keys() == _numbers(below).keys()


def _search(rows: list[Row], keys: set[str], given: int | None) -> tuple[int, Row, bool]:
    """How many of the keys the header has, the header, and whether it seems to be data."""
    places, belows = [filled(cells) for _, cells in rows], [cells for _, cells in rows[1:]] + [[]]
    usual, reach = median_high(map(len, places)), median_high(own[-1] for own in places)

    def rank(at: int) -> tuple[bool, int, bool]:
        # A title is narrower than the table. A header may lack the names over an index, but then numbers follow it.
        is_over_numbers = places[at][-1] >= reach and bool(_numbers(belows[at]).keys() & set(places[at]))
        matches = len(keys & set(map(value_key, rows[at][1]))) if keys and 2 * len(places[at]) > usual else 0
        return rows[at][0] == given, matches, len(places[at]) + (places[at][0] > 0) >= usual or is_over_numbers

    is_given, matches, _ = rank(best := max(range(len(rows)), key=rank))
    return matches, rows[best], not (is_given or matches) and _reads_as_data(rows[best][1], belows[best] * (best > 0))


def find_header(path: Path, sheets: Sheets, options: ReadOptions, wanted: Sequence[str]) -> tuple[str, Row]:
    """The sheet and its header. `wanted` are names that it should hold, if any are known."""
    if options.sheet is not None and "" not in sheets:
        require_choice("sheet", str(options.sheet), sheets)
        sheets = {str(options.sheet): sheets[str(options.sheet)]}
    given, found = options.header_row, {}
    for sheet, read in sheets.items():
        rows = list(islice((row for row in read() if row[1].count("") < len(row[1])), 100 + (given or 0)))
        if rows and given in (None, *dict(rows)):
            found[sheet] = _search(rows, set(map(value_key, wanted)), given)
    if not found:
        raise InputError(f"{path} is empty" + (f" in row {given}" if given else ""))
    if len(best := [sheet for sheet in found if found[sheet][0] == max(other[0] for other in found.values())]) > 1:
        raise InputError(f"{path} has the sheets {listed(best)}; set the option sheet")
    _, header, is_data = found[best[0]]
    if is_data:
        advice = "Add a header, or set the option header_row. If the header is too short, do commas split numbers?"
        raise InputError(f"{path}, row {header[0]} holds numbers, not column names. {advice}")
    return best[0], header


def _is_number(cell: Any) -> bool:
    return bool(re.match(r"[+-]?[.,]?\d", str(cell)))


def rows_of_units(below: list[Row]) -> set[int]:
    """Of the first rows `below` a header, those that a logger writes to give units or the like.

    They have words, and no number, over the columns of numbers, and no cell that the data have too.
    """
    first = next((at for at, (_, cells) in enumerate(below) if any(map(_is_number, cells))), 0)
    if not 0 < first <= _MOST_ROWS_OF_UNITS:
        return set()
    data = [cells for _, cells in below[first:]]
    columns = [
        [cells[place] for cells in data if cells[place:] and cells[place] != ""] for place in range(len(data[0]))
    ]
    is_numeric = [2 * sum(map(_is_number, column)) > len(column) for column in columns]
    found = set()
    for number, cells in below[:first]:
        words = {place: cell for place, cell in enumerate(cells[: len(columns)]) if cell not in ("", "-")}
        is_data = any(cell in columns[place] or _NO_UNIT.search(str(cell)) for place, cell in words.items())
        if is_data or sum(is_numeric) < 2 or not any(is_numeric[place] for place in words):
            break
        found.add(number)
    return found
