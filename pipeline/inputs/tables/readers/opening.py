"""Open a file of rows by its content, whatever its name."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pyarrow import ArrowException

from pipeline.inputs.tables.readers.grids import TextRows, workbook_rows
from pipeline.inputs.tables.readers.source import ReadOptions, RowSource, unpacking_limit
from pipeline.inputs.tables.readers.typed import ParquetRows, array_rows, load_arrays, pick_array
from pipeline.support.errors import InputError, require_choice, require_count

_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, ArrowException, SyntaxError, LookupError)


def _open(
    path: Path, options: ReadOptions, wanted: Sequence[str], as_table: bool, delimited: type[TextRows]
) -> RowSource:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or encrypted Excel file; save it as plain xlsx or CSV")
    if magic == b"PK\x03\x04":
        with zipfile.ZipFile(path) as archive:
            unpacking_limit(path, sum(member.file_size for member in archive.infolist()))
            if not archive.namelist()[0].endswith(".npy"):
                return workbook_rows(path, options, wanted)
    if magic in (b"PK\x03\x04", b"\x93NUM"):
        return array_rows(path, options.array, as_table)
    if magic == b"PAR1":
        return ParquetRows(path, options)
    if magic[:2] != b"\x1f\x8b":
        return delimited(path, lambda: path.open("rb"), options, wanted)
    with gzip.open(path) as packed:
        unpacking_limit(path, packed.seek(unpacking_limit(path) + 1))
    return delimited(path, lambda: gzip.open(path), options, wanted)


@contextmanager
def _named_failures(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, ValueError, MemoryError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def open_array(path: Path) -> np.ndarray:
    """Inputs in their own shape: the array of an NPY file, or of an NPZ file x or the only one."""
    with _named_failures(path):
        with path.open("rb") as file:
            if file.read(4) not in (b"PK\x03\x04", b"\x93NUM"):
                raise InputError(f"{path} is no NPZ or NPY file, which a network's inputs must come in")
        return pick_array(path, load_arrays(path), None, is_optional=True)


@contextmanager
def open_rows(
    path: Path, options: ReadOptions, wanted: Sequence[str], as_table: bool = True, delimited: type[TextRows] = TextRows
) -> Iterator[RowSource]:
    """`wanted` are columns that the file should have. They help to find the sheet and the header."""
    require_choice("decimal", options.decimal or "point", ["point", "comma"])
    require_count("header_row", 1 if options.header_row is None else options.header_row)
    if options.delimiter is not None and len(options.delimiter) != 1:
        raise InputError(f"the delimiter must be one character, not {options.delimiter!r}")
    with _named_failures(path):
        yield _open(path, options, wanted, as_table, delimited)
