"""A user's own table or arrays, as features, a target and any known OOD rows."""

import hashlib
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.types import Provenance
from pipeline.inputs.handed_items import items_at
from pipeline.inputs.item import ItemColumns
from pipeline.inputs.tables.columns import Wishes, names_in, read_columns
from pipeline.inputs.tables.declared_bounds import Bounds, checked_bounds, sound_rows
from pipeline.inputs.tables.readers.arrays import load_arrays, pick_array
from pipeline.inputs.tables.readers.frame_rows import FrameRows
from pipeline.inputs.tables.readers.opening import open_rows
from pipeline.inputs.tables.readers.source import ReadOptions, RowSource
from pipeline.inputs.tables.schema import FAULT, Schema, are_positions
from pipeline.inputs.tables.survey import require_room
from pipeline.inputs.tables.times import as_times
from pipeline.inputs.texts.text import Text
from pipeline.support.errors import InputError, require_choice
from pipeline.support.files import file_hash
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
            values = getattr(self, name)
            if values is not None:
                setattr(self, name, values[is_kept])


def _as_path(given: str | Path) -> Path:
    """A config may give a name such as 2024 as a number."""
    return Path(str(given)).expanduser()


def _hash_of(path: Path) -> str:
    """Of a file, or of the names and contents of a folder's files."""
    if not path.is_dir():
        return file_hash(path)
    members = [f"{member.name} {_hash_of(member)}" for member in sorted(path.iterdir())]
    return hashlib.sha256("\n".join(members).encode()).hexdigest()


def _record_provenance(data: UserData, role: str, path: Path, source: RowSource) -> None:
    data.provenance.hashes[f"{role}: {path.name}"] = _hash_of(path)
    if source.remarks:
        data.provenance.notes.append(source.note)


def _add_ood_file(data: UserData, ood_path: str | Path | None, options: ReadOptions) -> None:
    if ood_path is None:
        return
    path = _as_path(ood_path)
    with open_rows(path, options, data.schema.names, as_table=not are_positions(data.schema.names)) as source:
        source.flags_bad_cells = data.bad_cells == "flag"
        data.ood[path.name] = source.read(data.schema)
    data.needs_shifts = False
    _record_provenance(data, "OOD", path, source)


def _alike_labels(classes: list[str]) -> list[str]:
    """Those that differ from another only in case, spacing or a final full stop."""
    keys = {label: name_key(label).rstrip(".") for label in classes}
    counts = Counter(keys.values())
    return [label for label, key in keys.items() if key and counts[key] > 1]


def _apply_target(data: UserData, held_out: Any) -> None:
    """Leave out the rows without a target, and move the `held_out` classes to the OOD sets."""
    if data.y is None:
        if names_in(held_out):
            raise InputError("dataset.held_out names classes, and so needs dataset.target")
        return
    labels = data.y.map(as_label)
    classes = sorted(set(labels) - {""})
    if len(labels) and not classes:
        raise InputError(f"dataset.target is missing in every row. {_KEEP_MISSING}")
    is_kept = labels != ""
    if not is_kept.all():
        rows = labels.index[~is_kept].tolist()
        data.provenance.notes.append(f"Left out {len(rows)} row(s) without a target: {listed(rows)}. {_KEEP_MISSING}")
    alike = _alike_labels(classes)
    if alike:
        data.provenance.notes.append(f"These labels look alike, but count as separate classes: {listed(alike)}.")

    wanted = [as_label(name) for name in names_in(held_out)]
    for name, place in zip(wanted, find_names(wanted, classes), strict=True):
        if place is None:
            raise InputError(f"dataset.held_out: the target has no class {name!r}; it has {listed(classes)}")
        is_in_class = labels == classes[place]
        data.ood[f"class {classes[place]}"] = data.x[is_in_class]
        is_kept &= ~is_in_class
    data.keep_rows(is_kept)


def _sorted_schema(schema: Schema, mark: str | None) -> Schema:
    """So that the order of a file's columns changes nothing."""
    names = schema.names
    if not are_positions(names):
        names = sorted(names, key=lambda name: (name_key(name), name))
    return replace(schema, names=names, mark=mark, was_sorted=names != schema.names, file_order=schema.names)


def _column(frame: pd.DataFrame, source: RowSource, name: str) -> pd.Series:
    (place,) = source.locate([str(name)])
    return frame[source.names[place]]


