"""The arguments of `NetworkDetector.fit` and of an audit, as inputs that have been read once."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import nn

from pipeline.core.tensors import at_most
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.dependence.among_inputs import dependence_among
from pipeline.detection.representations.already_read import AlreadyRead
from pipeline.detection.representations.network import Activations, Layers, Sample
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.inputs.folders import found_in_path
from pipeline.inputs.handed_items import one_column
from pipeline.inputs.item import Item
from pipeline.inputs.tables.times import as_times
from pipeline.networks.activations import TappedNetwork
from pipeline.networks.tasks import FEATURES, task_of_network
from pipeline.support.errors import InputError
from pipeline.support.text import as_label, listed
from pipeline.support.warning import warn


@dataclass(frozen=True)
class ForEachInput:
    """What the user has given beside the inputs. For pictures and texts, a string names a column or is a pattern."""

    classes: Any = None
    groups: Any = None
    time: Any = None

    def at(self, places: np.ndarray, count: int) -> Self:
        """For the inputs at these `places` among `count`."""
        chosen = {}
        for name, given in vars(self).items():
            if given is None:
                continue
            values = np.asarray(given)
            if values.ndim == 0:
                raise InputError(f"{name} must hold one value for each input, not {given!r}")
            if len(values) != count or values.size != count:
                raise InputError(f"{name} has {values.size:,} entries, and there are {count:,} inputs")
            chosen[name] = values.ravel()[places]
        return replace(self, **chosen)

    @property
    def grouping(self) -> Grouping | None:
        if self.groups is None and self.time is None:
            return None
        groups = None if self.groups is None else list(map(as_label, self.groups))
        return Grouping.of(groups, None if self.time is None else as_times(self.time, "time"))


def sampled(
    network: nn.Module, inputs: Any, layers: Layers, task: str, most: int, seed: int, posterior: Any = None
) -> tuple[Activations, Sample]:
    """The network as these inputs show it, and its reading of at `most` so many of them."""
    has_head = None if task == "auto" else task != FEATURES
    tapped, example, stream = TappedNetwork.with_batches(network, inputs, is_linear=False, has_head=has_head)
    unfitted = Activations.of(tapped, layers, example, posterior)
    sample = unfitted.sample(stream, most, seed)
    outputs = sample.reading.outputs
    if task not in ("auto", FEATURES) and not outputs.shape[1]:
        raise InputError(f"task={task!r} needs a row of outputs for each input, and this network gives none")
    if task == "auto":
        task = task_of_network(network, outputs, sample.y)
    activations = replace(unfitted, tapped=replace(tapped, padded_to=sample.padded_to), task=task).with_state({})
    return activations, sample._replace(reading=activations.reading_of(sample.reading.blocks, outputs))


def _named_values(option: str, name: str, inputs: Any, items: Sequence[Item]) -> Iterable[Any]:
    """For inputs that a program has handed over: a column of its frame, or what a pattern finds in its paths."""
    if all(isinstance(item.source, Path) for item in items):
        return [found_in_path(option, name, item.name) for item in items]
    values = one_column(inputs, name)
    if values is inputs or np.shape(inputs)[1:] == (1,):
        raise InputError(f"{option}={name!r} names no column of these inputs; pass one value for each input")
    return values


def _items(pretrained: Pretrained, inputs: Any, given: ForEachInput) -> list[Item]:
    """With all that is `given` for each."""
    if isinstance(inputs, str) and Path(inputs[:255]).expanduser().exists():
        inputs = Path(inputs)
    if isinstance(inputs, str) and not pretrained.kind.is_path(inputs):
        raise InputError(f"{inputs[:200]} does not exist; pass a file, a folder, or a list of texts")
    names = {option: name for option, name in vars(given).items() if option != "classes" and isinstance(name, str)}
    items = list(pretrained.given(inputs, **names))
    for option, name in names.items():
        values = None if pretrained.kind.is_path(inputs) else _named_values(option, name, inputs, items)
        given = replace(given, **{option: values})
    given = given.at(np.arange(len(items)), len(items))
    labels = None if given.classes is None else list(map(as_label, given.classes))
    for field, values in {"label": labels, "group": given.groups, "time": given.time}.items():
        if values is not None:
            items = [replace(item, **{field: value}) for item, value in zip(items, values, strict=True)]
    return items


def _read(pretrained: Pretrained, items: Sequence[Item], places: np.ndarray) -> AlreadyRead:
    items = list(map(pretrained.encoder.with_preparation, items))
    reading = pretrained.read(items)
    if reading.is_faulty.all():
        raise InputError(f"none of the {len(items):,} input(s) can be encoded: {reading.faults[0]}")
    return AlreadyRead.of(pretrained, reading, places, items)


def read_items(pretrained: Pretrained, inputs: Any, most: int) -> AlreadyRead:
    """At `most` so many pictures or texts, without those that cannot be read."""
    items = _items(pretrained, inputs, ForEachInput())
    places = at_most(len(items), most)
    return _read(pretrained, [items[place] for place in places], places)


def read_training_items(
    pretrained: Pretrained, inputs: Any, most: int, given: ForEachInput
) -> tuple[AlreadyRead, ForEachInput]:
    """As `read_items`, by an encoder that is prepared for them, and with what is known of each that is left."""
    items = _items(pretrained, inputs, given)
    places = at_most(len(items), most)
    illegible = places[pretrained.encoder.illegible([items[place] for place in places])]
    if len(illegible):
        names = listed([items[place].name for place in illegible])
        warn(f"left out {len(illegible):,} text(s) in a script that the tokeniser lacks: {names}")
    places = np.setdiff1d(places, illegible)
    items = [items[place] for place in places]
    known = _read(pretrained.suited_to(items), items, places)

    def values_of(field: str) -> np.ndarray | None:
        values = [getattr(item, field) for item in known.items]
        return None if all(value is None for value in values) else np.array(values, object)

    return known, ForEachInput(values_of("label"), values_of("group"), values_of("time"))


def _order_of(known: AlreadyRead, rows: np.ndarray) -> np.ndarray:
    """That in which they were given. Among the files of a folder, frame_9 comes before frame_10."""
    names = [item.place for item in known.items_at(rows) if isinstance(item.place, str)]
    if len(names) < len(rows) or names != sorted(names, key=Path):
        return known.places[rows]
    padded = [re.sub(r"\d+", lambda number: number[0].zfill(20), name) for name in names]
    return pd.Series(padded).rank(method="first").to_numpy()


def grouping_of(known: AlreadyRead, rows: np.ndarray, given: ForEachInput, seed: int) -> Grouping | None:
    """How these `rows` belong together: as is `given` for each of them, or else as they show by themselves."""
    if given.grouping:
        return given.grouping
    return dependence_among(known.read(rows), known.copy_groups(rows), _order_of(known, rows), given.classes, seed)
