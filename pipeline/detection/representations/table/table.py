"""The representation of rows of numbers and categories."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.analysis.drift import Drift
from pipeline.core.storage import Tensors, from_json_tensor, json_tensor
from pipeline.core.tensors import random_rows
from pipeline.detection.calibration.grouping import COPIES, Grouping
from pipeline.detection.drift_tests import REFERENCE_ROWS, Baseline, DriftTest, FeatureDrift
from pipeline.detection.reading import Reading, TableReading
from pipeline.detection.reasons import Reason
from pipeline.detection.representations.representation import Representation, TrainingFacts
from pipeline.detection.representations.table.column_drift import table_drift
from pipeline.detection.representations.table.encoding import Encoder
from pipeline.detection.representations.table.guards import COLLAPSED, alarms, least_length
from pipeline.detection.representations.table.reasons import Causes, causes_of
from pipeline.detection.representations.table.reference import Reference
from pipeline.inputs.tables.copies import copy_groups
from pipeline.inputs.tables.declared_bounds import Bounds, faults_of
from pipeline.inputs.tables.schema import Schema
from pipeline.support.memory import require_memory
from pipeline.support.text import as_label, find_names

_ROWS_AT_ONCE = 8192
_CELLS_AT_ONCE = 2**21
# What a target without a name of its own is called.
_TARGET = "(target)"


def _target_cells(encoder: Encoder, y: pd.Series) -> np.ndarray:
    """NaN where a row has no target."""
    cells = encoder.cells(y.to_frame(encoder.names[0]))
    return np.where((y == "").to_numpy()[:, None], np.nan, cells)


@dataclass
class TableRows(Representation):
    """Its inputs are frames that were read by `schema`.

    `reference_cells` are those of some training rows. Shorter rows than `least_length` have collapsed.
    """

    stable_name = "table"

    schema: Schema
    scaling: str = "column"
    bounds: Bounds = field(default_factory=dict, kw_only=True)
    bad_cells: str = field(default="error", kw_only=True)

    def learn(self, inputs: pd.DataFrame, seed: int) -> Tensors:
        encoder = Encoder.fit(inputs, self.scaling)
        work = f"fitting {len(inputs):,} rows of {encoder.width:,} features"
        require_memory(40 * len(inputs) * encoder.width, work, "Use fewer rows or columns.")
        places = random_rows(len(inputs), REFERENCE_ROWS, seed)
        cells = encoder.cells(inputs.iloc[places.numpy()])
        about = encoder.state() | {"least_length": least_length(encoder, cells)}
        return {"about": json_tensor(about), "reference": torch.tensor(cells), "places": places}

    def prepare(self) -> None:
        about = from_json_tensor(self.state["about"])
        self.encoder = Encoder.from_state(about)
        self.least_length = about["least_length"]
        self.reference_cells = self.state["reference"].numpy()
        # The fit of a fold knows nothing of the rows' grouping or their target, and nor did the earlier formats.
        self._known = from_json_tensor(self.state["known"]) if "known" in self.state else {}
        self.target_encoder = Encoder.from_state(self._known["target"]) if "target" in self._known else None
        vars(self).pop("reference", None)

    def _state_of(self, grouping: Grouping, y: pd.Series | None, task: str) -> Tensors:
        """How the reference rows belong together, and their target."""
        places = self.state["places"].numpy()
        known: dict[str, object] = {"kind": grouping.kind, "thinning": len(grouping.labels) / len(places)}
        state = {"labels": torch.tensor(grouping.among(places).labels)}
        if y is not None:
            name = y.name if isinstance(y.name, str) and y.name not in self.encoder.names else _TARGET
            y = y.astype(float) if task == "regression" else y.map(as_label)
            encoder = Encoder.fit(y.to_frame(name), "column")
            known["target"] = encoder.state()
            state["target"] = torch.tensor(_target_cells(encoder, y.iloc[places]))
        return state | {"known": json_tensor(known)}

    def fit(self, inputs: pd.DataFrame, seed: int, facts: TrainingFacts) -> tuple[Self, Reading]:
        fitted = self.with_state(self.learn(inputs, seed))
        if facts.grouping is not None:
            fitted = fitted.with_state(fitted.state | fitted._state_of(facts.grouping, facts.y, facts.task))
        return fitted, Reading(fitted.encoder.features(fitted.encoder.cells(inputs)))

    @cached_property
    def reference(self) -> Reference:
        cells = self.reference_cells
        columns = self.encoder.columns
        if self.target_encoder:
            cells = np.c_[cells, self.state["target"].numpy()]
            columns = columns + self.target_encoder.columns
        labels = self.state["labels"].numpy() if self._known else np.arange(len(cells))
        grouping = Grouping(labels, self._known.get("kind", COPIES))
        return Reference(cells, columns, len(self.encoder.columns), grouping, self._known.get("thinning", 1.0))

    @property
    def target(self) -> str | None:
        return self.target_encoder.columns[0].name if self.target_encoder else None

    def schema_for_drift(self, names: Sequence[str]) -> Schema:
        """For a batch with these columns. It reads the target too, if that is among them."""
        if self.target_encoder is None:
            return self.schema
        target = self.target_encoder.columns[0].name
        if find_names([target], names) == [None]:
            return self.schema
        units = {} if self.target_encoder.categorical else {target: self.schema.target_unit}
        return replace(self.schema, names=[*self.schema.names, target], units=self.schema.units | units, given=[])

    def read(self, inputs: pd.DataFrame) -> TableReading:
        cells = self.encoder.cells(inputs)
        return TableReading(
            self.encoder.features(cells),
            rows=inputs,
            alarms=alarms(self.encoder, self.least_length, cells),
            faults=faults_of(inputs, self.bounds),
        )

    def readings(self, inputs: pd.DataFrame) -> Iterator[TableReading]:
        size = min(_ROWS_AT_ONCE, max(256, _CELLS_AT_ONCE // self.encoder.width))
        return (self.read(inputs.iloc[start : start + size]) for start in range(0, len(inputs), size))

    def copy_groups(self, inputs: pd.DataFrame) -> np.ndarray:
        return copy_groups(inputs)

    def known_features(self) -> Tensor:
        return self.encoder.features(self.reference_cells)

    def explainer(self) -> "ColumnReasons":
        return ColumnReasons(self)

    def drift_test(self) -> DriftTest:
        """The first format kept no training rows, so only its scores can be tested."""
        return ColumnDrift(self) if len(self.reference_cells) else FeatureDrift()


@dataclass(frozen=True)
class ColumnReasons:
    """Names the columns behind a flag."""

    table: TableRows

    def _causes(self, reading: TableReading, flagged: np.ndarray, by_scorer: np.ndarray) -> list[Causes]:
        table = self.table
        strengths = reading.alarms.strengths
        has_collapsed = strengths[flagged, COLLAPSED] > 0 if strengths.shape[1] else np.zeros(len(flagged))
        relations = table.reference.relations if len(table.reference_cells) else None
        rows = reading.rows.iloc[flagged]
        return causes_of(table.encoder, table.reference_cells, relations, rows, by_scorer, has_collapsed)

    def reasons(self, reading: TableReading, flagged: np.ndarray, by_scorer: np.ndarray) -> list[Reason]:
        return [Reason(row.with_values(), row.first_column) for row in self._causes(reading, flagged, by_scorer)]

    def discreet_reasons(self, reading: TableReading, flagged: np.ndarray, by_scorer: np.ndarray) -> list[Reason]:
        return [Reason(row.without_values(), row.first_column) for row in self._causes(reading, flagged, by_scorer)]


@dataclass(frozen=True)
class ColumnDrift:
    """Compares a batch's cells with the training rows'.

    It leaves the scores alone: those from cross-validation come from other fits, which a large batch would show.
    """

    table: TableRows

    def learn(self, held_out: Tensor) -> Tensors:
        """Cells are not fitted, so the training rows serve as well."""
        return {}

    def run(self, batch: Iterable[TableReading], baseline: Baseline) -> Drift:
        table = self.table
        rows = pd.concat([reading.rows for reading in batch])
        cells = np.array(table.encoder.cells(rows))
        if table.target_encoder and table.target in rows:
            cells = np.c_[cells, _target_cells(table.target_encoder, rows[table.target])]
        return table_drift(table.reference, cells, rows)
