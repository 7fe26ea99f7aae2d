"""The representation of pictures and texts: the activations of an encoder that prepares them itself."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.core.storage import Tensors, from_json_tensor, json_tensor, prefixed, section
from pipeline.detection.reading import Reading, Windows
from pipeline.detection.representations.network import Activations
from pipeline.detection.representations.representation import Chunks, Reason
from pipeline.encoders.cache import Encodings
from pipeline.encoders.encoder import SKETCH_SIZE, Encoder, Preparation, Prepared
from pipeline.encoders.hub import Located, locate
from pipeline.encoders.loading import load_encoder
from pipeline.inputs.handed_items import KINDS, given_items, items_at
from pipeline.inputs.item import Columns, Item
from pipeline.inputs.tables.readers.source import ReadOptions
from pipeline.networks.activations import TappedNetwork
from pipeline.networks.tasks import CLASSIFICATION, FEATURES, MULTILABEL, declared_task
from pipeline.networks.weights import are_alike
from pipeline.support.errors import InputError
from pipeline.support.memory import require_memory
from pipeline.support.progress import progress

_LOTS_A_CHUNK, _MOST_NAMED = 8, 8
# Raise it with any change to how inputs are opened, prepared or pooled, so that cached numbers are made anew.
_READING_VERSION = 2


def _lots(items: Iterable[Item], most: int) -> Iterator[list[Item]]:
    """Each ends once it has about so many windows."""
    lot, bulk = list[Item](), 0
    for item in items:
        lot.append(item)
        bulk += item.bulk
        if bulk >= most:
            yield lot
            lot, bulk = [], 0
    if lot:
        yield lot


def _named(names: Sequence[str], separator: str) -> str:
    more = f"{separator}and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return separator.join(names[:_MOST_NAMED]) + more


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=4)


@dataclass
class Pretrained(Activations):
    """An input that cannot be read keeps its row, with a fault and with zeros for its numbers.

    `column` holds the texts of a table. With a `cache` folder, no input is encoded twice.
    """

    stable_name = "pretrained"

    _: KW_ONLY
    encoder: Encoder
    layers: str | Sequence[str] = "auto"
    column: str | None = None
    cache: Path | None = None

    @classmethod
    def named(
        cls,
        located: Located,
        kind: str | None = None,
        layers: str | Sequence[str] = "auto",
        column: str | None = None,
        task: str = "auto",
        saved: Preparation | None = None,
    ) -> Self:
        encoder = load_encoder(located, kind, saved)
        example, has_head = encoder.example_batch(), False if task == FEATURES else None
        tapped = TappedNetwork.of(encoder.network, example, is_linear=False, has_head=has_head)
        if task not in ("auto", FEATURES) and not tapped.has_head:
            raise InputError(f"task={task!r} needs a head, and the encoder {located.name} has none")
        task = declared_task(encoder.network) or CLASSIFICATION if task == "auto" else task
        found = cls.of(tapped, layers, example, task=task, encoder=encoder, column=column)
        return replace(found, layers=layers).with_state({})

    def cached_in(self, folder: Path) -> Self:
        return replace(self, cache=folder / "encodings").with_state(self.state)

    def suited_to(self, training: Sequence[Item]) -> Self:
        """Prepared for inputs like these."""
        return replace(self, encoder=self.encoder.suited_to(training)).with_state(self.state)

    @cached_property
    def _encodings(self) -> Encodings | None:
        if self.cache is None:
            return None
        encoder, libraries = self.encoder, list(map(version, ("transformers", "pillow")))
        reader = [encoder.located.revision, encoder.kind, encoder.preparation, self.taps, libraries, _READING_VERSION]
        return Encodings(self.cache, repr(reader))

    @property
    def kind(self) -> type[Item]:
        return KINDS[self.encoder.kind]

    @cached_property
    def _probed(self) -> list[Tensor]:
        """Its blocks and its outputs for the encoder's examples."""
        reading: Any = self.read_batch(self.encoder.example_batch())
        return [*reading.blocks, reading.outputs]

    @property
    def _widths(self) -> list[int]:
        """Of the parts of an encoded window: its blocks, its outputs, and its input's sketch and length."""
        return [*(part.shape[1] for part in self._probed), SKETCH_SIZE, 1]

    def _encoded(self, inputs: Sequence[Prepared]) -> list[np.ndarray]:
        """For each input, a row for each of its windows."""
        counts = [len(prepared.windows) for prepared in inputs]
        rows = np.empty((sum(counts), sum(self._widths)), np.float32)
        for places, batch in self.encoder.batches([window for prepared in inputs for window in prepared.windows]):
            reading: Any = self.read_batch(batch)
            rows[places, : -SKETCH_SIZE - 1] = torch.cat([*reading.blocks, reading.outputs], 1).numpy()
        rows[:, -SKETCH_SIZE - 1 :] = np.repeat(
            [np.r_[prepared.sketch, prepared.length] for prepared in inputs], counts, 0
        )
        return np.split(rows, np.cumsum(counts)[:-1])

    def _reading_of_rows(self, encoded: Sequence[np.ndarray], faults: np.ndarray) -> Reading:
        """An input of several windows has their mean."""
        means = np.stack([rows.mean(0) if len(rows) > 1 else rows[0] for rows in encoded])
        *blocks, outputs, sketches, lengths = torch.from_numpy(means).double().split(self._widths, 1)
        lengths = lengths[:, 0].where(torch.from_numpy(faults == ""), 1.0)
        reading = self.reading_of(blocks, outputs, faults=faults, sketches=sketches.float(), lengths=lengths)
        counts = np.array(list(map(len, encoded)))
        if counts.max() > 1:
            *blocks, outputs, _, _ = torch.from_numpy(np.concatenate(encoded)).double().split(self._widths, 1)
            reading.windows = Windows(self.reading_of(blocks, outputs), counts)
        return reading

    def _read_lot(self, items: Sequence[Item]) -> tuple[Reading, list[str]]:
        """With the names of the inputs that were cut."""
        width, encodings = sum(self._widths), self._encodings
        encoded = [np.zeros((1, width), np.float32)] * len(items)
        faults, prepared = np.full(len(items), "", object), dict[int, Prepared]()
        digests = [item.digest() for item in items] if encodings else []
        known = encodings.get(digests) if encodings else {}
        for place, item in enumerate(items):
            if digests and digests[place] in known:
                encoded[place] = known[digests[place]].reshape(-1, width)
                continue
            try:
                prepared[place] = self.encoder.prepared(item.content())
            except InputError as error:
                faults[place] = f"{item.name} {error}"
        if prepared:
            for place, rows in zip(prepared, self._encoded(list(prepared.values())), strict=True):
                encoded[place] = rows
            if encodings:
                encodings.put({digests[place]: encoded[place] for place in prepared})
        cut = [items[place].name for place in prepared if prepared[place].was_cut]
        return self._reading_of_rows(encoded, faults), cut

    def given(self, inputs: Any, groups: str | None = None, time: str | None = None) -> Iterable[Item]:
        return given_items(self.kind, inputs, Columns(self.column, groups=groups, time=time), _warn)

    def readings(self, inputs: Any) -> Iterator[Reading]:
        items, unreadable, cut = self.given(inputs), list[str](), list[str]()
        stream = progress(items, f"encoding {self.kind.plural}", len(items) if isinstance(items, Sized) else None)
        for lot in _lots(map(self.encoder.adopted, stream), self.encoder.held_at_once):
            reading, names = self._read_lot(lot)
            unreadable += filter(None, reading.faults)  # type: ignore[arg-type]
            cut += names
            yield reading
        if unreadable:
            _warn(f"{len(unreadable):,} input(s) cannot be encoded: {_named(unreadable, '; ')}")
        if cut:
            limit = self.encoder.preparation.most_tokens
            _warn(
                f"{len(cut):,} text(s) were cut to {limit} tokens, as when this detector was fitted: "
                f"{_named(cut, ', ')}. Fit it again, and all of a text counts"
            )

    def read(self, inputs: Any) -> Reading:
        items = list(self.given(inputs))
        if not items:
            raise InputError(f"there are no {self.encoder.kind} among the inputs")
        # The parts, their union, and a training set.
        size = 3 * 8 * sum(self._widths) * sum(item.bulk for item in items)
        require_memory(size, f"reading {len(items):,} {self.kind.plural}", "Use fewer of them.")
        return self.joined(list(self.readings(items)))

    def chunks_of(self, path: Path, options: ReadOptions, keep: Sequence[str], note: Callable[[str], None]) -> Chunks:
        """Each input's path or row comes first."""
        items = items_at(self.kind, path, Columns(self.column, None, keep, options), note)
        for chunk in _lots(items, _LOTS_A_CHUNK * self.encoder.held_at_once):
            copied = pd.DataFrame([item.kept for item in chunk], columns=list(keep) if chunk[0].kept else [])
            if (first := "row" if isinstance(chunk[0].place, int) else "path") not in copied:
                copied.insert(0, first, [item.place for item in chunk])
            yield chunk, copied

    def files_at(self, path: Path) -> Iterable[Path]:
        located = self.encoder.located
        of_encoder = super().files_at(Path(located.name)) if located.is_folder else []
        inputs = [file for file in super().files_at(path) if file == path or file.suffix.lower() in self.kind.suffixes]
        return [*inputs, *of_encoder]

    def reading_column(self, column: str) -> Self:
        is_of_texts = self.encoder.kind == "texts"
        return replace(self, column=column).with_state(self.state) if is_of_texts else super().reading_column(column)

    def remembering(self, reading: Reading, places: Any, inputs: Sequence[Any] = ()) -> Self:
        known = {"names": [item.shown for item in inputs], "classes": [item.label for item in inputs]}
        return self.with_state(super().remembering(reading, places).state | {"known/inputs": json_tensor(known)})

    def without_examples(self) -> Self:
        """It no longer knows its training inputs' paths or words."""
        known = self._known | {"names": [f"number {place}" for place in self.state["known/places"].tolist()]}
        return self.with_state(self.state | {"known/inputs": json_tensor(known)})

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
        own = {
            "layers": self.layers,
            "column": self.column,
            "task": self.task,
            "preparation": asdict(self.encoder.preparation),
        }
        return {"encoder": name, "revision": revision, "kind": self.encoder.kind} | own

    def saved_state(self) -> Tensors:
        """Without the weights. Its numbers for the examples tell whether the encoder that loads is the same."""
        return prefixed("own", self.state) | {f"probed/{place:03}": own for place, own in enumerate(self._probed)}

    @classmethod
    def restored(cls, settings: dict[str, Any], state: Any) -> Self:
        located = locate(settings["encoder"], settings["revision"])
        saved = Preparation(**settings.get("preparation", {"whole": False}))
        found = cls.named(located, settings["kind"], settings["layers"], settings["column"], settings["task"], saved)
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
