"""The representation of rows of numbers and categories."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.analysis.drift import Finding
from pipeline.core.storage import Tensors, from_json_tensor, json_tensor
from pipeline.core.tensors import random_rows
from pipeline.datasets.copies import copy_groups, first_rows
from pipeline.datasets.rows.opening import open_rows
from pipeline.datasets.rows.source import ReadOptions
from pipeline.datasets.schema import Schema, are_positions
from pipeline.detection.reading import Reading
from pipeline.detection.representations.representation import REFERENCE_ROWS, Chunks, Reason, Representation
from pipeline.detection.representations.table.column_drift import column_changes
from pipeline.detection.representations.table.encoding import Encoder
from pipeline.detection.representations.table.guards import COLLAPSED, alarms, least_length
from pipeline.detection.representations.table.reasons import column_reasons
from pipeline.support.memory import require_memory

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 8192, 2**21


@dataclass
class TableRows(Representation):
    """Its inputs are frames that a source has read by `schema`.

    `reference` holds the cells of some training rows. Shorter rows than `least_length` have collapsed.
    """

    stable_name = "table"

    schema: Schema
    scaling: str = "column"

    def learn(self, inputs: pd.DataFrame, seed: int) -> Tensors:
        encoder, firsts = Encoder.fit(inputs, self.scaling), first_rows(copy_groups(inputs))
        work = f"fitting {len(inputs):,} rows of {encoder.width:,} features"
        require_memory(40 * len(inputs) * encoder.width, work, "Use fewer rows or columns.")
        reference = encoder.cells(inputs.iloc[firsts[random_rows(len(firsts), REFERENCE_ROWS, seed).numpy()]])
        about = encoder.state() | {"least_length": least_length(encoder, reference)}
        return {"about": json_tensor(about), "reference": torch.tensor(reference)}

    def prepare(self) -> None:
        about, self.reference = from_json_tensor(self.state["about"]), self.state["reference"].numpy()
        self.encoder, self.least_length = Encoder.from_state(about), about["least_length"]

    def fit(self, inputs: pd.DataFrame, seed: int, places: np.ndarray) -> tuple[Self, Reading]:
        fitted = self.with_state(self.learn(inputs, seed))
        return fitted, Reading(fitted.encoder.features(fitted.encoder.cells(inputs)))

    def read(self, inputs: pd.DataFrame) -> Reading:
        cells = self.encoder.cells(inputs)
        return Reading(self.encoder.features(cells), alarms=alarms(self.encoder, self.least_length, cells), rows=inputs)

    def readings(self, inputs: pd.DataFrame) -> Iterator[Reading]:
        size = min(_ROWS_AT_ONCE, max(256, _CELLS_AT_ONCE // self.encoder.width))
        return (self.read(inputs.iloc[start : start + size]) for start in range(0, len(inputs), size))

    def chunks_of(self, path: Path, options: ReadOptions, keep: Sequence[str], note: Callable[[str], None]) -> Chunks:
        with open_rows(path, options, self.schema.names, not are_positions(self.schema.names)) as source:
            yield from source.frames(self.schema, keep)
        if source.remarks:
            note(source.note)

    def copy_groups(self, inputs: pd.DataFrame) -> np.ndarray:
        return copy_groups(inputs)

    def known_features(self) -> Tensor:
        return self.encoder.features(self.reference)

    def reasons(self, reading: Reading, flagged: np.ndarray, is_scorers: np.ndarray) -> list[Reason]:
        has_collapsed = reading.alarms.strengths[flagged, COLLAPSED] > 0 if reading.alarms else np.zeros(len(flagged))
        return column_reasons(self.encoder, self.reference, reading.rows.iloc[flagged], is_scorers, has_collapsed)

    def with_held_out(self, features: Tensor) -> Self:
        """Cells are not fitted, so the training rows serve as well."""
        return self

    def compared(self, reading: Reading) -> pd.DataFrame:
        return reading.rows

    def changes(self, parts: list[pd.DataFrame]) -> dict[str, Finding]:
        return column_changes(self.encoder, self.reference, pd.concat(parts)) if len(self.reference) else {}
