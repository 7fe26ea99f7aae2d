"""Find the sheet and the row that name a table's columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median_high

from pipeline.datasets.tables.cells import Cells, ReadOptions, Row
from pipeline.errors import InputError, require_choice
from pipeline.text import listed, name_key

UNNAMED = "unnamed column "
_ROWS_SEARCHED = 100


@dataclass(frozen=True)
class Header:
    """`cells` are as in the file. `names` fill the empty ones in, and `above` counts the title rows."""

    sheet: str
    row: int
    cells: list[str]
    above: int
    matches: int

    @property
    def names(self) -> list[str]:
        return [cell or f"{UNNAMED}{place}" for place, cell in enumerate(self.cells, 1)]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _reads_as_data(cells: list[str]) -> bool:
    """Numbers may name columns if they rise steadily, as wavelengths, years and indices do."""
    numbers = [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(r"[+-]?\d+([.,]\d+)?(e[+-]?\d+)?", cell)]
    is_axis = numbers[:1] == [0] or len(numbers) >= 5
    return 2 * len(numbers) > _filled(cells) and not (is_axis and all(a < b for a, b in pairwise(numbers)))


def _search(rows: list[Row], keys: set[str], sheet: str, given: int | None) -> Header | None:
    def matches(cells: list[str]) -> int:
        return len(keys & set(map(name_key, cells)))

    if given is not None:
        candidates = [row for row in rows if row[0] == given]
    else:
        # A title is narrower than the table. The header may lack one name, over an index.
        usual = median_high([_filled(cells) for _, cells in rows] or [0])
        wide = [row for row in rows if _filled(row[1]) + (not row[1][0]) >= usual]
        named = [row for row in rows if matches(row[1]) and 2 * _filled(row[1]) > usual]
        candidates = [max(named, key=lambda row: matches(row[1]))] if named else wide
    if not candidates:
        return None
    number, cells = candidates[0]
    return Header(sheet, number, cells, sum(row[0] < number for row in rows), matches(cells))


def find_header(file: Cells, options: ReadOptions, wanted: Sequence[str]) -> Header:
    """`wanted` are names that the header should hold, if any are known."""
    if options.sheet is not None and file.format == "xlsx":
        require_choice("sheet", str(options.sheet), file.sheets)
    given = 0 if file.format == "parquet" else options.header_row
    headers = []
    for sheet in [str(options.sheet)] if options.sheet is not None else file.sheets:
        rows = list(islice((row for row in file.rows(sheet) if any(row[1])), _ROWS_SEARCHED + (given or 0)))
        if header := _search(rows, set(map(name_key, wanted)), sheet, given):
            headers.append(header)
    if not headers:
        raise InputError(f"{file.path} is empty" + (f" in row {given}" if given else ""))
    best = [header for header in headers if header.matches == max(other.matches for other in headers)]
    if len(best) > 1:
        raise InputError(
            f"{file.path} has the sheets {listed([header.sheet for header in best])}; set the option sheet"
        )
    header, place = best[0], f"{file.path}, row {best[0].row}"
    if given is None and not header.matches and _reads_as_data(header.cells):
        raise InputError(f"{place} holds numbers, not column names. Add a header, or set the option header_row.")
    if twice := [name for name, count in Counter(header.names).items() if count > 1]:
        raise InputError(f"{place} names more than one column {listed(twice)}; rename them")
    return header
