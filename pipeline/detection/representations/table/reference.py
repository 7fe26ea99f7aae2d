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
        labels = self.grouping.labels
        turns = labels if self.grouping.kind == TIME else np.random.default_rng(0).permutation(labels.max() + 1)[labels]
        is_teaching = turns < max(1, np.sort(turns)[len(turns) // 2])
        return np.flatnonzero(is_teaching), np.flatnonzero(~is_teaching)

    @cached_property
    def relations(self) -> Relations:
        is_category = [isinstance(column, CategoryColumn) for column in self.columns]
        return Relations(self.cells[self.halves[0]], self.cells[self.halves[1]], is_category, self.features)

    @cached_property
    def design_effects(self) -> np.ndarray:
        """Of each column: the larger of that of its cells, and that of being missing or in the commonest category."""
        is_category = np.array([isinstance(column, CategoryColumn) for column in self.columns])
        marks = np.where(is_category, self.cells == 0, np.isnan(self.cells))
        return np.maximum(self.grouping.design_effect(self.cells), self.grouping.design_effect(marks.astype(float)))

    def inflation(self, design_effect: float, rows: int, old_rows: int) -> float:
        return inflation(self.grouping.kind, design_effect, self.thinning, rows, old_rows)
