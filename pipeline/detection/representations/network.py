"""The representation of a trained network's inputs: its activations and its logits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from pipeline.core.storage import Tensors, from_json_tensor, json_tensor, prefixed, section
from pipeline.core.tensors import seeded, uniform
from pipeline.datasets.rows.opening import open_array
from pipeline.detection.reading import Reading
from pipeline.detection.representations.representation import Representation
from pipeline.inference.latent import Latent, require_one_class
from pipeline.inference.network_inputs import Inputs
from pipeline.inference.trained.rgpr import posterior_around
from pipeline.inference.trained.taps import Batches, Tap, TappedNetwork, Visit


@dataclass
class Activations(Representation):
    """Its blocks are the activations at the `taps`, averaged over space. The last is the input of the head.

    Its features are the blocks at the places `featured`, side by side. Under a `posterior`, a reading has its belief.
    """

    stable_name = "network"

    tapped: TappedNetwork
    taps: Sequence[Tap]
    featured: Sequence[int] = (-1,)
    posterior: Any = None

    @classmethod
    def of(cls, tapped: TappedNetwork, layers: str | Sequence[str], example: Any, posterior: Any = None) -> Self:
        """Layers that are named give the features. Otherwise the head's input does."""
        head, hidden = Tap(tapped.head, True), tapped.hidden_taps(layers, example)
        taps = [*(tap for tap in hidden if tap != head), head]
        featured = [-1] if layers == "auto" or not hidden else list(range(len(hidden)))
        return cls(tapped, taps, featured, posterior).with_state({})

    def _reading(self, blocks: Sequence[Tensor], logits: Tensor, latent: Latent | None = None) -> Reading:
        features = torch.cat([blocks[place] for place in self.featured], 1)
        return Reading(features, blocks=blocks, logits=logits, latent=latent)

    def read_batch(self, x: Tensor | Inputs, taps: Sequence[Tap] = (), visit: Visit | None = None) -> Reading:
        """In the same pass, `visit` sees the activations at more `taps`."""
        x, pooled, wanted = Inputs.of(x), {}, [*self.taps, *taps]

        def look(tap: Tap, activations: Tensor) -> None:
            if tap in self.taps:
                pooled[tap] = x.over_space(activations)
            if visit and tap in taps:
                visit(tap, activations)

        latent = self.posterior.latent_of_batch(x, wanted, look) if self.posterior else None
        logits = latent.mean if latent else self.tapped.run(x, wanted, look)[1]
        # A single logit f stands for the two classes' logits ∓f/2.
        logits = torch.cat([-logits / 2, logits / 2], 1) if logits.shape[1] == 1 else logits
        return self._reading([pooled[tap] for tap in self.taps], logits, latent)

    def readings(self, inputs: Any) -> Iterator[Reading]:
        return (self.read_batch(x) for x, _ in self.tapped.batches(inputs))

    def read(self, inputs: Any) -> Reading:
        return self.joined(list(self.readings(inputs)))

    def joined(self, parts: Sequence[Any], rows: Tensor | slice = slice(None)) -> Reading:
        """These `rows` of the readings together. The belief is kept only with all of them."""
        blocks = [torch.cat(own)[rows] for own in zip(*(part.blocks for part in parts), strict=True)]
        has_belief = parts[0].latent is not None and isinstance(rows, slice)
        latent = Latent.join([part.latent for part in parts]) if has_belief else None
        return self._reading(blocks, torch.cat([part.logits for part in parts])[rows], latent)

    def fit_sample(self, stream: Batches, most: int, seed: int) -> tuple[Self, Reading]:
        """Keeps the `most` inputs with the least random keys, which are a uniform sample. It holds twice as many."""
        generator, count, parts = seeded(seed), 0, []
        keys, places = torch.empty(0, dtype=torch.float64), torch.empty(0, dtype=torch.long)
        for x, y in stream:
            parts.append(reading := self.read_batch(x))
            require_one_class(y, reading.logits.shape[1])  # type: ignore[union-attr]
            keys = torch.cat([keys, uniform(generator, len(x))])
            places = torch.cat([places, torch.arange(count, count := count + len(x))])
            if len(keys) >= 2 * most:
                kept = keys.argsort()[:most]
                keys, places, parts = keys[kept], places[kept], [self.joined(parts, kept)]
        reading = self.joined(parts, kept := keys.argsort()[:most])
        return self.with_state({"known/features": reading.features.float(), "known/places": places[kept]}), reading

    def load(self, path: Path) -> np.ndarray:
        return open_array(path)

    def settings(self) -> dict[str, Any]:
        return {"network": self.tapped.network, "taps": self.taps, "featured": self.featured}

    def saved_state(self) -> Tensors:
        """With the network's weights as they are now."""
        tensors, header = (self.posterior or self.tapped).state()
        return prefixed("own", self.state) | tensors | {"header": json_tensor(header)}

    @classmethod
    def restored(cls, settings: dict[str, Any], state: Any) -> Self:
        network, header = settings["network"], from_json_tensor(state["header"])
        posterior = posterior_around(network, state, header) if "prior_precision" in header else None
        tapped = posterior.tapped if posterior else TappedNetwork.around(network, state, header)
        taps = [Tap(*tap) for tap in settings["taps"]]
        return cls(tapped, taps, settings["featured"], posterior).with_state(section("own", state))
