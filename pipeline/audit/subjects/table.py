"""The audit of a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.audit.entries import Entry
from pipeline.audit.report.near_duplicates import near_duplicates
from pipeline.audit.report.table_checks import check_rate, suspect_rows, suspects_shown
from pipeline.audit.splits import PARTS, Shifted
from pipeline.audit.subjects.subject import Findings, Outcome, Subject
from pipeline.audit.subjects.table_shifts import DESCRIPTIONS, Shifts
from pipeline.audit.trial import REVERSE_ROWS, Bench
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.table_rows import with_dependence
from pipeline.detection.estimators.table_scorers import default_for
from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.representations.table.table import TableRows
from pipeline.inputs.tables.targets import task_of
from pipeline.inputs.user_data import UserData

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

    def __init__(self, given: UserData) -> None:
        super().__init__(given)
        self._ordinary = OrdinaryRows(given.x, given.y, given.groups, given.time)

    @property
    def representation(self) -> TableRows:
        return TableRows(self.data.schema, self.data.scaling, bounds=self.data.bounds, bad_cells=self.data.bad_cells)

    def grouping(self, seed: int) -> Grouping | None:
        """A column that is found to name the groups leaves the features."""
        data, unused = self.data, pd.DataFrame() if self.data.unused is None else self.data.unused
        task, table = task_of(data.y, data.task), self.representation
        table, self._ordinary, grouping = with_dependence(table, self._ordinary, unused, data.kept, task, seed)
        self.given = replace(data, x=self._ordinary.x, schema=table.schema)
        return grouping

    def grouping_shown_by(self, bench: Bench) -> None:
        """`grouping` has looked already."""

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
        check = check_rate(outcome.bench, outcome.entry, outcome.trial)
        notes = [*_notes(outcome.bench, outcome.detector.representation), *check.notes]
        found = Findings(metrics=check.metrics, notes=notes, warnings=check.warnings)
        found.add(suspects_shown(suspect_rows(outcome.bench, outcome.entries[self.default].scorer)))
        found.add(near_duplicates(outcome.bench.examples.grouping, [f"row {row}" for row in self.data.x.index]))
        return found
