"""What a representation makes of some inputs, and all scorers share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from pipeline.core.tensors import as_inputs


class Alarms(NamedTuple):
    """Each has a column for each guard. `strengths` is zero where the guard found nothing.

    A strength s below one is what a share 1 − s of ordinary rows shows. `weights` tell how far off a row is, with
    one for as far as any scorer's far rows.
    """

    strengths: np.ndarray
    weights: np.ndarray


class Windows(NamedTuple):
    """The `reading` of all windows of some texts, in their order. Each text has so many: `counts`."""

    reading: "Reading"
    counts: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def at(self, texts: Any) -> "Windows":
        starts, counts = self.starts[np.asarray(texts)], self.counts[np.asarray(texts)]
        shifts = starts - (np.cumsum(counts) - counts)
        return Windows(self.reading.at(np.arange(counts.sum()) + np.repeat(shifts, counts)), counts)


@dataclass
class Reading:
    """Some inputs as numbers. A `Representation` of your own returns `Reading(features)`.

    Parameters
    ----------
    features : array of shape (inputs, features)
        What scorers take. It is kept as a float64 tensor.
    alarms, faults, rows : optional
        A table adds what its guards found, each row's bad cell or broken bound, and its rows for reasons and drift.
    blocks, outputs, logits, head, latent : optional
        A network adds each layer's activations and its outputs. A classifier adds its logits of shape
        (inputs, classes), any linear layer that gives them, and any belief about them.
    sketches, lengths, windows : optional
        An encoder adds a sketch of each input, which its near-duplicates share, its length in windows, and the
        windows of long texts.
    groups : optional
        Training inputs that belong together share a number, so that a scorer can hold them out together.
    """

    features: Tensor
    _: KW_ONLY
    alarms: Alarms | None = None
    faults: np.ndarray | None = None
    rows: Any = None
    blocks: Sequence[Tensor] = ()
    logits: Tensor | None = None
    outputs: Tensor | None = None
    head: Any = None
    latent: Any = None
    sketches: Tensor | None = None
    lengths: Tensor | None = None
    windows: Windows | None = None
    groups: Tensor | None = None

    def __post_init__(self) -> None:
        self.features = as_inputs(self.features).detach()

    def __len__(self) -> int:
        return len(self.features)

    def at(self, rows: Any) -> "Reading":
        """These rows of a network's reading, without the belief."""
        parts = {
            name: getattr(self, name)
            for name in ("features", "faults", "logits", "outputs", "sketches", "lengths", "groups")
        }
        chosen = {name: None if own is None else own[rows] for name, own in parts.items()}
        blocks, windows = [block[rows] for block in self.blocks], self.windows and self.windows.at(rows)
        return Reading(**chosen, blocks=blocks, head=self.head, windows=windows)  # type: ignore[arg-type]

    def by_window(self) -> Windows:
        """What scorers see. An input that is read at once is its own only window."""
        return self.windows or Windows(self, np.ones(len(self), int))
