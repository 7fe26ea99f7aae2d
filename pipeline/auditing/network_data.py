"""What an audit gets of pictures, texts, or the inputs of a user's own network."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pipeline.core.handover import Handover
from pipeline.core.tensors import at_most
from pipeline.core.types import Provenance
from pipeline.encoders.hub import locate
from pipeline.inputs.handed_items import items_at
from pipeline.inputs.item import Item, ItemColumns
from pipeline.inputs.pictures.picture import Picture
from pipeline.inputs.tables.columns import names_in
from pipeline.inputs.tables.readers.source import ReadOptions
from pipeline.inputs.texts.text import Text
from pipeline.support.errors import InputError, require_count
from pipeline.support.text import as_label


@dataclass
class NetworkData:
    """`network` is a module, or an encoder that takes this `kind` of inputs. `ood` holds inputs known to be OOD.

    `classes` has one for each input, unless the inputs carry their own. Those `held_out` count as OOD.
    The same goes for `groups` and `time` as for `classes`.
    """

    # The hashes of the provenance stand for these in the cache.
    network: Any = field(compare=False)
    inputs: Any = field(compare=False)
    ood: dict[str, Any] = field(default_factory=dict, compare=False)
    kind: str | None = None
    column: str | None = None
    classes: Any = field(default=None, compare=False)
    groups: Any = field(default=None, compare=False)
    time: Any = field(default=None, compare=False)
    held_out: list[str] = field(default_factory=list)
    layers: Any = "auto"
    task: str = "auto"
    max_inputs: int = 10_000
    provenance: Provenance = field(default_factory=Provenance)


def _read(
    kind: type[Item], path: Path, columns: ItemColumns, most: int, role: str, provenance: Provenance
) -> list[Item]:
    items = list(items_at(kind, path, columns, lambda text: provenance.notes.append(f"{text}.")))
    if not items:
        raise InputError(f"{path} holds no {kind.kind}")
    if len(items) > most:
        provenance.notes.append(f"Of {len(items):,} {kind.kind} in {path.name}, dataset.max_inputs takes {most:,}.")
        items = [items[place] for place in at_most(len(items), most)]
    lines = "\n".join(f"{item.name} {item.label} {item.digest()}{item.group or ''}{item.time or ''}" for item in items)
    provenance.hashes[f"{role}: {path.name}"] = hashlib.sha256(lines.encode()).hexdigest()
    return items


def _data(
    kind: type[Item],
    columns: ItemColumns,
    path: str,
    ood_path: str | None,
    encoder: str,
    revision: str | None,
    held_out: Any,
    layers: Any,
    max_inputs: int,
    groups: str | None = None,
    time: str | None = None,
) -> NetworkData:
    require_count("dataset.max_inputs", max_inputs, 20)
    provenance = Provenance()
    ood = {}
    columns = replace(columns, groups=groups and str(groups), time=time and str(time))
    inputs = _read(kind, Path(str(path)).expanduser().absolute(), columns, max_inputs, "data", provenance)
    if ood_path is not None:
        # The header's row and the sheet belong to one file.
        other = ItemColumns(columns.texts, options=columns.options._replace(sheet=None, header_row=None))
        file = Path(str(ood_path)).expanduser().absolute()
        ood[file.name] = _read(kind, file, other, max_inputs, "OOD", provenance)
    located = locate(str(encoder), revision and str(revision))
    provenance.hashes[f"encoder: {Path(located.name).name if located.is_folder else located.name}"] = located.revision
    return NetworkData(
        located,
        inputs,
        ood,
        kind.kind,
        columns.texts,
        held_out=[as_label(name) for name in names_in(held_out)],
        layers=layers if isinstance(layers, str) else list(layers),
        max_inputs=max_inputs,
        provenance=provenance,
    )


def images(**settings: Any) -> NetworkData:
    """A folder of pictures, whose subfolders are their classes."""
    return _data(Picture, ItemColumns(), **settings)


def texts(
    column: str | None,
    target: str | None,
    delimiter: str | None,
    encoding: str | None,
    sheet: str | None,
    header_row: int | None,
    **settings: Any,
) -> NetworkData:
    """A table's `column` with any classes in `target`, the lines of a text file, or a folder of text files."""
    options = ReadOptions(None, delimiter, encoding, sheet, header_row)
    names = [None if name is None else str(name) for name in (column, target)]
    return _data(Text, ItemColumns(names[0], names[1], options=options), **settings)


FROM_PYTHON: Handover[NetworkData] = Handover("pipeline.audit")


def from_python() -> NetworkData:
    return FROM_PYTHON.received()
