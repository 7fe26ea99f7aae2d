"""The representation of pictures and texts: the activations of an encoder that prepares them itself."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.core.storage import Tensors, from_json_tensor, json_tensor, prefixed, section
from pipeline.datasets.raw.given_items import KINDS, given_items, items_at
from pipeline.datasets.raw.hub import Located, locate
from pipeline.datasets.raw.item import Columns, Item
from pipeline.datasets.rows.source import ReadOptions
from pipeline.detection.reading import Reading
from pipeline.detection.representations.network import Activations
from pipeline.detection.representations.pretrained.encoder import Encoder, Prepared, load_encoder
from pipeline.detection.representations.pretrained.encodings import Encodings
from pipeline.detection.representations.representation import Chunks, Reason
from pipeline.inference.trained.taps import TappedNetwork
from pipeline.inference.trained.tasks import CLASSIFICATION, FEATURES, MULTILABEL, declared_task
from pipeline.inference.trained.weights import are_alike
from pipeline.support.errors import InputError
from pipeline.support.progress import progress

_WINDOWS_A_CHUNK, _MOST_NAMED = 8, 8
# Raise it with any change to how inputs are opened, prepared or pooled, so that cached numbers are made anew.
_READING_VERSION = 1


def _windows(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    stream = iter(items)
    return iter(lambda: list(islice(stream, size)), [])


def _named(names: Sequence[str], separator: str) -> str:
    more = f"{separator}and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return separator.join(names[:_MOST_NAMED]) + more


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=4)


@dataclass
class Pretrained(Activations):
    """An input that cannot be read keeps its row, with a fault and with zeros for its numbers.

    `column` holds the texts of a table. With `encodings`, no input is encoded twice.
    """

    stable_name = "pretrained"

    _: KW_ONLY
    encoder: Encoder
    layers: str | Sequence[str] = "auto"
    column: str | None = None
    encodings: Encodings | None = None

    @classmethod
    def named(
        cls,
        located: Located,
        kind: str | None = None,
        layers: str | Sequence[str] = "auto",
        column: str | None = None,
        task: str = "auto",
    ) -> Self:
        encoder = load_encoder(located, kind)
        example, has_head = encoder.example_batch(), False if task == FEATURES else None
        tapped = TappedNetwork.of(encoder.network, example, is_linear=False, has_head=has_head)
        if task not in ("auto", FEATURES) and not tapped.has_head:
            raise InputError(f"task={task!r} needs a head, and the encoder {located.name} has none")
        task = declared_task(encoder.network) or CLASSIFICATION if task == "auto" else task
        found = cls.of(tapped, layers, example, task=task, encoder=encoder, column=column)
        return replace(found, layers=layers).with_state({})

    def cached_in(self, folder: Path) -> Self:
        libraries = list(map(version, ("transformers", "pillow")))
        reader = repr([self.encoder.located.revision, self.encoder.kind, self.taps, libraries, _READING_VERSION])
        return replace(self, encodings=Encodings(folder / "encodings", reader)).with_state(self.state)

    @property
    def kind(self) -> type[Item]:
        return KINDS[self.encoder.kind]

    @cached_property
    def _probed(self) -> list[Tensor]:
        """Its blocks and its outputs for the encoder's examples."""
        reading: Any = self.read_batch(self.encoder.example_batch())
        return [*reading.blocks, reading.outputs]

    def _encoded(self, items: Sequence[Item]) -> tuple[np.ndarray, np.ndarray]:
        """A row for each: its blocks, its outputs, and whether it was cut. And what is wrong with each."""
        rows = np.zeros((len(items), sum(own.shape[1] for own in self._probed) + 1), np.float32)
        faults, prepared = np.full(len(items), "", object), dict[int, Prepared]()
        digests = [item.digest() for item in items] if self.encodings else []
        known = self.encodings.get(digests) if self.encodings else {}
        for place, item in enumerate(items):
            if digests and digests[place] in known:
                rows[place] = known[digests[place]]
                continue
            try:
                prepared[place] = self.encoder.prepared(item.content())
                rows[place, -1] = prepared[place].was_cut
            except InputError as error:
                faults[place] = f"{item.name} {error}"
        new = np.array(list(prepared), int)
        for places, batch in self.encoder.batches(list(prepared.values())):
            reading: Any = self.read_batch(batch)
            rows[new[places], :-1] = torch.cat([*reading.blocks, reading.outputs], 1).numpy()
        if self.encodings and len(new):
            self.encodings.put({digests[place]: rows[place] for place in new})
        return rows, faults

    def given(self, inputs: Any) -> Iterable[Item]:
        return given_items(self.kind, inputs, self.column, _warn)

    def readings(self, inputs: Any) -> Iterator[Reading]:
        items, unreadable, cut = self.given(inputs), list[str](), list[str]()
        total = -(-len(items) // self.encoder.window) if isinstance(items, Sized) else None
        for window in progress(_windows(items, self.encoder.window), f"encoding {self.encoder.kind}", total):
            rows, faults = self._encoded(window)
            *blocks, outputs = torch.from_numpy(rows[:, :-1]).double().split([own.shape[1] for own in self._probed], 1)
            unreadable += filter(None, faults)
            cut += [window[place].name for place in np.flatnonzero(rows[:, -1])]
            yield self.reading_of(blocks, outputs, faults=faults)
        if unreadable:
            _warn(f"{len(unreadable):,} input(s) cannot be encoded: {_named(unreadable, '; ')}")
        if cut:
            limit = self.encoder.most_tokens  # type: ignore[attr-defined]
            _warn(f"{len(cut):,} text(s) were cut to the encoder's limit of {limit} tokens: {_named(cut, ', ')}")

    def read(self, inputs: Any) -> Reading:
        if not (parts := list(self.readings(inputs))):
            raise InputError(f"there are no {self.encoder.kind} among the inputs")
        return self.joined(parts)

    def chunks_of(self, path: Path, options: ReadOptions, keep: Sequence[str], note: Callable[[str], None]) -> Chunks:
        """Each input's path or row comes first."""
        items = items_at(self.kind, path, Columns(self.column, None, keep, options), note)
        for chunk in _windows(items, _WINDOWS_A_CHUNK * self.encoder.window):
            copied = pd.DataFrame([item.kept for item in chunk], columns=list(keep) if chunk[0].kept else [])
            if (first := "row" if isinstance(chunk[0].place, int) else "path") not in copied:
                copied.insert(0, first, [item.place for item in chunk])
            yield chunk, copied

    def reading_column(self, column: str) -> Self:
        is_of_texts = self.encoder.kind == "texts"
        return replace(self, column=column).with_state(self.state) if is_of_texts else super().reading_column(column)

    def remembering(self, reading: Reading, places: Any, inputs: Sequence[Any] = ()) -> Self:
        known = {"names": [item.shown for item in inputs], "classes": [item.label for item in inputs]}
        return self.with_state(super().remembering(reading, places).state | {"known/inputs": json_tensor(known)})

    def prepare(self) -> None:
        if "known/inputs" in self.state:
            self._known = from_json_tensor(self.state["known/inputs"])
            self._directions = normalize(self.state["known/features"])

    def nearest(self, features: Tensor, count: int = 3) -> Tensor:
        """By cosine, as encoders are trained to be compared."""
        return (features.float() @ self._directions.T).topk(min(count, len(self._directions))).indices

    def reasons(self, reading: Reading, flagged: np.ndarray, is_scorers: np.ndarray) -> list[Reason]:
        names = np.array(self._known["names"], object)[self.nearest(reading.features[flagged]).numpy()]
        return [(f"most like the training inputs {', '.join(own)}", "") for own in names]

    def predictions(self, reading: Any) -> np.ndarray:
        """By its head, under the head's names. If the training inputs have other classes, that of the nearest one."""
        config: Any = self.encoder.network.config
        labels = config.id2label if self.task in (CLASSIFICATION, MULTILABEL) else {}
        if self.task in (CLASSIFICATION, FEATURES) and set(self._known["classes"]) - {"", *labels.values()}:
            found = [self._known["classes"][place] or None for place in self.nearest(reading.features, 1)[:, 0]]
        elif labels:
            own = super().predictions(reading).tolist()
            found = [list(map(labels.get, one)) if isinstance(one, list) else labels[one] for one in own]
        else:
            found = super().predictions(reading).tolist()
        return pd.Series(found).mask(reading.faults != "").to_numpy()

    def settings(self) -> dict[str, Any]:
        name, revision = self.encoder.located
        own = {"layers": self.layers, "column": self.column, "task": self.task}
        return {"encoder": name, "revision": revision, "kind": self.encoder.kind} | own

    def saved_state(self) -> Tensors:
        """Without the weights. Its numbers for the examples tell whether the encoder that loads is the same."""
        return prefixed("own", self.state) | {f"probed/{place:03}": own for place, own in enumerate(self._probed)}

    @classmethod
    def restored(cls, settings: dict[str, Any], state: Any) -> Self:
        located = locate(settings["encoder"], settings["revision"])
        found = cls.named(located, *(settings[name] for name in ("kind", "layers", "column", "task")))
        if not are_alike(found._probed, [own for _, own in sorted(section("probed", state).items())], torch.float32):
            raise InputError(
                f"the encoder {located.name} gives other features than the one that this detector was fitted with, "
                f"of revision {settings['revision']}. Name a folder that holds that one, or fit the detector again"
            )
        return found.with_state(section("own", state))

    @classmethod
    def with_own_model(cls, settings: dict[str, Any], own_model: Any) -> dict[str, Any]:
        if own_model is None:
            return settings
        if not isinstance(own_model, str | Path):
            raise InputError(
                f"this detector loads its encoder, {settings['encoder']}, itself; pass no network, or a model's folder"
            )
        return settings | {"encoder": own_model}
