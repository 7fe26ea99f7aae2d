"""What a reader sees for the names in a run's metrics."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.analysis.quantities import named
from pipeline.core.types import Quantity
from pipeline.datasets.image_task import NOISE_LABELS
from pipeline.datasets.sources import label_of

HELD_OUT = "held_out"
# The sets that are parts of a data set, and so have no entry among the image sets.
_PARTS_OF_DATA_SETS = {HELD_OUT: "held-out", "split_mnist": "other digits"} | NOISE_LABELS

# For some columns of the metrics, the words for some of their values.
Words = Mapping[str, Mapping[str, str]]


def set_label(name: str) -> str:
    """Of the held-out points, or of one of a data set's OOD sets."""
    return _PARTS_OF_DATA_SETS.get(name) or label_of(name)


@dataclass(frozen=True)
class Labels:
    """A run's `words`, and by their names the `quantities` that it has measured."""

    words: Words = field(default_factory=dict)
    quantities: Mapping[str, Quantity] = field(default_factory=dict)

    def updated(self, words: Words, quantities: Iterable[Quantity] = ()) -> "Labels":
        """A copy in which these take precedence."""
        columns = dict.fromkeys([*self.words, *words])
        merged = {column: {**self.words.get(column, {}), **words.get(column, {})} for column in columns}
        return Labels(merged, {**self.quantities, **{quantity.name: quantity for quantity in quantities}})

    def quantity(self, name: str) -> Quantity:
        """A claim whose experiment has not run may name one that nothing has measured."""
        return self.quantities.get(name) or named(name)

    def of(self, column: str, value: str) -> str:
        if value in self.words.get(column, {}):
            return self.words[column][value]
        if column == "metric":
            return self.quantity(value).heading
        return set_label(value) if column == "ood_set" else value

    def in_row(self, column: str, row: Any) -> str:
        """A model may have other words under one method, as where that takes it at infinite width."""
        under_method = self.words.get(f"{column} under {row.get('inference')}", {})
        return under_method.get(row[column]) or self.of(column, row[column])
