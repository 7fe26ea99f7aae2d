"""A user's own table or arrays, as features, a target and any known OOD rows."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.core.types import Provenance
from pipeline.inputs.handed_items import items_at
from pipeline.inputs.item import Columns
from pipeline.inputs.tables import roles
from pipeline.inputs.tables.columns import Wishes, names_in, read_columns
from pipeline.inputs.tables.declared_bounds import Bounds, checked_bounds, sound_rows
from pipeline.inputs.tables.readers.opening import open_rows
from pipeline.inputs.tables.readers.source import ReadOptions, RowSource
from pipeline.inputs.tables.readers.typed import FrameRows, load_arrays, pick_array
from pipeline.inputs.tables.schema import FAULT, Schema, are_positions
from pipeline.inputs.tables.times import as_times
from pipeline.inputs.texts.text import Text
from pipeline.support.errors import InputError, require_choice
from pipeline.support.text import as_label, find_names, listed, name_key

log = logging.getLogger(__name__)

_KEEP_MISSING = "If a class is spelled like a missing cell, set dataset.not_missing=[NA]."


@dataclass
class UserData:
    """A table's `x` is a frame read by `schema`: numeric columns are numbers, and the others categories.

    Other inputs come with their `representation`. `ood` holds inputs known to be OOD. An audit adds synthetic ones
    if `needs_shifts`. `scaling` is column, shared or none. `groups` and `time` tie rows together, and the `unused`
    columns may do so. The user has asked for those `kept` as features.
    """

    x: Any
    y: pd.Series | None
    schema: Schema
    ood: dict[str, Any] = field(default_factory=dict)
    needs_shifts: bool = True
    task: str = "auto"
    scaling: str = "column"
    provenance: Provenance = field(default_factory=Provenance)
    representation: Any = None
    groups: pd.Series | None = None
    time: pd.Series | None = None
    unused: pd.DataFrame | None = None
    kept: list[str] = field(default_factory=list)
    bounds: Bounds = field(default_factory=dict)
    bad_cells: str = "error"

    def keep_rows(self, is_kept: Any) -> None:
        for name in ("x", "y", "groups", "time", "unused"):
            if (own := getattr(self, name)) is not None:
                setattr(self, name, own[is_kept])


def _hash_of(path: Path) -> str:
    """Of a file, or of the names and contents of a folder's files."""
    if path.is_dir():
        members = [f"{own.name} {_hash_of(own)}" for own in sorted(path.iterdir())]
        return hashlib.sha256("\n".join(members).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record(data: UserData, role: str, path: Path, source: RowSource) -> None:
    data.provenance.hashes[f"{role}: {path.name}"] = _hash_of(path)
    data.provenance.notes += [source.note] * bool(source.remarks)


def _add_outliers(data: UserData, given: str | Path | None, options: ReadOptions) -> None:
    if given is not None:
        path = Path(str(given)).expanduser()
        with open_rows(path, options, data.schema.names, not are_positions(data.schema.names)) as source:
            source.flags_bad_cells = data.bad_cells == "flag"
            data.ood[path.name], data.needs_shifts = source.read(data.schema), False
        _record(data, "OOD", path, source)


def _letters(label: str) -> str:
    return name_key(label).rstrip(".")


def _settle_rows(data: UserData, held_out: Any) -> UserData:
    """Leave out the rows without a target, and move the `held_out` classes to the OOD sets."""
    if data.y is None:
        if names_in(held_out):
            raise InputError("dataset.held_out names classes, and so needs dataset.target")
        return data
    given = data.y.map(as_label)
    keep, classes = given != "", sorted(set(given) - {""})
    if not keep.all():
        rows = listed(given.index[~keep].tolist())
        data.provenance.notes.append(f"Left out {(~keep).sum()} row(s) without a target: {rows}. {_KEEP_MISSING}")
    spellings = Counter(map(_letters, classes))
    if alike := [name for name in classes if _letters(name) and spellings[_letters(name)] > 1]:
        data.provenance.notes.append(f"These labels look alike, but count as separate classes: {listed(alike)}.")
    wanted = [as_label(name) for name in names_in(held_out)]
    for name, place in zip(wanted, find_names(wanted, classes), strict=True):
        if place is None:
            raise InputError(f"dataset.held_out: the target has no class {name!r}; it has {listed(classes)}")
        data.ood[f"class {classes[place]}"] = data.x[given == classes[place]]
        keep &= given != classes[place]
    data.keep_rows(keep)
    return data


def table(
    path: str | Path,
    target: str | None = None,
    ood_path: str | Path | None = None,
    held_out: Any = None,
    task: str = "auto",
    scaling: str = "column",
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    not_missing: Sequence[str] = (),
    *,
    groups: str | None = None,
    time: str | None = None,
    bounds: dict[str, Any] | None = None,
    bad_cells: str = "error",
    **options: Any,
) -> UserData:
    """`ignore`, `keep`, `categorical` and `not_missing` overrule the policy. `options` are `ReadOptions`."""
    require_choice("dataset.bad_cells", bad_cells, ["error", "flag"])
    file, read_options, aside = Path(str(path)).expanduser(), ReadOptions(**options), names_in(groups) + names_in(time)
    wishes = Wishes(target, ignore, keep, categorical, aside, names_in(not_missing), task, "dataset.")
    with open_rows(file, read_options, names_in(target)) as source:
        source.flags_bad_cells = bad_cells == "flag"
        columns = read_columns(source, wishes)
    frame, features = columns.frame, columns.schema.names
    used = frame.drop(columns=columns.unused().columns)
    frame = columns.frame = frame[(used.notna() & (used != "")).any(axis=1)]
    # Sorted, so that the order of a file's columns changes nothing.
    names = features if are_positions(features) else sorted(features, key=lambda name: (name_key(name), name))
    marks = set(source.marks.values())
    mark = source.given_mark or (marks.pop() if len(marks) == 1 else None)
    schema = replace(columns.schema, names=names, mark=mark, was_sorted=names != features, file_order=features)
    y = frame[columns.target] if columns.target else None
    data = UserData(columns.features(schema), y, schema, task=task, scaling=scaling, unused=columns.unused())
    data.kept = names_in(keep) + names_in(categorical)
    data.bounds, data.bad_cells = checked_bounds(bounds, schema), bad_cells
    if groups is not None:
        data.groups = frame[source.names[source.locate([str(groups)])[0]]]
    if time is not None:
        spelled = frame[source.names[source.locate([str(time)])[0]]]
        data.time = pd.Series(as_times(spelled, f"the column {spelled.name!r}"), frame.index, name=spelled.name)
    _record(data, "data", file, source)
    is_sound, note = sound_rows(data.x, data.bounds)
    data.keep_rows(is_sound)
    data.x = data.x.drop(columns=FAULT, errors="ignore")
    data.provenance.notes += columns.notes + [note] * bool(note)
    # The header's row and the sheet belong to one file.
    _add_outliers(data, ood_path, read_options._replace(sheet=None, header_row=None))
    return _settle_rows(data, held_out)


def _tie_rows(data: UserData, groups: Any, time: Any) -> None:
    """Each is None, or has a value for each input."""
    for name, values in {"groups": groups, "time": time}.items():
        if values is not None and len(values) != len(data.x):
            raise InputError(f"dataset.{name} has {len(values):,} entries, and there are {len(data.x):,} inputs")
    index = data.x.index if isinstance(data.x, pd.DataFrame) else None
    if groups is not None:
        data.groups = pd.Series(list(map(as_label, groups)), index)
    if time is not None:
        data.time = pd.Series(as_times(time, "dataset.time"), index)


def _lines_of(given: str | Path | None) -> list[str] | None:
    return None if given is None else [line.source for line in items_at(Text, str(given), Columns(), log.info)]


def arrays(
    path: str | Path,
    features: str | None = None,
    target: str | None = "auto",
    ood_path: str | Path | None = None,
    held_out: Any = None,
    task: str = "auto",
    scaling: str = "shared",
    groups: str | None = None,
    time: str | None = None,
) -> UserData:
    """`features`, `target`, `groups` and `time` name arrays of an NPZ file. The first two are x and y by default."""
    file, y = Path(str(path)).expanduser(), None
    with open_rows(file, ReadOptions(array=features), (), as_table=False) as source:
        if not isinstance(source, FrameRows):
            raise InputError(f"{file} is no NPZ or NPY file; for a table, use dataset=table")
        roles.require_room(source, len(source.frame))
        found = load_arrays(file)
        if target not in (None, "auto") or (target and find_names(["y"], list(found)) != [None]):
            values = pick_array(file, found, target := "y" if target == "auto" else target)
            y = pd.Series(values.ravel().astype(str) if values.dtype.kind == "S" else values.ravel())
        x = source.read(schema := Schema(source.names, dict.fromkeys(source.names, "")))
    if y is not None and len(y) != len(x):
        raise InputError(f"{file} has {len(x)} inputs, but {len(y)} targets in {target!r}")
    if len(found) > 1 + sum(given is not None for given in (y, groups, time)):
        source.remarks["arrays"] = (
            f"of {listed(list(found))}, {features or 'x'} alone gave features (see dataset=table)"
        )
    data = UserData(x, y, schema, task=task, scaling=scaling)
    _tie_rows(data, *(None if name is None else pick_array(file, found, str(name)).ravel() for name in (groups, time)))
    _record(data, "data", file, source)
    _add_outliers(data, ood_path, ReadOptions(array=features))
    return _settle_rows(data, held_out)


def inputs(
    path: str | Path, ood_path: str | Path, representation: Any, groups: str | None = None, time: str | None = None
) -> UserData:
    """Inputs of any kind, which a `Representation` loads. No shifts can be made of them, so OOD ones are given.

    `groups` and `time` are text files, with a line for each input.
    """
    if not hasattr(representation, "read"):
        raise InputError(f"dataset.representation must be a Representation, not a {type(representation).__name__}")
    files = {role: Path(str(own)).expanduser() for role, own in {"data": path, "OOD": ood_path}.items()}
    if absent := [file for file in files.values() if not file.exists()]:
        raise InputError(f"{absent[0]} does not exist")
    x, outside = map(representation.load, files.values())
    provenance = Provenance({f"{role}: {file.name}": _hash_of(file) for role, file in files.items()})
    ood = {files["OOD"].name: outside}
    data = UserData(x, None, Schema([]), ood, needs_shifts=False, provenance=provenance, representation=representation)
    _tie_rows(data, _lines_of(groups), _lines_of(time))
    return data
