"""Work out the delimiter of a text file, and whether its quotation marks enclose cells or belong to them.

`csv.Sniffer` knows no title rows, no cells of several lines, and no files without quoting.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from statistics import mode
from typing import Any

from pipeline.inputs.text_file import LONGEST_LINE, TextFile
from pipeline.support.text import value_key

# A character that no text has, so that each line is one cell.
NO_DELIMITER = "\x1f"

# Of two that fit alike, the earlier wins, since a comma may be a decimal mark.
_DELIMITERS = "\t;|,"
_SAMPLED_LINES = 100
_SAMPLED_CHARACTERS = 2000
_MOST_TITLES = 11
_EXCELS_HINT = re.compile(r"\s*sep=(.)")
_ONE_COLUMN_OF_NUMBERS = re.compile(r"[^,\t|\n]*(\n *-?\d+(,\d+)? *)*")
_QUOTED_TEXT = '(?:[^"]++|"")*+'
_QUOTED_CELL = re.compile(rf'(?<![^{_DELIMITERS} \n])"{_QUOTED_TEXT}"(?= *(?:[{_DELIMITERS}\n]|$))')


def _first_lines(file: TextFile) -> list[str]:
    return list(islice(file.lines(), _SAMPLED_LINES))


def _outline(lines: list[str]) -> list[str]:
    """The lines without what is quoted, and without comments and empty ones."""
    text = _QUOTED_CELL.sub("_", "\n".join(line.rstrip("\r\n") for line in lines))
    # The sample may end inside a cell of several lines. That row is left out, unless it is the first.
    text = re.sub(rf'\n([^\n"]*[{_DELIMITERS}])?"{_QUOTED_TEXT}\Z', "", text)
    shortened = [line[:_SAMPLED_CHARACTERS] for line in re.findall(r"(?m)^ *[^#\n ].*", text)]
    return [re.sub("['\"]", "_", line) for line in shortened]


def find_delimiter(file: TextFile) -> str:
    lines = _outline(_first_lines(file))
    hint = _EXCELS_HINT.match("\n".join(lines))
    if hint:
        return hint[1]
    if _ONE_COLUMN_OF_NUMBERS.fullmatch("\n".join(lines)):
        # Any commas are decimal marks.
        return ";"
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    # Titles are dropped one by one. In the end, the last line decides alone.
    for top in [*range(min(len(lines), _MOST_TITLES + 1)), -1]:
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(lines[top:]), _DELIMITERS).delimiter
    return ","


def single_name(file: TextFile, wanted: Sequence[str]) -> str | None:
    """The header, if it is one name alone. It is the first line with the first `wanted` name, or else the first."""
    for line in _first_lines(file):
        if not line.strip() or line.startswith("# ") or _EXCELS_HINT.match(line):
            continue
        names = re.split(f"[{_DELIMITERS}]", line.replace('"', "").strip(" \r\n"))
        if not wanted or value_key(wanted[0]) in map(value_key, names):
            return names[0] if len(names) == 1 else None
    return None


def _without_padding(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Spaces after a closing quotation mark are harmless, but would stop the strict reader."""
    padding = re.compile(f'" +(?=[{re.escape(delimiter)}\r\n]|$)')
    for line in lines:
        yield padding.sub('"', line) if '" ' in line else line


def cell_reader(file: TextFile, delimiter: str, *, is_quoted: bool) -> Any:
    """A `csv.reader`. Those of pandas and pyarrow take no ragged title rows, and pass over unmatched quotes."""
    csv.field_size_limit(LONGEST_LINE)
    if not is_quoted:
        return csv.reader(file.lines(), delimiter=delimiter, skipinitialspace=True, quoting=csv.QUOTE_NONE)
    lines = _without_padding(file.lines(), delimiter)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _holds_cells(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _is_rectangular(lines: Iterable[str], delimiter: str, width: int) -> bool:
    """Whether each line below any titles has this `width`, if quotation marks are taken for text."""
    widths = (line.count(delimiter) + 1 for line in lines if _holds_cells(line))
    return all(cells == width for cells in dropwhile(lambda cells: cells < width, widths))


def _usual_width(lines: list[str], delimiter: str) -> int:
    widths = [line.count(delimiter) + 1 for line in lines if _holds_cells(line)]
    return mode(widths or [1])


def _has_quoted_cell(line: str, delimiter: str) -> bool:
    return any(_QUOTED_CELL.fullmatch(cell.strip()) for cell in line.split(delimiter))


def _quoting_fails(file: TextFile, delimiter: str, width: int) -> bool:
    """Of a file whose lines are whole rows as they stand: whether quoting breaks down, or swallows rows."""
    reader = cell_reader(file, delimiter, is_quoted=True)
    # A text of two lines may well have just the commas to pass for two rows. It will hardly have the tabs.
    most_lines = 1 if delimiter == "\t" else 2
    last_line = 0
    try:
        for cells in reader:
            lines = reader.line_num - last_line
            last_line = reader.line_num
            if width > 1 and lines > most_lines:
                return True
            if delimiter == "\t" and len(cells) < width and any("\t" in cell for cell in cells):
                return True
    except csv.Error as error:
        # Quoting is the rule with commas, so a cell that never closes shows a file that was cut off.
        return not (delimiter == "," and "unexpected end" in str(error))
    return False


def has_quoting(file: TextFile, delimiter: str) -> bool:
    """Many programs write cells as they are, above all between tabs, and then a cell may begin with a quotation mark.

    A file is read so if each line is then a whole row, and if it makes no sense with quoting.
    """
    sample = _first_lines(file)
    width = _usual_width(sample, delimiter)
    quoting_lines = sum(_has_quoted_cell(line, delimiter) for line in sample)
    if 2 * quoting_lines > len(sample) or not any('"' in line for line in file.lines()):
        return True
    return not (_is_rectangular(file.lines(), delimiter, width) and _quoting_fails(file, delimiter, width))
