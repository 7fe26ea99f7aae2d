"""An audit's inputs, read once for all the methods that it compares."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.auditing.splits import PARTS, Fold, Splits
from pipeline.core.tensors import taken
from pipeline.detection.fitting import Examples, Training
from pipeline.detection.reading import Reading

FOLD_ROWS = 500


@dataclass(frozen=True)
class Readings:
    """One training set, and all that is scored against it: `inside` by part, and `outside` by OOD set and part."""

    training: Training
    inside: dict[str, Reading]
    outside: dict[str, dict[str, Reading]]

    @classmethod
    def _of(
        cls, examples: Examples, train: np.ndarray, inside: dict[str, np.ndarray], outside: dict[str, dict[str, Any]]
    ) -> "Readings":
        training = examples.training(train)
        read = training.representation.read
        return cls(
            training,
            {part: read(taken(examples.x, rows)) for part, rows in inside.items()},
            {name: {part: read(parts[part]) for part in PARTS} for name, parts in outside.items()},
        )

    @classmethod
    def of_all(cls, examples: Examples, splits: Splits) -> "Readings":
        inside = {part: splits.rows[part] for part in (*PARTS, "calibration")}
        return cls._of(examples, splits.rows["train"], inside, splits.ood)

    @classmethod
    def of_fold(cls, examples: Examples, name: str, fold: Fold, most: int) -> "Readings":
        inside = {part: rows[:most] for part, rows in fold.inside.items()}
        outside = {part: taken(examples.x, rows[:most]) for part, rows in fold.outside.items()}
        return cls._of(examples, fold.train[:most], inside, {name: outside})
