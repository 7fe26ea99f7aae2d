"""What a representation makes of some inputs, and all scorers share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from torch import Tensor, nn
from torch.nn.functional import normalize

from pipeline.core.tensors import as_inputs
from pipeline.detection.calibration.conformal import Evidence
from pipeline.detection.patch_store import Patches
from pipeline.inference.latent import Latent
from pipeline.support.errors import InputError


class Alarms(NamedTuple):
    """Each has a column for each guard. `strengths` is zero where the guard found nothing.

    A strength s below one is what a share 1 − s of ordinary rows shows. `weights` tell how far off a row is, with
    one for as far as any scorer's far rows.
    """

    strengths: np.ndarray
    weights: np.ndarray

    @classmethod
    def without_guards(cls, rows: int) -> "Alarms":
        return cls(np.zeros((rows, 0)), np.zeros((rows, 0)))


class Windows(NamedTuple):
    """The `reading` of all windows of some texts, in their order. Each text has so many: `counts`."""

    reading: Any
    counts: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def at(self, texts: np.ndarray) -> "Windows":
        counts = self.counts[texts]
        new_starts = np.cumsum(counts) - counts
        rows = np.arange(counts.sum()) + np.repeat(self.starts[texts] - new_starts, counts)
        return Windows(self.reading.at(rows), counts)


@dataclass
class Reading:
    """Some inputs as numbers. A `Representation` of your own returns `Reading(features)`.

    Parameters
    ----------
    features : array of shape (inputs, features)
        What scorers take. It is kept as a float64 tensor.
    faults : array of texts, optional
        Why an input is flagged whatever its score, such as a bad cell. Empty text for a sound input.
    groups : tensor of shape (inputs,), optional
        A fit sets it. Training inputs that belong together share a number, so that a scorer can hold them out together.
    """

    # Whether neighbours are sought by the direction of the features, and not by their distance.
    is_directional: ClassVar[bool] = False

    features: Tensor
    _: KW_ONLY
    faults: np.ndarray | None = None
    groups: Tensor | None = None

    def __post_init__(self) -> None:
        self.features = as_inputs(self.features).detach()

    def __len__(self) -> int:
        return len(self.features)

    @property
    def is_faulty(self) -> np.ndarray:
        return np.zeros(len(self), bool) if self.faults is None else self.faults != ""

    def evidence(self, raw_scores: np.ndarray) -> Evidence:
        """All that speaks against these inputs, once a scorer has scored them."""
        return Evidence(raw_scores, *Alarms.without_guards(len(self)), self.is_faulty, lengths=np.ones(len(self)))

    def by_window(self) -> Windows:
        """What scorers see. An input that is read at once is its own only window."""
        return Windows(self, np.ones(len(self), int))

    def views(self) -> list[Tensor]:
        """Those in which near-duplicates may show."""
        return [self.features]


@dataclass(kw_only=True)
class TableReading(Reading):
    """With the typed `rows`, for reasons and drift, and with what the guards found in them."""

    rows: pd.DataFrame
    alarms: Alarms

    def evidence(self, raw_scores: np.ndarray) -> Evidence:
        return super().evidence(raw_scores)._replace(strengths=self.alarms.strengths, weights=self.alarms.weights)


@dataclass(kw_only=True)
class NetworkReading(Reading):
    """With the activations of a network's `blocks`, and its `outputs`.

    A classifier has `logits` of shape (inputs, classes), perhaps a linear `head` that gives them, and under a
    posterior a belief about them, `latent`. An encoder's pictures may have `patches`.
    """

    is_directional = True

    blocks: Sequence[Tensor]
    outputs: Tensor
    logits: Tensor | None = None
    head: nn.Linear | None = None
    latent: Latent | None = None
    patches: Patches | None = None
    is_of_texts: bool = False

    def at(self, rows: Any) -> Self:
        """These rows, without the belief."""
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        places = np.asarray(rows)
        chosen = {name: values[places] for name, values in parts.items() if isinstance(values, Tensor | np.ndarray)}
        patches = None if self.patches is None else self.patches.at(places)
        blocks = [block[places] for block in self.blocks]
        return replace(self, **chosen, blocks=blocks, patches=patches, latent=None)  # type: ignore[arg-type]

    def views(self) -> list[Tensor]:
        """The last features may have lost what tells objects apart, so the first block counts too."""
        return [self.features, self.blocks[0]] if len(self.blocks) > 1 else [self.features]


@dataclass(kw_only=True)
class EncoderReading(NetworkReading):
    """Of pictures or texts. Each has a sketch that its near-duplicates share, and a length in windows.

    If any text is long, the numbers of each are the mean over its `windows`.
    """

    faults: np.ndarray
    sketches: Tensor
    lengths: Tensor
    windows: Windows | None = None

    def at(self, rows: Any) -> Self:
        chosen = super().at(rows)
        if self.windows:
            chosen.windows = self.windows.at(np.asarray(rows))
        return chosen

    def evidence(self, raw_scores: np.ndarray) -> Evidence:
        return super().evidence(raw_scores)._replace(lengths=self.lengths.numpy())

    def by_window(self) -> Windows:
        return self.windows or super().by_window()

    def views(self) -> list[Tensor]:
        return [normalize(self.features), self.sketches]


def patches_of(reading: Any) -> Patches:
    patches = getattr(reading, "patches", None)
    if patches is None:
        raise InputError("this scorer needs the patches of pictures, from an encoder that is given by its name")
    return patches
