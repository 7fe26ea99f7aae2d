"""Read a file or a folder as a saved detector takes its inputs. There is one reader for each kind of detector."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from pipeline.detection.representations.network import Activations
from pipeline.detection.representations.pretrained import Pretrained, lots_of
from pipeline.detection.representations.representation import Representation
from pipeline.detection.representations.table.table import TableRows
from pipeline.inputs.folders import Note, all_files_in
from pipeline.inputs.handed_items import items_at
from pipeline.inputs.item import ItemColumns
from pipeline.inputs.tables.readers.opening import open_array, open_rows
from pipeline.inputs.tables.readers.source import ReadOptions
from pipeline.inputs.tables.schema import Schema, are_positions
from pipeline.support.errors import InputError, require_choice

_LOTS_A_CHUNK = 8
# Some of a file's inputs, and the columns that are copied to the output beside their scores.
Chunks = Iterator[tuple[Any, pd.DataFrame]]


class InputReader(Protocol):
    """Remarks on a file go to `note`."""

    def chunks(self, path: Path, keep: Sequence[str], note: Note) -> Chunks:
        """In parts that are small enough to hold, with the columns to `keep`."""

    def batch(self, path: Path, note: Note) -> list[Any]:
        """The inputs in such parts, with all that a test of drift can use."""

    def files_at(self, path: Path) -> list[Path]:
        """All that it may read for the inputs at `path`."""


def _files_under(path: Path) -> list[Path]:
    return [path / file for file in all_files_in(path)] if path.is_dir() else [path]


@dataclass(frozen=True)
class _TableReader:
    table: TableRows
    options: ReadOptions
    bad_cells: str

    def _frames(self, path: Path, schema_for: Callable[[list[str]], Schema], keep: Sequence[str], note: Note) -> Chunks:
        schema = self.table.schema
        with open_rows(path, self.options, schema.names, not are_positions(schema.columns)) as source:
            source.flags_bad_cells = self.bad_cells == "flag"
            yield from source.frames(schema_for(source.names), keep)
        if source.remarks:
            note(source.note)

    def chunks(self, path: Path, keep: Sequence[str], note: Note) -> Chunks:
        return self._frames(path, lambda names: self.table.schema, keep, note)

    def batch(self, path: Path, note: Note) -> list[Any]:
        return [rows for rows, _ in self._frames(path, self.table.schema_for_drift, (), note)]

    def files_at(self, path: Path) -> list[Path]:
        return _files_under(path)


@dataclass(frozen=True)
class _ItemReader:
    """Of pictures or texts."""

    pretrained: Pretrained
    options: ReadOptions
    column: str | None

    def chunks(self, path: Path, keep: Sequence[str], note: Note) -> Chunks:
        """Each input's path or row comes first."""
        items = items_at(self.pretrained.kind, path, ItemColumns(self.column, None, keep, self.options), note)
        for chunk in lots_of(items, _LOTS_A_CHUNK * self.pretrained.encoder.windows_in_memory):
            copied = pd.DataFrame([item.kept for item in chunk], columns=list(keep) if chunk[0].kept else [])
            heading = "row" if isinstance(chunk[0].place, int) else "path"
            if heading not in copied:
                copied.insert(0, heading, [item.place for item in chunk])
            yield chunk, copied

    def batch(self, path: Path, note: Note) -> list[Any]:
        return [items for items, _ in self.chunks(path, (), note)]

    def files_at(self, path: Path) -> list[Path]:
        suffixes = self.pretrained.kind.suffixes
        files = [file for file in _files_under(path) if file == path or file.suffix.lower() in suffixes]
        encoder = self.pretrained.encoder.located
        return files + _files_under(Path(encoder.name)) if encoder.is_folder else files


@dataclass(frozen=True)
class _WholeFileReader:
    """Of a network's arrays, or of what a user's own representation loads."""

    load: Callable[[Path], Any]
    options: ReadOptions

    def chunks(self, path: Path, keep: Sequence[str], note: Note) -> Chunks:
        if keep or any(self.options):
            note("warning: --keep and the options for reading a table have no effect on this detector's inputs")
        if not path.exists():
            raise InputError(f"{path} does not exist")
        inputs = self.load(path)
        if len(inputs):
            yield inputs, pd.DataFrame(index=range(len(inputs)))

    def batch(self, path: Path, note: Note) -> list[Any]:
        return [inputs for inputs, _ in self.chunks(path, (), note)]

    def files_at(self, path: Path) -> list[Path]:
        return _files_under(path)


def reader_for(
    representation: Representation,
    options: ReadOptions | None = None,
    *,
    bad_cells: str | None = None,
    column: str | None = None,
) -> InputReader:
    """`bad_cells` and `column` overrule what the detector was fitted with."""
    options = options or ReadOptions()
    if bad_cells and not isinstance(representation, TableRows):
        raise InputError("the option bad_cells is for tables, and this detector takes other inputs")
    if column and not (isinstance(representation, Pretrained) and representation.encoder.kind == "texts"):
        raise InputError("the option column is for texts, and this detector takes other inputs")
    if isinstance(representation, TableRows):
        bad_cells = bad_cells or representation.bad_cells
        require_choice("bad_cells", bad_cells, ["error", "flag"])
        return _TableReader(representation, options, bad_cells)
    if isinstance(representation, Pretrained):
        return _ItemReader(representation, options, column or representation.column)
    return _WholeFileReader(open_array if isinstance(representation, Activations) else representation.load, options)
