"""The contract of a representation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.analysis.drift import Drift, Finding, compared_numbers, compared_tops
from pipeline.core.storage import Tensors, from_json_tensor, json_tensor
from pipeline.core.tensors import random_rows
from pipeline.detection.calibration.grouping import COPIES, Grouping, inflation
from pipeline.detection.learner import Learner
from pipeline.detection.reading import Reading
from pipeline.inputs.folders import all_files_in
from pipeline.inputs.tables.readers.source import ReadOptions
from pipeline.support.errors import InputError

REFERENCE_ROWS = 2000
_NEAREST_NAMED = 3
# The words, and the column that they name first, if any.
Reason = tuple[str, str]
# Some of a file's inputs, and the columns that are copied to the output beside their scores.
Chunks = Iterator[tuple[Any, pd.DataFrame]]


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

    # Whether a reason may blame a column.
    has_columns: ClassVar[bool] = False

    def learn(self, inputs: Any, seed: int) -> Tensors:
        """Its `state`, from the training `inputs`. Anything random should follow from `seed`."""
        return {}

    @abstractmethod
    def read(self, inputs: Any) -> Reading:
        """A row of features for each of the `inputs`."""

    def load(self, path: Path) -> Any:
        """The inputs in the file or folder at `path`."""
        raise InputError(f"{type(self).__name__} cannot open {path}: it needs a method load(path)")

    def fit(self, inputs: Any, seed: int, places: np.ndarray) -> tuple[Self, Reading]:
        """A copy fitted under `seed`, and its reading of the `inputs`. Reasons call those by their `places`."""
        fitted = self.with_state(dict(self.learn(inputs, seed)))
        if len(reading := fitted.read(inputs)) != len(places):
            raise InputError(f"{type(self).__name__}.read gave {len(reading)} rows for {len(places)} inputs")
        kept = random_rows(len(reading), REFERENCE_ROWS, seed)
        fitted.state |= {"known/features": reading.features[kept].float(), "known/places": torch.tensor(places)[kept]}
        return fitted, reading

    def knowing(self, grouping: Grouping, y: pd.Series | None, task: str) -> Self:
        """Fitted, and told for its test of drift the training inputs' `grouping`, and their target `y` for a `task`."""
        return self

    def readings(self, inputs: Any) -> Iterable[Reading]:
        """What `read` gives for the `inputs`, in parts that are small enough to hold."""
        return [self.read(inputs)] if len(inputs) else []

    def chunks_of(self, path: Path, options: ReadOptions, keep: Sequence[str], note: Callable[[str], None]) -> Chunks:
        """The inputs of the file at `path`. `options` and columns to `keep` are for tables. Remarks go to `note`."""
        if keep or any(options):
            note("warning: --keep and the options for reading a table have no effect on this detector's inputs")
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if len(inputs := self.load(path)):
            yield inputs, pd.DataFrame(index=range(len(inputs)))

    def batch_of(self, path: Path, options: ReadOptions, note: Callable[[str], None]) -> list[Any]:
        """What `chunks_of` gives for `path`, `options` and `note`, with all that a test of drift can use."""
        return [inputs for inputs, _ in self.chunks_of(path, options, (), note)]

    def files_at(self, path: Path) -> Iterable[Path]:
        """The files that it may read, to score the inputs at `path`."""
        return [path / file for file in all_files_in(path)] if path.is_dir() else [path]

    def flagging_bad_cells(self, bad_cells: str) -> Self:
        """A copy that reads files with `bad_cells` set to error or flag."""
        raise InputError("the option bad_cells is for tables, and this detector takes other inputs")

    def reading_column(self, column: str) -> Self:
        """A copy that reads its inputs from this `column` of a table."""
        raise InputError("the option column is for texts, and this detector takes other inputs")

    def copy_groups(self, inputs: Any) -> np.ndarray:
        """A number for each of the `inputs`, from 0 in order of appearance, which its copies share."""
        return np.arange(len(inputs))

    def known_features(self) -> Tensor:
        """Those of some training inputs."""
        if "known/features" not in self.state:
            raise InputError("this detector was saved without its training inputs; fit it again for reasons")
        return self.state["known/features"].double()

    def predictions(self, reading: Reading) -> np.ndarray | None:
        """Its own for a `reading`, as a network has. Without them, the scorer predicts."""
        return None

    def nearest(self, features: Tensor, count: int = _NEAREST_NAMED) -> Tensor:
        """For each row of `features`, the `count` nearest of the `known_features`, the nearest first."""
        distances = torch.cdist(features, self.known_features())
        return distances.topk(min(count, distances.shape[1]), largest=False).indices

    def reasons(self, reading: Reading, flagged: np.ndarray, is_scorers: np.ndarray) -> list[Reason]:
        """For the `flagged` rows of a `reading`. `is_scorers` tells which of them the scorer flags without guards."""
        nearest = self.nearest(reading.features[flagged])
        places = self.state["known/places"][nearest].tolist()
        return [(f"most like the training inputs {', '.join(map(str, own))}", "") for own in places]

    def discreet_reasons(self, reading: Reading, flagged: np.ndarray, is_scorers: np.ndarray) -> list[Reason]:
        """As `reasons` for that `reading`, `flagged` and `is_scorers`, with nothing of the training inputs."""
        return [("unlike the training inputs", "")] * len(flagged)

    def with_held_out(self, features: Tensor) -> Self:
        """Drift compares with these `features`: what was fitted to the training inputs sees those differently."""
        kept = features[random_rows(len(features), REFERENCE_ROWS, 0)]
        return self.with_state(self.state | {"held_out": kept.float()})

    def with_dependence(self, held_out: Grouping, design_effect: float, thinning: float) -> Self:
        """Told for its test of drift how the `held_out` inputs belong together, and their scores' `design_effect`.

        Each of them stands for `thinning` inputs.
        """
        if "held_out" not in self.state:
            return self
        kept = random_rows(len(held_out.labels), REFERENCE_ROWS, 0).numpy()
        effects = held_out.among(kept).design_effect(self.state["held_out"].numpy())
        about = {"kind": held_out.kind, "of_scores": design_effect, "thinning": thinning}
        about["thinning_of_features"] = thinning * len(held_out.labels) / len(kept)
        return self.with_state(self.state | {"dependence": json_tensor(about), "effects": torch.from_numpy(effects)})

    def _dependence(self) -> dict[str, Any]:
        independent = {"kind": COPIES, "of_scores": 1.0, "thinning": 1.0, "thinning_of_features": 1.0}
        return from_json_tensor(self.state["dependence"]) if "dependence" in self.state else independent

    def compared_scores(self, new: np.ndarray, old: np.ndarray) -> Finding:
        """Whether a batch's scores, `new`, are higher than the `old` ones of the held-out inputs."""
        about = self._dependence()
        times = inflation(about["kind"], about["of_scores"], about["thinning"], len(new), len(old))
        return compared_tops(new, old).deflated(times)

    @property
    def compares_whole_inputs(self) -> bool:
        """Whether `drift` stands in for the test of the detector's scores."""
        return False

    def drift(self, parts: list[Any]) -> Drift:
        """The whole test, from what `compared` gave for a batch's `parts`."""
        raise NotImplementedError

    def compared(self, reading: Reading) -> Any:
        """What `changes` needs of a `reading`."""
        return reading.features[slice(None) if reading.faults is None else reading.faults == ""].float()

    def changes(self, parts: list[Any]) -> dict[str, Finding]:
        """How each column or feature of a batch differs, from what `compared` gave for its `parts`."""
        if "held_out" not in self.state or not sum(map(len, parts)):
            return {}
        batch, held_out = torch.cat(parts).double().numpy(), self.state["held_out"].double().numpy()
        about, effects = self._dependence(), self.state.get("effects", torch.ones(batch.shape[1])).tolist()
        findings = {}
        for index, (new, old, effect) in enumerate(zip(batch.T, held_out.T, effects, strict=True)):
            # Rounding to a share of the size keeps float32's noise in a constant feature from looking like a change.
            finding = compared_numbers(new, old, max(old.std(), abs(old.mean())) or 1.0)
            times = inflation(about["kind"], effect, about["thinning_of_features"], len(new), len(old))
            findings[f"feature {index}"] = finding.deflated(times)
        return findings
