"""The representation of pictures and texts: the activations of an encoder that prepares them itself."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.core.storage import Tensors, from_json_tensor, json_tensor, prefixed, section
from pipeline.detection.patch_store import Patches, Shelf
from pipeline.detection.reading import EncoderReading, NetworkReading, Windows, patches_of
from pipeline.detection.reasons import NearestByCosine
from pipeline.detection.representations.network import Activations, Layers
from pipeline.encoders.cache import EncodingCache
from pipeline.encoders.encoder import SKETCH_SIZE, Encoder, Preparation, Prepared
from pipeline.encoders.hub import EncoderLocation, locate
from pipeline.encoders.loading import load_encoder
from pipeline.inputs.handed_items import KINDS, given_items
from pipeline.inputs.item import Item, ItemColumns
from pipeline.inputs.pictures.picture import Picture
from pipeline.networks.activations import TappedNetwork
from pipeline.networks.arguments import Inputs
from pipeline.networks.hooks import Tap
from pipeline.networks.patches import as_grid, joined_grids, patch_taps
from pipeline.networks.tasks import CLASSIFICATION, FEATURES, MULTILABEL, declared_task
from pipeline.networks.weights import are_alike
from pipeline.support.errors import InputError
from pipeline.support.memory import require_memory
from pipeline.support.progress import progress
from pipeline.support.warning import warn

_MOST_NAMED = 8
# Raise it with any change to how inputs are opened, prepared or pooled, so that cached numbers are made anew.
_READING_VERSION = 2


def lots_of(items: Iterable[Item], most: int) -> Iterator[list[Item]]:
    """Each ends once it has about so many windows."""
    lot: list[Item] = []
    bulk = 0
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


def _as_encoded(reading: NetworkReading, faults: np.ndarray, sketches: Tensor, lengths: Tensor) -> EncoderReading:
    parts = vars(reading) | {"faults": faults}
    return EncoderReading(**cast(Any, parts), sketches=sketches, lengths=lengths)


@dataclass
class Pretrained(Activations):
    """An input that cannot be read keeps its row, with a fault and with zeros for its numbers.

    `column` holds the texts of a table. With a `cache` folder, no input is encoded twice. A picture's patches are
    read at the `patch_taps`, in the same pass.
    """

    stable_name = "pretrained"

    _: KW_ONLY
    encoder: Encoder
    layers: Layers = "auto"
    column: str | None = None
    cache: Path | None = None
    patch_taps: Sequence[Tap] = ()

    @classmethod
    def named(
        cls,
        located: EncoderLocation,
        kind: str | None = None,
        layers: Layers = "auto",
        column: str | None = None,
        task: str = "auto",
        saved: Preparation | None = None,
    ) -> Self:
        encoder = load_encoder(located, kind, saved)
        example = encoder.example_batch()
        has_head = False if task == FEATURES else None
        tapped = TappedNetwork.of(encoder.network, example, is_linear=False, has_head=has_head)
        if task not in ("auto", FEATURES) and not tapped.has_head:
            raise InputError(f"task={task!r} needs a head, and the encoder {located.name} has none")
        if task == "auto":
            task = declared_task(encoder.network) or CLASSIFICATION
        pretrained = cls.of(tapped, layers, example, task=task, encoder=encoder, column=column)
        return replace(pretrained, layers=layers).with_state({})

    def with_patches(self) -> Self:
        """If it takes pictures, and its blocks have places."""
        if self.encoder.kind != Picture.kind:
            return self
        return replace(self, patch_taps=patch_taps(self.tapped, self.encoder.example_batch())).with_state(self.state)

    def cached_in(self, folder: Path) -> Self:
        return replace(self, cache=folder / "encodings").with_state(self.state)

    def suited_to(self, training: Sequence[Item]) -> Self:
        """Prepared for inputs like these."""
        return replace(self, encoder=self.encoder.suited_to(training)).with_state(self.state)

    def _cache_of(self, taps: Any) -> EncodingCache | None:
        if self.cache is None:
            return None
        encoder = self.encoder
        libraries = [version("transformers"), version("pillow")]
        reader = [encoder.located.revision, encoder.kind, encoder.preparation, taps, libraries, _READING_VERSION]
        return EncodingCache(self.cache, repr(reader))

    @cached_property
    def _encodings(self) -> EncodingCache | None:
        return self._cache_of(self.taps)

    @cached_property
    def _cached_patches(self) -> EncodingCache | None:
        return self._cache_of({"patches": self.patch_taps}) if self.patch_taps else None

    @property
    def kind(self) -> type[Item]:
        return KINDS[self.encoder.kind]

    @cached_property
    def _probed(self) -> list[Tensor]:
        """Its blocks and its outputs for the encoder's examples."""
        reading = self.read_batch(self.encoder.example_batch())
        return [*reading.blocks, reading.outputs]

    @property
    def _widths(self) -> list[int]:
        """Of the parts of an encoded window: its blocks, its outputs, and its input's sketch and length."""
        return [*(part.shape[1] for part in self._probed), SKETCH_SIZE, 1]

    def reading_of(self, blocks: Sequence[Tensor], outputs: Tensor, latent: Any = None) -> NetworkReading:
        return replace(super().reading_of(blocks, outputs, latent), is_of_texts=self.kind is not Picture)

    def _read_with_patches(self, batch: Inputs) -> tuple[NetworkReading, Sequence[np.ndarray]]:
        grids = []

        def keep(tap: Tap, activations: Tensor) -> None:
            grid = as_grid(self.tapped, tap, activations, batch)
            if grid is None:
                raise InputError(f"the encoder's {tap} has no grid of patches for these pictures; use scorer=whole")
            grids.append(grid.to("cpu", copy=True).float())

        reading = self.read_batch(batch, self.patch_taps, keep)
        return reading, list(joined_grids(grids).numpy()) if grids else []

    @cached_property
    def _blank_patches(self) -> np.ndarray:
        """For a picture that cannot be read."""
        return np.zeros_like(self._read_with_patches(self.encoder.example_batch())[1][0][:1, :1])

    def _encoded(self, inputs: Sequence[Prepared]) -> tuple[list[np.ndarray], dict[int, np.ndarray]]:
        """For each input, a row for each of its windows. Then any patches, by the input's place."""
        patches: dict[int, np.ndarray] = {}
        counts = [len(prepared.windows) for prepared in inputs]
        rows = np.empty((sum(counts), sum(self._widths)), np.float32)
        for places, batch in self.encoder.batches([window for prepared in inputs for window in prepared.windows]):
            reading, grids = self._read_with_patches(batch)
            patches |= dict(zip(places.tolist(), grids, strict=False))
            rows[places, : -SKETCH_SIZE - 1] = torch.cat([*reading.blocks, reading.outputs], 1).numpy()
        of_whole_inputs = [np.r_[prepared.sketch, prepared.length] for prepared in inputs]
        rows[:, -SKETCH_SIZE - 1 :] = np.repeat(of_whole_inputs, counts, 0)
        return np.split(rows, np.cumsum(counts)[:-1]), patches

    def _reading_of_rows(self, encoded: Sequence[np.ndarray], faults: np.ndarray) -> EncoderReading:
        """An input of several windows has their mean."""
        means = np.stack([rows.mean(0) if len(rows) > 1 else rows[0] for rows in encoded])
        *blocks, outputs, sketches, lengths = torch.from_numpy(means).double().split(self._widths, 1)
        lengths = lengths[:, 0].where(torch.from_numpy(faults == ""), 1.0)
        reading = _as_encoded(self.reading_of(blocks, outputs), faults, sketches.float(), lengths)
        counts = np.array([len(rows) for rows in encoded])
        if counts.max() > 1:
            *blocks, outputs, _, _ = torch.from_numpy(np.concatenate(encoded)).double().split(self._widths, 1)
            reading.windows = Windows(self.reading_of(blocks, outputs), counts)
        return reading

    def _read_lot(self, items: Sequence[Item]) -> tuple[EncoderReading, list[str]]:
        """With the names of the inputs that were cut."""
        width = sum(self._widths)
        cache = self._encodings
        digests = [item.digest() for item in items] if cache else []
        cached = cache.get(digests) if cache else {}
        cached_patches = self._cached_patches.get(digests) if self._cached_patches else {}
        patches = {place: cached_patches[digest] for place, digest in enumerate(digests) if digest in cached_patches}
        encoded = [np.zeros((1, width), np.float32)] * len(items)
        faults = np.full(len(items), "", object)
        prepared: dict[int, Prepared] = {}
        for place, item in enumerate(items):
            if cache and digests[place] in cached and (place in patches or not self.patch_taps):
                encoded[place] = cached[digests[place]].reshape(-1, width)
                continue
            try:
                prepared[place] = self.encoder.prepared(item.content())
            except InputError as error:
                faults[place] = f"{item.name} {error}"
        if prepared:
            places = list(prepared)
            all_rows, grids = self._encoded(list(prepared.values()))
            for place, rows in zip(places, all_rows, strict=True):
                encoded[place] = rows
            patches |= {places[index]: grid for index, grid in grids.items()}
            if cache:
                cache.put({digests[place]: encoded[place] for place in prepared})
            if self._cached_patches:
                self._cached_patches.put({digests[place]: patches[place] for place in prepared})
        reading = self._reading_of_rows(encoded, faults)
        if self.patch_taps:
            reading.patches = Patches(
                [self._blank_patches if fault else patches[place] for place, fault in enumerate(faults)]
            )
        cut = [items[place].name for place in prepared if prepared[place].was_cut]
        return reading, cut

    def given(self, inputs: Any, groups: str | None = None, time: str | None = None) -> Iterable[Item]:
        return given_items(self.kind, inputs, ItemColumns(self.column, groups=groups, time=time), warn)

    def readings(self, inputs: Any) -> Iterator[EncoderReading]:
        items = self.given(inputs)
        stream = progress(items, f"encoding {self.kind.plural}", len(items) if isinstance(items, Sized) else None)
        unreadable: list[str] = []
        cut: list[str] = []
        for lot in lots_of(map(self.encoder.with_preparation, stream), self.encoder.windows_in_memory):
            reading, cut_in_lot = self._read_lot(lot)
            unreadable += reading.faults[reading.is_faulty].tolist()
            cut += cut_in_lot
            yield reading
        if unreadable:
            warn(f"{len(unreadable):,} input(s) cannot be encoded: {_named(unreadable, '; ')}")
        if cut:
            limit = self.encoder.preparation.most_tokens
            warn(
                f"{len(cut):,} text(s) were cut to {limit} tokens, as when this detector was fitted: "
                f"{_named(cut, ', ')}. Fit it again, and all of a text counts"
            )

    def read(self, inputs: Any) -> EncoderReading:
        items = list(self.given(inputs))
        if not items:
            raise InputError(f"there are no {self.encoder.kind} among the inputs")
        # The parts, their union, and a training set.
        size = 3 * 8 * sum(self._widths) * sum(item.bulk for item in items)
        require_memory(size, f"reading {len(items):,} {self.kind.plural}", "Use fewer of them.")
        if not self.patch_taps:
            return self.joined(list(self.readings(items)))
        shelf = Shelf()
        return self.joined([replace(part, patches=patches_of(part).put_on(shelf)) for part in self.readings(items)])

    def joined(self, parts: Sequence[EncoderReading]) -> EncoderReading:
        faults = np.concatenate([part.faults for part in parts])
        sketches = torch.cat([part.sketches for part in parts])
        lengths = torch.cat([part.lengths for part in parts])
        reading = _as_encoded(super().joined(parts), faults, sketches, lengths)
        if self.patch_taps:
            reading.patches = Patches.joined(list(map(patches_of, parts)))
        if any(part.windows for part in parts):
            windows, counts = zip(*(part.by_window() for part in parts), strict=True)
            reading.windows = Windows(super().joined(windows), np.concatenate(counts))
        return reading

    def remembering(self, reading: NetworkReading, places: Any, inputs: Sequence[Any] = ()) -> Self:
        known = {"names": [item.shown for item in inputs], "classes": [item.label for item in inputs]}
        return self.with_state(super().remembering(reading, places).state | {"known/inputs": json_tensor(known)})

    def without_examples(self) -> Self:
        """It no longer knows its training inputs' paths or words."""
        names = [f"number {place}" for place in self.state["known/places"].tolist()]
        return self.with_state(self.state | {"known/inputs": json_tensor({"names": names, "classes": self._classes})})

    def prepare(self) -> None:
        if "known/inputs" in self.state:
            known = from_json_tensor(self.state["known/inputs"])
            self._classes = known["classes"]
            self._known_inputs = NearestByCosine(self.state["known/features"], known["names"])

    def explainer(self) -> NearestByCosine:
        return self._known_inputs

    def predictions(self, reading: Any) -> np.ndarray:
        """By its head, under the head's names. If the training inputs have other classes, that of the nearest one."""
        config: Any = self.encoder.network.config
        names = config.id2label if self.task in (CLASSIFICATION, MULTILABEL) else {}
        has_other_classes = set(self._classes) - {"", *names.values()}
        if self.task in (CLASSIFICATION, FEATURES) and has_other_classes:
            nearest = self._known_inputs.nearest(reading.features, 1)[:, 0]
            predictions = [self._classes[place] or None for place in nearest]
        else:
            predictions = super().predictions(reading).tolist()
            if names and self.task == MULTILABEL:
                predictions = [list(map(names.get, labels)) for labels in predictions]
            elif names:
                predictions = [names[label] for label in predictions]
        return pd.Series(predictions).mask(reading.is_faulty).to_numpy()

    def settings(self) -> dict[str, Any]:
        return {
            "encoder": self.encoder.located.name,
            "revision": self.encoder.located.revision,
            "kind": self.encoder.kind,
            "layers": self.layers,
            "column": self.column,
            "task": self.task,
            "preparation": asdict(self.encoder.preparation),
            "patch_taps": list(map(list, self.patch_taps)),
        }

    def saved_state(self) -> Tensors:
        """Without the weights. Its numbers for the examples tell whether the encoder that loads is the same."""
        probed = {f"probed/{place:03}": numbers for place, numbers in enumerate(self._probed)}
        return prefixed("own", self.state) | probed

    @classmethod
    def restored(cls, settings: dict[str, Any], state: Any) -> Self:
        located = locate(settings["encoder"], settings["revision"])
        saved = Preparation(**settings.get("preparation", {"whole": False}))
        loaded = cls.named(located, settings["kind"], settings["layers"], settings["column"], settings["task"], saved)
        probed_then = [numbers for _, numbers in sorted(section("probed", state).items())]
        if not are_alike(loaded._probed, probed_then, torch.float32):
            raise InputError(
                f"the encoder {located.name} gives other features than the one that this detector was fitted with, "
                f"of revision {settings['revision']}. Name a folder that holds that one, or fit the detector again"
            )
        loaded.patch_taps = [Tap(*tap) for tap in settings.get("patch_taps", ())]
        return loaded.with_state(section("own", state))

    @classmethod
    def with_own_model(cls, settings: dict[str, Any], own_model: Any) -> dict[str, Any]:
        if own_model is None:
            return settings
        if not isinstance(own_model, str | Path):
            raise InputError(
                f"this detector loads its encoder, {settings['encoder']}, itself; pass no network, or a model's folder"
            )
        return settings | {"encoder": own_model}
