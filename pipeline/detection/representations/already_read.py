"""A network's inputs that have been read once, so that many fits can share them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from pipeline.detection.reading import NetworkReading
from pipeline.detection.representations.network import Activations
from pipeline.detection.representations.representation import Representation, TrainingFacts
from pipeline.inputs.item import Item


@dataclass
class AlreadyRead(Representation):
    """Its inputs are numbers of rows of the `reading`, which the `network` has made. A detector is saved with that.

    Each row has a key that its copies share, and its place among the user's inputs. Pictures and texts are `items`.
    """

    network: Activations
    reading: NetworkReading
    keys: np.ndarray
    places: np.ndarray
    items: list[Item] = field(default_factory=list)

    @classmethod
    def of(cls, network: Activations, reading: NetworkReading, places: Any, items: Sequence[Item] = ()) -> Self:
        """Rows with a fault are left out."""
        sound = np.flatnonzero(~reading.is_faulty)
        if items:
            items = [items[row] for row in sound.tolist()]
            keys = [item.digest() for item in items]
        else:
            keys = [str(hash(features.numpy().tobytes())) for features in reading.features[sound]]
        return cls(network, reading.at(sound), np.array(keys, object), np.asarray(places)[sound], list(items))

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.reading))

    def items_at(self, rows: np.ndarray) -> list[Item]:
        """None, for a network that takes tensors."""
        return [self.items[row] for row in rows] if self.items else []

    def names_at(self, rows: np.ndarray) -> list[Any]:
        """A picture's path, the start of a text, or else the input's place."""
        return [item.shown for item in self.items_at(rows)] or self.places[rows].tolist()

    def add(self, other: "AlreadyRead") -> np.ndarray:
        """Returns the numbers of the new rows."""
        start = len(self.reading)
        self.reading = self.network.joined([self.reading, other.reading])
        self.keys = np.r_[self.keys, other.keys]
        self.places = np.r_[self.places, other.places]
        self.items = self.items + other.items
        return self.rows[start:]

    def read(self, inputs: Any) -> NetworkReading:
        return self.reading.at(inputs)

    def fit(self, inputs: Any, seed: int, facts: TrainingFacts) -> tuple[Self, NetworkReading]:
        reading = self.read(inputs)
        network = self.network.remembering(reading, torch.tensor(self.places[inputs]), self.items_at(inputs))
        return replace(self, network=network), reading

    def copy_groups(self, inputs: Any) -> np.ndarray:
        return pd.factorize(self.keys[inputs])[0]

    def predictions(self, reading: NetworkReading) -> np.ndarray:
        return self.network.predictions(reading)
