"""The representation of rows of numbers and categories."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.analysis.drift import Drift, Finding
from pipeline.core.storage import Tensors, from_json_tensor, json_tensor
from pipeline.core.tensors import random_rows
from pipeline.detection.calibration.grouping import COPIES, Grouping
from pipeline.detection.reading import Reading
from pipeline.detection.representations.representation import REFERENCE_ROWS, Chunks, Reason, Representation
from pipeline.detection.representations.table.column_drift import table_drift
from pipeline.detection.representations.table.encoding import Encoder
from pipeline.detection.representations.table.guards import COLLAPSED, alarms, least_length
from pipeline.detection.representations.table.reasons import Causes, causes_of
from pipeline.detection.representations.table.reference import Reference
from pipeline.inputs.tables.copies import copy_groups
from pipeline.inputs.tables.declared_bounds import Bounds, faults_of
from pipeline.inputs.tables.readers.opening import open_rows
from pipeline.inputs.tables.readers.source import ReadOptions
from pipeline.inputs.tables.schema import Schema, are_positions
from pipeline.support.errors import require_choice
from pipeline.support.memory import require_memory
from pipeline.support.text import as_label, find_names

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 8192, 2**21
# What a target without a name of its own is called.
_TARGET = "(target)"


def _target_cells(encoder: Encoder, y: pd.Series) -> np.ndarray:
    """NaN where a row has no target."""
    cells = encoder.cells(y.to_frame(encoder.names[0]))
    return np.where((y == "").to_numpy()[:, None], np.nan, cells)


@dataclass
class TableRows(Representation):
    """Its inputs are frames that a source has read by `schema`.

    `reference` holds the cells of some training rows. Shorter rows than `least_length` have collapsed.
    """

    stable_name, has_columns = "table", True

    schema: Schema
    scaling: str = "column"
    bounds: Bounds = field(default_factory=dict, kw_only=True)
    bad_cells: str = field(default="error", kw_only=True)

    def learn(self, inputs: pd.DataFrame, seed: int) -> Tensors:
        encoder, places = Encoder.fit(inputs, self.scaling), random_rows(len(inputs), REFERENCE_ROWS, seed)
        work = f"fitting {len(inputs):,} rows of {encoder.width:,} features"
        require_memory(40 * len(inputs) * encoder.width, work, "Use fewer rows or columns.")
        reference = encoder.cells(inputs.iloc[places.numpy()])
        about = encoder.state() | {"least_length": least_length(encoder, reference)}
        return {"about": json_tensor(about), "reference": torch.tensor(reference), "places": places}

    def prepare(self) -> None:
        about, self.reference = from_json_tensor(self.state["about"]), self.state["reference"].numpy()
        self.encoder, self.least_length = Encoder.from_state(about), about["least_length"]
        # Earlier formats knew nothing of the rows' grouping or their target.
        self._known = from_json_tensor(self.state["known"]) if "known" in self.state else {}
        self._target = Encoder.from_state(self._known["target"]) if "target" in self._known else None
        vars(self).pop("_reference", None)

    def fit(self, inputs: pd.DataFrame, seed: int, places: np.ndarray) -> tuple[Self, Reading]:
        fitted = self.with_state(self.learn(inputs, seed))
        return fitted, Reading(fitted.encoder.features(fitted.encoder.cells(inputs)))

    def knowing(self, grouping: Grouping, y: pd.Series | None, task: str) -> Self:
        places = self.state["places"].numpy()
        known: dict[str, object] = {"kind": grouping.kind, "thinning": len(grouping.labels) / len(places)}
        state = {"labels": torch.tensor(grouping.among(places).labels)}
        if y is not None:
            name = y.name if isinstance(y.name, str) and y.name not in self.encoder.names else _TARGET
            y = y.astype(float) if task == "regression" else y.map(as_label)
            encoder = Encoder.fit(y.to_frame(name), "column")
            known["target"], state["target"] = encoder.state(), torch.tensor(_target_cells(encoder, y.iloc[places]))
        return self.with_state(self.state | state | {"known": json_tensor(known)})

    @cached_property
    def _reference(self) -> Reference:
        cells, columns = self.reference, self.encoder.columns
        if self._target:
            cells, columns = np.c_[cells, self.state["target"].numpy()], columns + self._target.columns
        labels = self.state["labels"].numpy() if self._known else np.arange(len(cells))
        grouping = Grouping(labels, self._known.get("kind", COPIES))
        return Reference(cells, columns, len(self.encoder.columns), grouping, self._known.get("thinning", 1.0))

    @property
    def target(self) -> str | None:
        return self._target.columns[0].name if self._target else None

    def schema_for_drift(self, names: Sequence[str]) -> Schema:
        """For a batch with these columns. It reads the target too, if that is among them."""
        if not self._target or None in find_names([name := self._target.columns[0].name], names):
            return self.schema
        units = {} if self._target.categorical else {name: self.schema.target_unit}
        return replace(self.schema, names=[*self.schema.names, name], units=self.schema.units | units, given=[])

    def flagging_bad_cells(self, bad_cells: str) -> Self:
        require_choice("bad_cells", bad_cells, ["error", "flag"])
        if bad_cells == self.bad_cells:
            return self
        changed = copy.copy(self)
        changed.bad_cells = bad_cells
        return changed

    def read(self, inputs: pd.DataFrame) -> Reading:
        cells, faults = self.encoder.cells(inputs), faults_of(inputs, self.bounds)
        found = alarms(self.encoder, self.least_length, cells)
        return Reading(self.encoder.features(cells), alarms=found, faults=faults, rows=inputs)

    def readings(self, inputs: pd.DataFrame) -> Iterator[Reading]:
        size = min(_ROWS_AT_ONCE, max(256, _CELLS_AT_ONCE // self.encoder.width))
        return (self.read(inputs.iloc[start : start + size]) for start in range(0, len(inputs), size))

    def _chunks(
        self, path: Path, options: ReadOptions, keep: Sequence[str], note: Callable[[str], None], *, for_drift: bool
    ) -> Chunks:
        with open_rows(path, options, self.schema.names, not are_positions(self.schema.columns)) as source:
            source.flags_bad_cells = self.bad_cells == "flag"
            yield from source.frames(self.schema_for_drift(source.names) if for_drift else self.schema, keep)
        if source.remarks:
            note(source.note)

    def chunks_of(self, path: Path, options: ReadOptions, keep: Sequence[str], note: Callable[[str], None]) -> Chunks:
        return self._chunks(path, options, keep, note, for_drift=False)

    def batch_of(self, path: Path, options: ReadOptions, note: Callable[[str], None]) -> list[pd.DataFrame]:
        return [rows for rows, _ in self._chunks(path, options, (), note, for_drift=True)]

    def copy_groups(self, inputs: pd.DataFrame) -> np.ndarray:
        return copy_groups(inputs)

    def known_features(self) -> Tensor:
        return self.encoder.features(self.reference)

    def _causes(self, reading: Reading, flagged: np.ndarray, is_scorers: np.ndarray) -> list[Causes]:
        has_collapsed = reading.alarms.strengths[flagged, COLLAPSED] > 0 if reading.alarms else np.zeros(len(flagged))
        relations, rows = self._reference.relations if len(self.reference) else None, reading.rows.iloc[flagged]
        return causes_of(self.encoder, self.reference, relations, rows, is_scorers, has_collapsed)

    def reasons(self, reading: Reading, flagged: np.ndarray, is_scorers: np.ndarray) -> list[Reason]:
        return [(causes.with_values(), causes.first_column) for causes in self._causes(reading, flagged, is_scorers)]

    def discreet_reasons(self, reading: Reading, flagged: np.ndarray, is_scorers: np.ndarray) -> list[Reason]:
        return [(causes.without_values(), causes.first_column) for causes in self._causes(reading, flagged, is_scorers)]

    def with_held_out(self, features: Tensor) -> Self:
        """Cells are not fitted, so the training rows serve as well."""
        return self

    @property
    def compares_whole_inputs(self) -> bool:
        """Scores from cross-validation come from other fits, and a large batch would show that as drift."""
        return len(self.reference) > 0

    def compared(self, reading: Reading) -> pd.DataFrame:
        return reading.rows

    def changes(self, parts: list[pd.DataFrame]) -> dict[str, Finding]:
        """Asked only of a detector that holds no training rows."""
        return {}

    def drift(self, parts: list[pd.DataFrame]) -> Drift:
        cells = np.array(self.encoder.cells(x := pd.concat(parts)))
        if self._target and self.target in x:
            cells = np.c_[cells, _target_cells(self._target, x[self.target])]
        return table_drift(self._reference, cells, x)
