"""A network's inputs that have been read once, so that many fits can share them."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.reading import Reading
from pipeline.detection.representations.network import Activations
from pipeline.detection.representations.representation import Representation


@dataclass
class AlreadyRead(Representation):
    """Its inputs are numbers of rows of the `reading`, which the `network` has made. A detector is saved with that.

    Each row has a key that its copies share, and its place among the user's inputs. Pictures and texts are `items`.
    """

    network: Activations
    reading: Reading
    keys: np.ndarray
    places: np.ndarray
    items: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, network: Activations, reading: Reading, places: Any, items: Any = ()) -> Self:
        """Rows with a fault are left out."""
        sound = np.arange(len(reading)) if reading.faults is None else np.flatnonzero(reading.faults == "")
        kept = [items[row] for row in sound] if len(items) else []
        keys = [item.digest() for item in kept] or [str(hash(row.numpy().tobytes())) for row in reading.features[sound]]
        return cls(network, reading.at(sound), np.array(keys, object), np.asarray(places)[sound], kept)

    def add(self, other: "AlreadyRead") -> np.ndarray:
        """Returns the numbers of the new rows."""
        start, self.reading = len(self.reading), self.network.joined([self.reading, other.reading])
        self.keys, self.places = np.r_[self.keys, other.keys], np.r_[self.places, other.places]
        self.items = self.items + other.items
        return np.arange(start, len(self.reading))

    def read(self, inputs: Any) -> Reading:
        return self.reading.at(np.asarray(inputs))

    def fit(self, inputs: Any, seed: int, places: np.ndarray) -> tuple[Self, Reading]:
        reading, items = self.read(inputs), [self.items[row] for row in inputs] if self.items else []
        return replace(
            self, network=self.network.remembering(reading, torch.tensor(self.places[inputs]), items)
        ), reading

    def copy_groups(self, inputs: Any) -> np.ndarray:
        return pd.factorize(self.keys[inputs])[0]

    def predictions(self, reading: Reading) -> np.ndarray:
        return self.network.predictions(reading)

    def with_dependence(self, held_out: Grouping, design_effect: float, thinning: float) -> Self:
        return replace(self, network=self.network.with_dependence(held_out, design_effect, thinning))

    def with_held_out(self, features: Tensor) -> Self:
        return replace(self, network=self.network.with_held_out(features))
