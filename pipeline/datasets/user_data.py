"""A user's own table or arrays, as features, a target and any known OOD rows."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.core.types import Provenance
from pipeline.datasets import roles
from pipeline.datasets.rows.opening import open_rows
from pipeline.datasets.rows.source import ReadOptions, RowSource
from pipeline.datasets.rows.typed import FrameRows, load_arrays, pick_array
from pipeline.datasets.schema import Schema, are_positions
from pipeline.support.errors import InputError
from pipeline.support.text import as_label, find_names, listed, name_key

_KEEP_MISSING = "If a class is spelled like a missing cell, set dataset.not_missing=[NA]."


@dataclass
class UserData:
    """A table's `x` is a frame read by `schema`: numeric columns are numbers, and the others categories.

    Other inputs come with their `representation`. `ood` holds inputs known to be OOD. An audit adds synthetic ones
    if `needs_shifts`. `scaling` is column, shared or none.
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


def _names(given: Any) -> list[str]:
    return [] if given is None else [str(name) for name in (given if isinstance(given, list | tuple) else [given])]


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
            data.ood[path.name], data.needs_shifts = source.read(data.schema), False
        _record(data, "OOD", path, source)


def _letters(label: str) -> str:
    return name_key(label).rstrip(".")


def _settle_rows(data: UserData, held_out: Any) -> UserData:
    """Leave out the rows without a target, and move the `held_out` classes to the OOD sets."""
    if data.y is None:
        if _names(held_out):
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
    wanted = [as_label(name) for name in _names(held_out)]
    for name, place in zip(wanted, find_names(wanted, classes), strict=True):
        if place is None:
            raise InputError(f"dataset.held_out: the target has no class {name!r}; it has {listed(classes)}")
        data.ood[f"class {classes[place]}"] = data.x[given == classes[place]]
        keep &= given != classes[place]
    data.x, data.y = data.x[keep], data.y[keep]
    return data


def _choose_columns(source: RowSource, task: str, *given: Any) -> tuple[Schema, list[str], dict[str, list[str]]]:
    """The schema of the target and of all that may be features, the target's name, and what is left out and why."""
    targets, ignored, kept, categories = ([source.names[at] for at in source.locate(_names(names))] for names in given)
    schema, left_out = Schema([], delimiter=source.delimiter), defaultdict(list)
    for name, found in zip(source.names, roles.surveys(source), strict=True):
        reason = "on request" if name in ignored else roles.reason_before_reading(name, found)
        if reason and name not in targets + kept + categories:
            left_out[reason].append(name)
            continue
        schema.names.append(name)
        if name in targets:
            is_text = task == "classification" or (task == "auto" and roles.are_named_classes(found))
        else:
            is_text = name in categories or roles.is_code(name, found, name in kept)
        way_out = "dataset.task=classification" if name in targets else "dataset.categorical to this column"
        if found.vector_length and name not in targets:
            schema.vectors[name] = found.vector_length
        elif not is_text and (unit := found.number_unit(way_out)) is not None:
            schema.units[name] = unit
    return schema, targets, left_out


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
    **options: Any,
) -> UserData:
    """`ignore`, `keep`, `categorical` and `not_missing` overrule the policy. `options` are `ReadOptions`."""
    file, read_options = Path(str(path)).expanduser(), ReadOptions(**options)
    with open_rows(file, read_options, _names(target)) as source:
        schema, targets, left_out = _choose_columns(source, task, target, ignore, keep, categorical)
        frame = source.read(schema := replace(schema, not_missing=_names(not_missing)))
    frame = frame[(frame.notna() & (frame != "")).any(axis=1)]
    chosen = {
        *targets,
        *schema.vectors,
        *(source.names[at] for at in source.locate(_names(keep) + _names(categorical))),
    }
    for name in (name for name in schema.names if name not in chosen):
        if roles.is_identifier(name, frame[name]):
            left_out["identifiers or free text"].append(name)
        elif roles.counts_rows(frame[name]):
            left_out["they count the rows"].append(name)
    # A lone column of even steps is a design, such as doses.
    if len(schema.names) == len(targets) + len(left_out["identifiers or free text"]) + 1:
        left_out.pop("they count the rows", None)
    unfit = {*targets, *(name for names in left_out.values() for name in names)}
    features = [name for name in schema.names if name not in unfit]
    notes = [f"Columns left out ({reason}): {listed(names, 30)}." for reason, names in left_out.items() if names]
    if not features:
        raise InputError(" ".join([f"{file} has no feature columns.", *notes, "dataset.keep keeps a column."]))
    # Sorted, so that the order of a file's columns changes nothing.
    names = features if are_positions(features) else sorted(features, key=lambda name: (name_key(name), name))
    marks, units = set(source.marks.values()), {name: schema.units[name] for name in names if name in schema.units}
    mark = source.given_mark or (marks.pop() if len(marks) == 1 else None)
    schema = replace(schema, names=names, units=units, mark=mark, was_sorted=names != features)
    x = frame[[feature for name in names for feature in schema.features(name)]]
    data = UserData(x, frame[targets[0]] if targets else None, schema, task=task, scaling=scaling)
    _record(data, "data", file, source)
    data.provenance.notes += notes
    # The header's row and the sheet belong to one file.
    _add_outliers(data, ood_path, read_options._replace(sheet=None, header_row=None))
    return _settle_rows(data, held_out)


def arrays(
    path: str | Path,
    features: str | None = None,
    target: str | None = "auto",
    ood_path: str | Path | None = None,
    held_out: Any = None,
    task: str = "auto",
    scaling: str = "shared",
) -> UserData:
    """`features` and `target` name arrays of an NPZ file. By default they are x, and y if there is one."""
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
    if len(found) > 1 + (y is not None):
        source.remarks["arrays"] = (
            f"of {listed(list(found))}, {features or 'x'} alone gave features (see dataset=table)"
        )
    data = UserData(x, y, schema, task=task, scaling=scaling)
    _record(data, "data", file, source)
    _add_outliers(data, ood_path, ReadOptions(array=features))
    return _settle_rows(data, held_out)


def inputs(path: str | Path, ood_path: str | Path, representation: Any) -> UserData:
    """Inputs of any kind, which a `Representation` loads. No shifts can be made of them, so OOD ones are given."""
    if not hasattr(representation, "read"):
        raise InputError(f"dataset.representation must be a Representation, not a {type(representation).__name__}")
    files = {role: Path(str(own)).expanduser() for role, own in {"data": path, "OOD": ood_path}.items()}
    if absent := [file for file in files.values() if not file.exists()]:
        raise InputError(f"{absent[0]} does not exist")
    x, outside = map(representation.load, files.values())
    provenance = Provenance({f"{role}: {file.name}": _hash_of(file) for role, file in files.items()})
    ood = {files["OOD"].name: outside}
    return UserData(x, None, Schema([]), ood, needs_shifts=False, provenance=provenance, representation=representation)
