"""Turn rows of numbers and categories into scaled features."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.errors import InputError, require_choice
from pipeline.text import as_label, find_names, listed, name_key

_MOST_CATEGORIES = 50
# Scaled values are cut here, where every score has long since passed its threshold and no kernel overflows.
_LARGEST = 1e6


def is_numeric(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def _floats(name: str, values: pd.Series) -> np.ndarray:
    try:
        numbers = values.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"column {name!r} must hold numbers, as in training: {error}") from error
    if np.isinf(numbers).any():
        raise InputError(f"column {name!r} is infinite at index {values.index[np.isinf(numbers).argmax()]}")
    return numbers


def _labels(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, [as_label(value) for value in distinct]


@dataclass(frozen=True)
class NumberColumn:
    """(value − centre) / scale, with the median for a missing cell. A `scale` of zero marks a constant.

    If training had missing cells (`has_gaps`), a second feature tells which they are.
    """

    name: str
    centre: float
    scale: float
    median: float
    has_gaps: bool

    @property
    def width(self) -> int:
        return 1 + self.has_gaps

    def encode(self, values: pd.Series, out: np.ndarray) -> np.ndarray:
        """Fills `out`, and returns which cells are of a kind that training never showed."""
        numbers = _floats(self.name, values)
        missing = np.isnan(numbers)
        numbers = np.where(missing, self.median, numbers)
        if self.has_gaps:
            out[:, 1] = missing
        unfamiliar = missing & (not self.has_gaps)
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

    @property
    def width(self) -> int:
        return min(len(self.categories), _MOST_CATEGORIES + 1)

    def encode(self, values: pd.Series, out: np.ndarray) -> np.ndarray:
        codes, labels = _labels(values)
        known = {name_key(label): place for place, label in enumerate(self.categories)}
        known |= {label: place for place, label in enumerate(self.categories)}
        places = np.array([known.get(label, known.get(name_key(label), -1)) for label in labels], dtype=int)[codes]
        out[places >= 0, places[places >= 0].clip(max=self.width - 1)] = 1
        return places < 0


def _fit_column(name: str, values: pd.Series) -> NumberColumn | CategoryColumn:
    if values.dtype.kind in "mMc":
        raise InputError(f"column {name!r} holds {values.dtype} values; drop it, or turn it into real numbers")
    if not is_numeric(values):
        codes, labels = _labels(values)
        counts = pd.Series(np.bincount(codes)).groupby(np.array(labels)).sum()
        return CategoryColumn(name, sorted(counts.index, key=lambda label: (-counts[label], name_key(label))))
    numbers = _floats(name, values)
    present = numbers[~np.isnan(numbers)] if not np.isnan(numbers).all() else np.zeros(1)
    with np.errstate(over="ignore", invalid="ignore"):
        centre, scale = float(present.mean()), float(present.std()) if np.ptp(present) else 0.0
    if not np.isfinite(scale):
        raise InputError(f"column {name!r} has values too large to scale, up to {np.abs(present).max():g}")
    return NumberColumn(name, centre, scale, float(np.median(present)), bool(np.isnan(numbers).any()))


@dataclass(frozen=True)
class Encoder:
    """The last feature is zero on all training rows. Unfamiliar cells raise it to `distance` · √(their number).

    Those are an unseen category, a changed constant, and a missing cell in a column that had none.
    """

    columns: list[NumberColumn | CategoryColumn]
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
        return cls(columns, distance, [f"{what}: {listed(names, 30)}." for what, names in groups.items() if names])

    @property
    def numeric(self) -> dict[str, bool]:
        return {column.name: isinstance(column, NumberColumn) for column in self.columns}

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns) + 1

    def _starts(self) -> list[int]:
        return np.cumsum([0, *(column.width for column in self.columns)])[:-1].tolist()

    @property
    def continuous(self) -> list[int]:
        """The features that hold a varying number."""
        pairs = zip(self._starts(), self.columns, strict=True)
        return [start for start, column in pairs if isinstance(column, NumberColumn) and column.scale]

    def encode(self, x: pd.DataFrame) -> Tensor:
        """Columns are matched by name, and others are passed over."""
        names = [column.name for column in self.columns]
        places = find_names(names, list(x))
        if absent := [name for name, place in zip(names, places, strict=True) if place is None]:
            raise InputError(f"the rows have no column {listed(absent)}")
        out = np.zeros((len(x), self.width))
        for column, place, start in zip(self.columns, places, self._starts(), strict=True):
            out[:, -1] += column.encode(x.iloc[:, place], out[:, start : start + column.width])
        out[:, -1] = self.distance * np.sqrt(out[:, -1])
        return torch.from_numpy(out)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Encoder":
        columns = [(CategoryColumn if "categories" in entry else NumberColumn)(**entry) for entry in state["columns"]]
        return cls(columns, state["distance"], state["notes"])
