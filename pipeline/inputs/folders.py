"""The files of a folder as people have it: nested, linked, and with hidden and stray files among them."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path, PurePath

from pipeline.support.errors import InputError
from pipeline.support.text import listed

# Takes a sentence for the user, on what was assumed or passed over.
Note = Callable[[str], None]
# What operating systems and archives leave behind.
_LITTER = {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def is_shown(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _LITTER


def _refuse(error: OSError) -> None:
    raise InputError(f"the folder {error.filename} cannot be read: {error.strerror}") from error


def printable(path: str | PurePath) -> str:
    """A file's name may hold bytes that are no text."""
    return os.fsencode(path).decode(errors="backslashreplace")


def all_files_in(folder: Path) -> list[PurePath]:
    """Sorted, and relative to the folder."""
    files: list[PurePath] = []
    visited = set()
    for root, subfolders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        # A link may lead back to a folder that has been read.
        real_root = os.path.realpath(root)
        if real_root in visited:
            subfolders.clear()
            continue
        visited.add(real_root)
        subfolders[:] = sorted(filter(is_shown, subfolders))
        files += [PurePath(root, name).relative_to(folder) for name in names if is_shown(name)]
    return sorted(files)


def files_in(folder: Path, suffixes: Collection[str], kind: str, note: Note) -> list[PurePath]:
    """Those with other suffixes are named in a `note`."""
    files = all_files_in(folder)
    stray = [printable(path) for path in files if path.suffix.lower() not in suffixes]
    if len(stray) == len(files):
        raise InputError(f"{folder} holds no {kind}" + (f", only {listed(stray, 3)}" if stray else ""))
    if stray:
        note(f"{folder}: passed over {len(stray):,} file(s) that are no {kind}: {listed(stray)}")
    return [path for path in files if path.suffix.lower() in suffixes]


def class_of(relative: PurePath) -> str:
    """The first subfolder that is not named like a split."""
    return next((printable(name) for name in relative.parts[:-1] if name.lower() not in _SPLITS), "")


def found_in_path(option: str, pattern: str | None, path: str) -> str | None:
    """The first group of the regular expression that the `option` gives, or without a group all that it matches."""
    if pattern is None:
        return None
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(f"for a folder, {option} is a regular expression, and {pattern} is none: {error}") from error
    match = expression.search(path)
    group = 1 if expression.groups else 0
    if match is None or not match[group]:
        raise InputError(f"for a folder, {option} is a regular expression, and {pattern} finds nothing in {path}")
    return match[group]
