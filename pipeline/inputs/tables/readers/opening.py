"""The door for files of rows: check the options, pick a reader by the file's content, and name any damage."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pipeline.inputs.compression import DAMAGE, ZIP_SIGNATURE, first_bytes, require_unpacked_size
from pipeline.inputs.tables.readers.arrays import array_rows, load_arrays, pick_array
from pipeline.inputs.tables.readers.delimited import DelimitedRows
from pipeline.inputs.tables.readers.json_records import JsonRows, is_json
from pipeline.inputs.tables.readers.parquet import ParquetRows
from pipeline.inputs.tables.readers.source import ReadOptions, RowSource
from pipeline.inputs.tables.readers.workbook import workbook_rows
from pipeline.inputs.text_file import TextFile
from pipeline.support.errors import InputError, require_choice, require_count


def _format_of(path: Path) -> str:
    """arrays, workbook, parquet or text. Text may be compressed."""
    signature = first_bytes(path)[:4]
    if signature == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or encrypted Excel file; save it as plain xlsx or CSV")
    if signature == b"\x93NUM":
        return "arrays"
    if signature == b"PAR1":
        return "parquet"
    if signature == ZIP_SIGNATURE:
        with zipfile.ZipFile(path) as archive:
            require_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
            names = archive.namelist()
        if names[0].endswith(".npy"):
            return "arrays"
        if "[Content_Types].xml" in names:
            return "workbook"
    return "text"


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Whatever a library raises for this file becomes an InputError that starts with its path."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    try:
        yield
    except InputError:
        raise
    except (*DAMAGE, SyntaxError, LookupError, ValueError, MemoryError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}") from error


def open_array(path: Path) -> np.ndarray:
    """Inputs in their own shape: the array of an NPY file, or of an NPZ file x or the only one."""
    with naming_damage(path):
        if _format_of(path) != "arrays":
            raise InputError(f"{path} is no NPZ or NPY file, which a network's inputs must come in")
        return pick_array(path, load_arrays(path), None, takes_only_array=True)


def _require_sound(options: ReadOptions) -> None:
    if options.decimal:
        require_choice("decimal", options.decimal, ["point", "comma"])
    if options.header_row is not None:
        require_count("header_row", options.header_row)
    if options.delimiter is not None and len(options.delimiter) != 1:
        raise InputError(f"the delimiter must be one character, not {options.delimiter!r}")


@contextmanager
def open_rows(
    path: Path, options: ReadOptions, wanted: Sequence[str], as_table: bool = True, *, holds_texts: bool = False
) -> Iterator[RowSource]:
    """`wanted` are columns that the file should have. They help to find the sheet and the header.

    An NPZ file is read `as_table`, with an array for each column, or else one of its arrays holds all features.
    """
    _require_sound(options)
    with naming_damage(path):
        file_format = _format_of(path)
        if file_format == "arrays":
            yield array_rows(path, options.array, as_table)
        elif file_format == "workbook":
            yield workbook_rows(path, options, wanted)
        elif file_format == "parquet":
            yield ParquetRows(path, options)
        else:
            file = TextFile(path, options.encoding)
            if is_json(file):
                yield JsonRows(file, options)
            else:
                yield DelimitedRows(file, options, wanted, holds_texts=holds_texts)
