"""The contract of a representation."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.core.tensors import random_rows
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.drift_tests import REFERENCE_ROWS, DriftTest, FeatureDrift
from pipeline.detection.learner import Learner
from pipeline.detection.reading import Reading
from pipeline.detection.reasons import Explainer, NearestInputs
from pipeline.support.errors import InputError


class TrainingFacts(NamedTuple):
    """What is known of some training inputs: their `places` among the user's, how they belong together, any target.

    A fit that only scores a fold gets their places alone.
    """

    places: np.ndarray
    grouping: Grouping | None = None
    y: pd.Series | None = None
    task: str = "none"


class Representation(Learner, ABC):
    """Turns inputs of some kind into features, so that they can be audited, scored and tested for drift.

    Subclass it as a dataclass of plain settings, with `read`, with `load` for the commands, and with `learn` if it
    has something to fit. Inputs may be a list, an array or a DataFrame. Reasons then name the nearest training
    inputs, and drift is tested feature by feature.

    Attributes
    ----------
    state : dict of tensors
        What `learn` has returned.
    """

    def learn(self, inputs: Any, seed: int) -> Tensors:
        """Its `state`, from the training `inputs`. Anything random should follow from `seed`."""
        return {}

    @abstractmethod
    def read(self, inputs: Any) -> Reading:
        """A row of features for each of the `inputs`."""

    def load(self, path: Path) -> Any:
        """The inputs in the file or folder at `path`."""
        raise InputError(f"{type(self).__name__} cannot open {path}: it needs a method load(path)")

    def fit(self, inputs: Any, seed: int, facts: TrainingFacts) -> tuple[Self, Reading]:
        """A copy fitted under `seed`, and its reading of the `inputs`, of which these `facts` are known."""
        fitted = self.with_state(dict(self.learn(inputs, seed)))
        reading = fitted.read(inputs)
        if len(reading) != len(facts.places):
            raise InputError(f"{type(self).__name__}.read gave {len(reading)} rows for {len(facts.places)} inputs")
        kept = random_rows(len(reading), REFERENCE_ROWS, seed)
        fitted.state["known/features"] = reading.features[kept].float()
        fitted.state["known/places"] = torch.tensor(facts.places)[kept]
        return fitted, reading

    def readings(self, inputs: Any) -> Iterable[Reading]:
        """What `read` gives for the `inputs`, in parts that are small enough to hold."""
        return [self.read(inputs)] if len(inputs) else []

    def copy_groups(self, inputs: Any) -> np.ndarray:
        """A number for each of the `inputs`, from 0 in order of appearance, which its copies share."""
        return np.arange(len(inputs))

    def known_features(self) -> Tensor:
        """Those of some training inputs."""
        if "known/features" not in self.state:
            raise InputError("this detector was saved without its training inputs; fit it again for reasons")
        return self.state["known/features"].double()

    def predictions(self, reading: Any) -> np.ndarray | None:
        """Its own for a `reading`, as a network has. Without them, the scorer predicts."""
        return None

    def explainer(self) -> Explainer:
        """What gives the reasons for flags."""
        features = self.known_features()
        return NearestInputs(features, [str(place) for place in self.state["known/places"].tolist()])

    def drift_test(self) -> DriftTest:
        """What tests a batch for drift."""
        return FeatureDrift()
