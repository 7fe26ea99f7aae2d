"""How the training rows were read, and so how new ones are."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

# The column of a frame that says why a row could not be read in full. No file can have this name.
FAULT = "\0fault"


@dataclass(frozen=True)
class Schema:
    """`units` has the columns of numbers, and `vectors` their lengths. Other `names` hold categories."""

    names: list[str]
    units: dict[str, str] = field(default_factory=dict)
    vectors: dict[str, int] = field(default_factory=dict)
    # Categories that are spelled like a missing cell, such as NA.
    not_missing: list[str] = field(default_factory=list)
    # The decimal mark and the delimiter of the training file.
    mark: str | None = None
    delimiter: str = ""
    # Whether `names` are in another order than the file had.
    was_sorted: bool = False
    # All columns of the training frame, if some were left out. An array's columns are taken in this order.
    given: list[str] = field(default_factory=list)
    target_unit: str = ""
    # The names as the file had them, if they were sorted.
    file_order: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return self.given or self.names

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.names)

    def without(self, name: str) -> "Schema":
        """With this column as no feature. An array still has it in its place."""
        names = [other for other in self.names if other != name]
        units = {other: unit for other, unit in self.units.items() if other != name}
        return replace(self, names=names, units=units, given=self.columns)

    def features(self, name: str) -> list[str]:
        """A column of vectors gives one for each entry."""
        return [f"{name}[{index}]" for index in range(self.vectors[name])] if name in self.vectors else [name]


def are_positions(names: list[str]) -> bool:
    """Whether columns came without names."""
    return names == list(map(str, range(len(names))))


def is_numeric(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
