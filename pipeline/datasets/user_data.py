"""A user's own table or arrays, as features, a target and any known OOD rows."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.datasets.array_files import array_names, feature_frames, read_targets
from pipeline.datasets.tables import columns
from pipeline.datasets.tables.cells import ReadOptions
from pipeline.datasets.tables.reader import TableReader
from pipeline.errors import InputError
from pipeline.memory import require_memory
from pipeline.text import as_label, find_names, listed, name_key
from pipeline.types import Provenance

# The table itself, its splits, and their encoded forms.
_COPIES = 5


@dataclass
class UserData:
    """Numeric columns of `x` are numbers, and the others categories. `scaling` is column, shared or none.

    `ood` holds rows known to be OOD. An audit adds synthetic ones if `needs_shifts`.
    """

    x: pd.DataFrame
    y: pd.Series | None = None
    ood: dict[str, pd.DataFrame] = field(default_factory=dict)
    needs_shifts: bool = True
    task: str = "auto"
    scaling: str = "column"
    provenance: Provenance = field(default_factory=Provenance)


def _names(given: Any) -> list[str]:
    return [] if given is None else [str(name) for name in (given if isinstance(given, list | tuple) else [given])]


def _record(data: UserData, role: str, path: Path) -> None:
    with path.open("rb") as file:
        data.provenance.hashes[f"{role}: {path.name}"] = hashlib.file_digest(file, "sha256").hexdigest()


def _letters(label: str) -> str:
    return name_key(label).rstrip(".")


def _settle_rows(data: UserData, held_out: Any) -> UserData:
    """Leave out the rows without a target, and move the `held_out` classes to the OOD sets."""
    if data.y is None:
        if _names(held_out):
            raise InputError("dataset.held_out names classes, and so needs dataset.target")
        return data
    labels = data.y.map(as_label)
    keep, classes = labels != "", sorted(set(labels) - {""})
    if not keep.all():
        rows = listed(labels.index[~keep].tolist())
        data.provenance.notes.append(f"Left out {(~keep).sum()} row(s) without a target: {rows}.")
    spellings = Counter(map(_letters, classes))
    if alike := [name for name in classes if _letters(name) and spellings[_letters(name)] > 1]:
        data.provenance.notes.append(f"These labels look alike, but count as separate classes: {listed(alike)}.")
    wanted = [as_label(name) for name in _names(held_out)]
    for name, place in zip(wanted, find_names(wanted, classes), strict=True):
        if place is None:
            raise InputError(f"dataset.held_out: the target has no class {name!r}; it has {listed(classes)}")
        data.ood[f"class {classes[place]}"] = data.x[labels == classes[place]]
        keep &= labels != classes[place]
    data.x, data.y = data.x[keep], data.y[keep]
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
    **options: Any,
) -> UserData:
    """`ignore`, `keep` and `categorical` overrule the policy on columns. `options` are `ReadOptions`."""
    read_options = ReadOptions(**options)
    reader = TableReader(str(path), read_options, _names(target))
    targets, ignored, kept, categories = (
        [reader.names[place] for place in reader.locate(_names(names))] for names in (target, ignore, keep, categorical)
    )
    surveys, rows = columns.survey(reader)
    require_memory(8 * _COPIES * rows * len(surveys), f"reading {reader.path}", "Use fewer rows or columns.")
    chosen, numeric, left_out = targets + kept + categories, {}, defaultdict(list)
    for place, (name, found) in enumerate(zip(reader.names, surveys, strict=True)):
        reason = (
            "" if name in chosen else "on request" if name in ignored else columns.reason_before_reading(name, found)
        )
        if reason and rows:
            left_out[reason].append(name)
        elif name in targets:
            numeric[name] = task != "classification" and columns.is_numeric(
                reader, place, found, "dataset.task=classification"
            )
        else:
            is_text = name in categories or (columns.has_identifier_name(name) and found.first_text is not None)
            numeric[name] = not is_text and columns.is_numeric(
                reader, place, found, "dataset.categorical to this column"
            )
    frame = reader.read(numeric)
    features = []
    # Sorted, so that the order of a file's columns changes nothing.
    for name in sorted(set(numeric) - set(targets), key=lambda name: (name_key(name), name)):
        if name not in chosen and columns.is_identifier(name, frame[name]):
            left_out["identifiers or free text"].append(name)
            continue
        features.append(name)
        if columns.is_code(name, frame[name], kept):
            frame[name], numeric[name] = frame[name].map(as_label).astype(object), False
    notes = reader.notes + [f"Columns left out ({reason}): {listed(names, 30)}." for reason, names in left_out.items()]
    if not features:
        raise InputError(" ".join([f"{reader.path} has no feature columns.", *notes, "dataset.keep keeps a column."]))
    y = frame[targets[0]] if targets else None
    data = UserData(
        frame[features],
        y,
        needs_shifts=ood_path is None,
        task=task,
        scaling=scaling,
        provenance=Provenance(notes=notes),
    )
    _record(data, "data", reader.path)
    if ood_path is not None:
        # The header's row and the sheet belong to one file.
        shared = ReadOptions(read_options.decimal, read_options.delimiter, read_options.encoding)
        other = TableReader(str(ood_path), shared, features)
        data.ood[other.path.name] = other.read({name: numeric[name] for name in features})
        data.provenance.notes += other.notes
        _record(data, "OOD", other.path)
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
    file = Path(str(path)).expanduser()
    x = pd.concat(feature_frames(file, features, copies=_COPIES))
    if target == "auto":
        target = None if find_names(["y"], array_names(file)) == [None] else "y"
    y = None if target is None else read_targets(file, target)
    if y is not None and len(y) != len(x):
        raise InputError(f"{file} has {len(x)} inputs, but {len(y)} targets in {target!r}")
    data = UserData(x, y, needs_shifts=ood_path is None, task=task, scaling=scaling)
    _record(data, "data", file)
    if ood_path is not None:
        other = Path(str(ood_path)).expanduser()
        name = features if len(array_names(other)) > 1 else None
        data.ood[other.name] = outside = pd.concat(feature_frames(other, name, copies=_COPIES))
        if outside.shape[1] != x.shape[1]:
            raise InputError(f"{other} has {outside.shape[1]} features, but {file} has {x.shape[1]}")
        _record(data, "OOD", other)
    return _settle_rows(data, held_out)
