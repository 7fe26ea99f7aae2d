"""The audit of a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.auditing.bench import REVERSE_ROWS, Bench
from pipeline.auditing.comparison import Outcome
from pipeline.auditing.report.findings import Findings
from pipeline.auditing.report.near_duplicates import near_duplicates
from pipeline.auditing.report.rate_check import check_rate
from pipeline.auditing.report.suspect_rows import suspect_rows
from pipeline.auditing.splits import PARTS, Shifted
from pipeline.auditing.subjects.subject import Subject
from pipeline.auditing.subjects.table_shifts import DESCRIPTIONS, Shifts
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.dependence.among_rows import with_dependence
from pipeline.detection.detector import Detector
from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.representations.table.table import TableRows
from pipeline.detection.scorers.presets import default_for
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
    has_reverse_test = True
    can_be_served = True

    def __init__(self, given: UserData) -> None:
        super().__init__(given)
        self._ordinary = OrdinaryRows(given.x, given.y, given.groups, given.time)

    @property
    def representation(self) -> TableRows:
        return TableRows(self.data.schema, self.data.scaling, bounds=self.data.bounds, bad_cells=self.data.bad_cells)

    def grouping(self, seed: int) -> Grouping | None:
        """A column that is found to name the groups leaves the features."""
        data = self.data
        unused = pd.DataFrame() if data.unused is None else data.unused
        task = task_of(data.y, data.task)
        table, rows, grouping = with_dependence(self.representation, self._ordinary, unused, data.kept, task, seed)
        self._ordinary = rows
        self.given = replace(data, x=rows.x, schema=table.schema)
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

    def kept(self, outcome: Outcome, seed: int) -> Detector:
        return replace(super().kept(outcome, seed), ordinary=self._ordinary)

    def findings(self, outcome: Outcome) -> Findings:
        bench = outcome.bench
        findings = check_rate(bench, outcome.entry, outcome.choice.trial)
        findings.notes = _notes(bench, outcome.detector.representation) + findings.notes
        default = outcome.entries[self.default].scorer
        findings.add(suspect_rows(bench.examples, default, bench.options.false_alarm_rate))
        findings.add(near_duplicates(bench.examples.grouping, [f"row {row}" for row in self.data.x.index]))
        return findings
