"""The audit of a table."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.table_scorers import default_for
from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.representations.table.table import TableRows
from pipeline.stages.audit.checks import SUSPECTS_FILE, check_rate, suspect_rows, suspects_in_words
from pipeline.stages.audit.entries import Entry
from pipeline.stages.audit.shifts import DESCRIPTIONS, Shifts
from pipeline.stages.audit.splits import PARTS, Shifted
from pipeline.stages.audit.subject import Findings, Outcome, Subject
from pipeline.stages.audit.trial import REVERSE_ROWS, Bench
from pipeline.support.text import write_csv

_MOST_SHIFTED_ROWS = 400


def _notes(bench: Bench, table: Any) -> list[str]:
    task = "none, as there is no target" if bench.examples.task == "none" else bench.examples.task
    notes = [*table.encoder.notes, f"Task: {task}. Scaling ({table.scaling}) was learned from the training rows alone."]
    if len(bench.splits.rows["train"]) > REVERSE_ROWS:
        notes.append(
            f"The reverse test uses {REVERSE_ROWS} training rows, and a fit without a class up to {bench.fold_rows}."
        )
    return notes


class TableSubject(Subject):
    has_reverse_test = can_be_served = True

    @cached_property
    def _ordinary(self) -> OrdinaryRows:
        return OrdinaryRows(self.data.x, self.data.y, self.data.groups, self.data.time)

    @property
    def representation(self) -> TableRows:
        return TableRows(self.data.schema, self.data.scaling, bounds=self.data.bounds, bad_cells=self.data.bad_cells)

    @property
    def grouping(self) -> Grouping | None:
        return self._ordinary.grouping

    @property
    def default(self) -> str:
        return default_for(self.data.scaling)

    def shifted(self, rows: dict[str, np.ndarray], random: np.random.Generator) -> Shifted:
        shifts = Shifts(self.data.x.iloc[rows["train"]], random)
        made = {part: shifts.of(self.data.x.iloc[rows[part][:_MOST_SHIFTED_ROWS]]) for part in PARTS}
        return Shifted.of_parts(made, DESCRIPTIONS)

    def kept(self, detector: Detector, entry: Entry, seed: int) -> Detector:
        return replace(super().kept(detector, entry, seed), ordinary=self._ordinary)

    def findings(self, outcome: Outcome) -> Findings:
        check = check_rate(outcome.bench, self.data, outcome.entry, outcome.trial, outcome.detector)
        suspects = suspect_rows(outcome.bench, outcome.entries[self.default].scorer)
        return Findings(
            metrics=check.metrics,
            notes=[*_notes(outcome.bench, outcome.detector.representation), *check.notes],
            files={SUSPECTS_FILE: partial(write_csv, suspects)},
            summary=suspects_in_words(suspects),
            warnings=check.warnings,
        )