def _drop_faulty_rows(data: UserData) -> None:
    is_sound, note = sound_rows(data.x, data.bounds)
    data.keep_rows(is_sound)
    data.x = data.x.drop(columns=FAULT, errors="ignore")
    if note:
        data.provenance.notes.append(note)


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
    """A file of rows. `conf/dataset/table.yaml` explains each argument, and `options` are `ReadOptions`."""
    require_choice("dataset.bad_cells", bad_cells, ["error", "flag"])
    file = _as_path(path)
    read_options = ReadOptions(**options)
    aside = names_in(groups) + names_in(time)
    wishes = Wishes(target, ignore, keep, categorical, aside, names_in(not_missing), task, prefix="dataset.")
    with open_rows(file, read_options, names_in(target)) as source:
        source.flags_bad_cells = bad_cells == "flag"
        columns = read_columns(source, wishes)

    used = columns.frame.drop(columns=columns.unused().columns)
    has_cell = (used.notna() & (used != "")).any(axis=1)
    columns.frame = columns.frame[has_cell]
    schema = _sorted_schema(columns.schema, source.decimal_mark)
    data = UserData(
        x=columns.features(schema),
        y=columns.frame[columns.target] if columns.target else None,
        schema=schema,
        task=task,
        scaling=scaling,
        unused=columns.unused(),
        kept=names_in(keep) + names_in(categorical),
        bounds=checked_bounds(bounds, schema),
        bad_cells=bad_cells,
    )
    if groups is not None:
        data.groups = _column(columns.frame, source, groups)
    if time is not None:
        spelled = _column(columns.frame, source, time)
        data.time = pd.Series(as_times(spelled, f"the column {spelled.name!r}"), spelled.index, name=spelled.name)

    _record_provenance(data, "data", file, source)
    data.provenance.notes += columns.notes
    _drop_faulty_rows(data)
    # The header's row and the sheet belong to one file.
    _add_ood_file(data, ood_path, read_options._replace(sheet=None, header_row=None))
    _apply_target(data, held_out)
    return data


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


def _flat_array(file: Path, stored: Mapping[str, np.ndarray], name: str | None) -> np.ndarray | None:
    return None if name is None else pick_array(file, stored, str(name)).ravel()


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
    file = _as_path(path)
    options = ReadOptions(array=features)
    with open_rows(file, options, (), as_table=False) as source:
        if not isinstance(source, FrameRows):
            raise InputError(f"{file} is no NPZ or NPY file; for a table, use dataset=table")
        require_room(source, len(source.frame))
        stored = load_arrays(file)
        if target == "auto":
            target = None if find_names(["y"], list(stored)) == [None] else "y"
        targets = _flat_array(file, stored, target)
        group_values = _flat_array(file, stored, groups)
        time_values = _flat_array(file, stored, time)
        schema = Schema(source.names, units=dict.fromkeys(source.names, ""))
        x = source.read(schema)

    data = UserData(x, None, schema, task=task, scaling=scaling)
    if targets is not None:
        if len(targets) != len(x):
            raise InputError(f"{file} has {len(x)} inputs, but {len(targets)} targets in {target!r}")
        data.y = pd.Series(targets.astype(str) if targets.dtype.kind == "S" else targets)
    _tie_rows(data, group_values, time_values)

    arrays_used = 1 + sum(name is not None for name in (target, groups, time))
    if len(stored) > arrays_used:
        remark = f"of {listed(list(stored))}, {features or 'x'} alone gave features (see dataset=table)"
        source.remarks["arrays"] = remark
    _record_provenance(data, "data", file, source)
    _add_ood_file(data, ood_path, options)
    _apply_target(data, held_out)
    return data


def _lines_of(path: str | Path | None) -> list[str] | None:
    if path is None:
        return None
    return [line.source for line in items_at(Text, _as_path(path), ItemColumns(), log.info)]


def inputs(
    path: str | Path, ood_path: str | Path, representation: Any, groups: str | None = None, time: str | None = None
) -> UserData:
    """Inputs of any kind, which a `Representation` loads. No shifts can be made of them, so OOD ones are given.

    `groups` and `time` are text files, with a line for each input.
    """
    if not hasattr(representation, "read"):
        raise InputError(f"dataset.representation must be a Representation, not a {type(representation).__name__}")
    files = {"data": _as_path(path), "OOD": _as_path(ood_path)}
    for file in files.values():
        if not file.exists():
            raise InputError(f"{file} does not exist")
    data = UserData(
        x=representation.load(files["data"]),
        y=None,
        schema=Schema([]),
        ood={files["OOD"].name: representation.load(files["OOD"])},
        needs_shifts=False,
        provenance=Provenance({f"{role}: {file.name}": _hash_of(file) for role, file in files.items()}),
        representation=representation,
    )
    _tie_rows(data, _lines_of(groups), _lines_of(time))
    return data
