"""Turn rows of numbers and categories into scaled features."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.errors import InputError, require_choice
from pipeline.text import FLAGS, listed, name_key, value_key

_MOST_CATEGORIES = 50
# Scaled values are cut here, where every score has long since passed its threshold and no kernel overflows.
_LARGEST = 1e6


def is_numeric(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


@dataclass(frozen=True)
class NumberColumn:
    """(value − centre) / scale, with the median for a missing cell. A `scale` of zero marks a constant.

    `has_gaps` tells that training had missing cells.
    """

    name: str
    centre: float
    scale: float
    median: float
    has_gaps: bool
    width = 1

    def encode(self, values: pd.Series, out: np.ndarray) -> np.ndarray:
        """Fills `out`, and returns which cells are of a kind that training never showed."""
        missing = np.isnan(numbers := values.to_numpy(float))
        numbers, unfamiliar = np.where(missing, self.median, numbers), missing & (not self.has_gaps)
        if self.scale == 0:
            return unfamiliar | ~np.isclose(numbers, self.centre, rtol=1e-6, atol=0)
        with np.errstate(over="ignore"):
            out[:, 0] = ((numbers - self.centre) / self.scale).clip(-_LARGEST, _LARGEST)
        return unfamiliar


@dataclass(frozen=True)
class CategoryColumn:
    """One-hot. `categories` are in order of frequency, and the rarest beyond the fiftieth share a feature."""

    name: str
    categories: list[str]
    has_gaps = False

    @property
    def width(self) -> int:
        return min(len(self.categories), _MOST_CATEGORIES + 1)

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, int]]:
        """By spelling, and by value. Where two have one value, the commoner has it."""
        spelled = {label: place for place, label in enumerate(self.categories)}
        valued = {value_key(label, mark): place for mark in ",." for label, place in reversed(spelled.items())}
        flags = {str(FLAGS.get(key, key)): place for key, place in valued.items() if key}
        if flags.keys() <= {"0", "1"}:
            valued = {word: flags[str(bit)] for word, bit in FLAGS.items() if str(bit) in flags} | flags | valued
        return spelled, valued

    def _place(self, label: str) -> int:
        spelled, valued = self._places
        return spelled.get(label, valued.get(value_key(label), valued.get(value_key(label, ","), -1)))

    def encode(self, values: pd.Series, out: np.ndarray) -> np.ndarray:
        codes, labels = pd.factorize(values)
        places = np.array(list(map(self._place, labels)), dtype=int)[codes]
        out[places >= 0, places[places >= 0].clip(max=self.width - 1)] = 1
        return places < 0


def _fit_column(name: str, values: pd.Series) -> NumberColumn | CategoryColumn:
    if not is_numeric(values):
        counts = values.value_counts().to_dict()
        return CategoryColumn(name, sorted(counts, key=lambda label: (-counts[label], name_key(label))))
    numbers = values.to_numpy(float)
    present = numbers[~np.isnan(numbers)] if not np.isnan(numbers).all() else np.zeros(1)
    with np.errstate(over="ignore", invalid="ignore"):
        centre, scale = float(present.mean()), float(present.std()) if np.ptp(present) else 0.0
    if not np.isfinite(scale):
        raise InputError(f"column {name!r} has values too large to scale, up to {np.abs(present).max():g}")
    return NumberColumn(name, centre, scale, float(np.median(present)), bool(np.isnan(numbers).any()))


@dataclass(frozen=True)
class Encoder:
    """The columns' features in their order, and then a marker of missing cells for each number that had any.

    An unseen category, a changed constant and a missing cell in a column that had none are unfamiliar.
    `distance` is far for these features.
    """

    columns: list[NumberColumn | CategoryColumn]
    scaling: str
    distance: float
    notes: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, x: pd.DataFrame, scaling: str) -> "Encoder":
        """`column` scales each number to unit variance, `shared` scales all by one factor, and `none` leaves them."""
        require_choice("scaling", scaling, ["column", "shared", "none"])
        columns = [_fit_column(name, x[name]) for name in x]
        numbers = [column for column in columns if isinstance(column, NumberColumn)]
        shared = float(np.sqrt(np.mean([column.scale**2 for column in numbers] or [0]))) or 1.0
        if scaling != "column":
            change: dict[str, Any] = {"scale": shared} if scaling == "shared" else {"scale": 1.0, "centre": 0.0}
            columns = [replace(c, **change) if isinstance(c, NumberColumn) else c for c in columns]
        groups = {
            "Encoded as categories": [c.name for c in columns if isinstance(c, CategoryColumn)],
            "Missing cells take the median, and are marked": [c.name for c in numbers if c.has_gaps],
            "Constant in training, so another value is unfamiliar": [
                c.name for c in numbers if c.scale == 0 and scaling == "column"
            ],
        }
        # Two training rows lie about √(2 · columns) apart. This is some four times as far.
        distance = 6 * len(columns) ** 0.5 * (shared if scaling == "none" else 1)
        notes = [f"{what}: {listed(names, 30)}." for what, names in groups.items() if names]
        return cls(columns, scaling, distance, notes)

    @property
    def width(self) -> int:
        return sum(column.width + column.has_gaps for column in self.columns)

    @property
    def starts(self) -> list[int]:
        return np.cumsum([0, *(column.width for column in self.columns)])[:-1].tolist()

    @property
    def continuous(self) -> list[int]:
        """The features that hold a varying number."""
        pairs = zip(self.starts, self.columns, strict=True)
        return [start for start, column in pairs if isinstance(column, NumberColumn) and column.scale]

    def encode(self, x: pd.DataFrame) -> tuple[Tensor, Tensor]:
        """The features, and each row's number of unfamiliar cells."""
        out, unfamiliar = np.zeros((len(x), self.width)), np.zeros(len(x))
        for column, start in zip(self.columns, self.starts, strict=True):
            unfamiliar += column.encode(x[column.name], out[:, start : start + column.width])
        if gapped := [column.name for column in self.columns if column.has_gaps]:
            out[:, -len(gapped) :] = x[gapped].isna()
        return torch.from_numpy(out), torch.from_numpy(unfamiliar)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Encoder":
        columns = [(CategoryColumn if "categories" in entry else NumberColumn)(**entry) for entry in state["columns"]]
        return cls(columns, state["scaling"], state["distance"], state["notes"])
