"""The representation of a trained network's inputs: its activations and its outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from pipeline.core.storage import Tensors, from_json_tensor, json_tensor, prefixed, section
from pipeline.core.tensors import seeded, uniform
from pipeline.detection.reading import NetworkReading
from pipeline.detection.representations.representation import Representation
from pipeline.inference.latent import Latent
from pipeline.inference.trained.rgpr import posterior_around
from pipeline.networks.activations import Batches, TappedNetwork
from pipeline.networks.arguments import Inputs
from pipeline.networks.hooks import Tap, Visit
from pipeline.networks.tasks import CLASSIFICATION, FEATURES, class_logits, predicted

Layers = str | Sequence[str]


def _are_parallel(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(normalize(first), normalize(second), atol=1e-6)


class Sample(NamedTuple):
    """Some of a stream's `total` inputs, with their places in it, and their targets if all have one.

    If all are sequences that nothing but their padding brings to one length, they are `padded_to` that.
    """

    reading: NetworkReading
    places: Tensor
    y: Tensor | None
    total: int
    padded_to: int | None


@dataclass
class Activations(Representation):
    """Its blocks are the activations at the `taps`, averaged over space. The last is the network's last features.

    Its features are the blocks at the places `featured`, side by side. Under a `posterior`, a reading has its belief.
    Only if the `task` is classification does it have logits.
    """

    stable_name = "network"

    tapped: TappedNetwork
    taps: Sequence[Tap]
    featured: Sequence[int] = (-1,)
    posterior: Any = None
    task: str = CLASSIFICATION

    @classmethod
    def of(cls, tapped: TappedNetwork, layers: Layers, example: Any, posterior: Any = None, **settings: Any) -> Self:
        """Layers that are named give the features. Otherwise the last features do."""
        hidden = tapped.hidden_taps(layers, example)
        taps = [*(tap for tap in hidden if tap != tapped.last), tapped.last]
        featured = [-1] if layers == "auto" or not hidden else list(range(len(hidden)))
        if tapped.has_head:
            return cls(tapped, taps, featured, posterior, **settings).with_state({})
        headless = cls(tapped, taps, featured, **(settings | {"task": FEATURES}))
        blocks = headless.read_batch(Inputs.of(example)[:2]).blocks
        if layers == "auto" and len(blocks) > 1 and _are_parallel(blocks[-2], blocks[-1]):
            # A pooler that follows the last features would have them count twice.
            taps = [*taps[:-2], taps[-1]]
        return replace(headless, taps=taps).with_state({})

    def reading_of(self, blocks: Sequence[Tensor], outputs: Tensor, latent: Latent | None = None) -> NetworkReading:
        features = torch.cat([blocks[place] for place in self.featured], 1)
        reading = NetworkReading(features, blocks=blocks, outputs=outputs, latent=latent)
        if self.task == CLASSIFICATION and outputs.shape[1]:
            head = self.tapped.head_layer
            reading.logits = class_logits(outputs)
            reading.head = head if isinstance(head, nn.Linear) else None
        return reading

    def read_batch(self, x: Tensor | Inputs, taps: Sequence[Tap] = (), visit: Visit | None = None) -> NetworkReading:
        """In the same pass, `visit` sees the activations at more `taps`."""
        batch = self.tapped.with_padding_marked(Inputs.of(x))
        all_taps = [*self.taps, *taps]
        pooled = {}

        def look(tap: Tap, activations: Tensor) -> None:
            if tap in self.taps:
                pooled[tap] = self.tapped.over_space(tap, activations, batch)
            if visit and tap in taps:
                visit(tap, activations)

        if self.posterior:
            latent = self.posterior.latent_of_batch(batch, all_taps, look)
            return self.reading_of([pooled[tap] for tap in self.taps], latent.mean, latent)
        pooled[self.tapped.last], outputs = self.tapped.run(batch, all_taps, look)
        return self.reading_of([pooled[tap] for tap in self.taps], outputs)

    def given(self, inputs: Any) -> Any:
        """The `inputs` of a program, as `readings` takes them. A Series names each."""
        return inputs

    def readings(self, inputs: Any) -> Iterator[NetworkReading]:
        return (self.read_batch(x) for x, _ in self.tapped.batches(inputs))

    def read(self, inputs: Any) -> NetworkReading:
        return self.joined(list(self.readings(inputs)))

    def joined(self, parts: Sequence[Any]) -> NetworkReading:
        blocks = [torch.cat(pieces) for pieces in zip(*(part.blocks for part in parts), strict=True)]
        outputs = torch.cat([part.outputs for part in parts])
        if any(part.latent is None for part in parts):
            return self.reading_of(blocks, outputs)
        return self.reading_of(blocks, outputs, Latent.join([part.latent for part in parts]))

    def sample(self, stream: Batches, most: int, seed: int) -> Sample:
        """Keeps the `most` inputs with the least random keys, which are a uniform sample. It holds twice as many."""
        generator = seeded(seed)
        keys = torch.empty(0, dtype=torch.float64)
        places = torch.empty(0, dtype=torch.long)
        parts: list[NetworkReading] = []
        targets: list[Tensor] | None = []
        lengths = set()
        is_padded = False
        total = 0
        for x, y in stream:
            parts.append(self.read_batch(x))
            lengths.add(x.first.shape[1:2])
            is_padded = is_padded or x.seems_padded()
            # Targets for each token or pixel say nothing of the task, and may differ in shape.
            if targets is not None and y is not None and y.shape[1:] in ((), parts[-1].outputs.shape[1:]):
                targets.append(y.cpu())
            else:
                targets = None
            keys = torch.cat([keys, uniform(generator, len(x))])
            places = torch.cat([places, torch.arange(total, total + len(x))])
            total += len(x)
            if len(keys) >= 2 * most:
                kept = keys.argsort()[:most]
                keys, places = keys[kept], places[kept]
                parts = [self.joined(parts).at(kept)]
                if targets:
                    targets = [torch.cat(targets)[kept]]
        kept = keys.argsort()[:most]
        padded_to = lengths.pop()[0] if is_padded and len(lengths) == 1 else None
        y = torch.cat(targets)[kept] if targets else None
        return Sample(self.joined(parts).at(kept), places[kept], y, total, padded_to)

    def remembering(self, reading: NetworkReading, places: Any, inputs: Sequence[Any] = ()) -> Self:
        """Fitted: it knows the training inputs of this `reading`, and reasons call them by their `places`."""
        return self.with_state({"known/features": reading.features.float(), "known/places": torch.as_tensor(places)})

    def predictions(self, reading: Any) -> np.ndarray:
        return predicted(reading.outputs, self.task)

    def settings(self) -> dict[str, Any]:
        return {"network": self.tapped.network, "taps": self.taps, "featured": self.featured, "task": self.task}

    def saved_state(self) -> Tensors:
        """With the network's weights as they are now."""
        tensors, header = (self.posterior or self.tapped).state()
        return prefixed("own", self.state) | tensors | {"header": json_tensor(header)}

    @classmethod
    def restored(cls, settings: dict[str, Any], state: Any) -> Self:
        header = from_json_tensor(state["header"])
        posterior = None
        if "prior_precision" in header:
            posterior = posterior_around(settings["network"], state, header)
            tapped = posterior.tapped
        else:
            tapped = TappedNetwork.restored(settings["network"], state, header)
        taps = [Tap(*tap) for tap in settings["taps"]]
        activations = cls(tapped, taps, settings["featured"], posterior, settings.get("task", CLASSIFICATION))
        return activations.with_state(section("own", state))
