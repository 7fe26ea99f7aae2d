"""Some training rows, with what reasons and tests of drift need to know of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.detection.calibration.grouping import TIME, Grouping, inflation
from pipeline.detection.representations.table.encoding import CategoryColumn, NumberColumn
from pipeline.detection.representations.table.relations import Relations


@dataclass(frozen=True)
class Reference:
    """`cells` has a column for each of the `columns`, of which any beyond the first `features` is the target.

    Each row stands for `thinning` training rows.
    """

    cells: np.ndarray
    columns: list[NumberColumn | CategoryColumn]
    features: int
    grouping: Grouping
    thinning: float

    @cached_property
    def halves(self) -> tuple[np.ndarray, np.ndarray]:
        """The teaching rows and the checking rows. They share no group, and in time the latter are later."""
        turns = self.grouping.labels
        if self.grouping.kind != TIME:
            turns = np.random.default_rng(0).permutation(turns.max() + 1)[turns]
        is_teaching = turns < max(1, np.sort(turns)[len(turns) // 2])
        return np.flatnonzero(is_teaching), np.flatnonzero(~is_teaching)

    @cached_property
    def relations(self) -> Relations:
        is_category = [isinstance(column, CategoryColumn) for column in self.columns]
        teaching, checking = self.halves
        return Relations(self.cells[teaching], self.cells[checking], is_category, self.features)

    @cached_property
    def design_effects(self) -> np.ndarray:
        """Of each column: the larger of that of its cells, and that of being missing or in the commonest category."""
        is_category = np.array([isinstance(column, CategoryColumn) for column in self.columns])
        marks = np.where(is_category, self.cells == 0, np.isnan(self.cells))
        return np.maximum(self.grouping.design_effect(self.cells), self.grouping.design_effect(marks.astype(float)))

    def inflation(self, design_effect: float, rows: int, old_rows: int) -> float:
        return inflation(self.grouping.kind, design_effect, self.thinning, rows, old_rows)
