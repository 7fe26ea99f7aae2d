"""Turn rows of numbers and categories into a matrix of cells, and that into scaled features."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.inputs.tables.schema import is_numeric
from pipeline.inputs.tables.spread import Spread, spread_of
from pipeline.support.errors import require_choice
from pipeline.support.text import FLAGS, listed, name_key, value_key

_MOST_CATEGORIES = 50
UNSEEN = -1


@dataclass(frozen=True)
class NumberColumn:
    """(value − centre) / scale, with the median for a missing cell. A `scale` of zero marks a constant.

    Training lay between `low` and `high`, and more than `slack` beyond is out of range.
    `has_gaps` tells that training had missing cells. In a column of one sign, so is the other sign, and a value
    nearer to zero than `least`, which has that sign. A constant is out of range from `far` away.
    """

    name: str
    centre: float
    scale: float
    median: float
    has_gaps: bool
    low: float
    high: float
    slack: float
    usual: tuple[float, float]
    least: float = 0.0
    far: float = 0.0
    width = 1

    @classmethod
    def of(cls, name: str, found: Spread, has_gaps: bool) -> "NumberColumn":
        width = found.high - found.low
        slack = width / 4 if found.sd else max(1e-6 * abs(found.centre), 16 * width) or 1e-12
        least = 0.0
        if found.sd and found.nearest_zero:
            # As far below the smallest size as a quarter of the range of the sizes' logarithms, and at least half.
            least = found.nearest_zero * min(0.5, abs(found.nearest_zero / max(found.high, -found.low)) ** 0.25)
        about = found.centre, found.sd, found.median, has_gaps, found.low, found.high, slack, found.usual
        return cls(name, *about, least)


@dataclass(frozen=True)
class CategoryColumn:
    """One-hot. `categories` are in order of frequency, and the rarest beyond the fiftieth share a feature.

    `novelty` is the share of training rows whose category occurred once: Good and Turing's chance of an unseen one.
    A column of two categories is standardised as its zeros and ones would be. `second` is then the rarer one's share.
    """

    name: str
    categories: list[str]
    novelty: float = 0.0
    second: float = 0.0
    has_gaps = False

    @classmethod
    def of(cls, name: str, values: pd.Series, scaling: str) -> "CategoryColumn":
        counts = values.value_counts().to_dict()
        once = sum(count == 1 for count in counts.values())
        categories = sorted(counts, key=lambda label: (-counts[label], name_key(label)))
        present = [counts[label] for label in categories if label]
        second = present[1] / sum(present) if len(present) == 2 and scaling == "column" else 0.0
        return cls(name, categories, once / (len(values) + 1), second)

    @property
    def width(self) -> int:
        return min(len(self.categories), _MOST_CATEGORIES + 1) - bool(self.second)

    @cached_property
    def codes(self) -> np.ndarray:
        """The features of each category that has its own, and last those of an unseen one."""
        if not self.second:
            return np.eye(self.width + 1, self.width)
        rarer, sd = [label for label in self.categories if label][1], np.sqrt(self.second * (1 - self.second))
        codes = [[((label == rarer) - self.second) / sd, label == ""] for label in self.categories]
        return np.array([*codes, [0, 0]], float)[:, : self.width]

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
        return spelled.get(label, valued.get(value_key(label), valued.get(value_key(label, ","), UNSEEN)))

    def places(self, values: pd.Series) -> np.ndarray:
        codes, labels = pd.factorize(values)
        return np.array(list(map(self._place, labels)), dtype=int)[codes]


@dataclass(frozen=True)
class Encoder:
    """The columns' features in their order, and then a marker of missing cells for each number that had any.

    Features are cut at ±`largest`, where every score has long since passed its threshold and no kernel overflows.
    """

    columns: list[NumberColumn | CategoryColumn]
    scaling: str
    largest: float
    notes: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, x: pd.DataFrame, scaling: str) -> "Encoder":
        """`column` scales each number to unit variance, `shared` scales all by one factor, and `none` leaves them."""
        require_choice("scaling", scaling, ["column", "shared", "none"])
        numeric = {str(name): values.to_numpy(float) for name, values in x.items() if is_numeric(values)}
        spreads = {name: spread_of(name, values) for name, values in numeric.items()}
        numbers = {name: NumberColumn.of(name, spreads[name], bool(np.isnan(numeric[name]).any())) for name in numeric}
        shared, largest = float(np.sqrt(np.mean([found.sd**2 for found in spreads.values()] or [0]))) or 1.0, 1e6
        # A constant has no scale of its own, and so borrows the widest that the table has.
        widest = max([found.high - found.low for found in spreads.values()] or [0]) or 1.0
        numbers |= {name: replace(c, far=max(widest, abs(c.centre))) for name, c in numbers.items() if not c.scale}
        if scaling != "column":
            change: dict[str, Any] = {"scale": shared} if scaling == "shared" else {"scale": 1.0, "centre": 0.0}
            numbers = {name: replace(c, slack=max(c.slack, shared), least=0.0, **change) for name, c in numbers.items()}
        if scaling == "none":
            largest *= max([1.0, *(max(-found.low, found.high) for found in spreads.values())])
        groups = {
            "Encoded as categories": [name for name in x if name not in numbers],
            "Missing cells take the median, and are marked": [name for name, c in numbers.items() if c.has_gaps],
            "Constant in training, so another value is unfamiliar": [
                name for name, c in numbers.items() if not c.scale
            ],
            "Have extreme cells, which set neither their scale nor their range": [
                name for name, found in spreads.items() if found.extremes
            ],
        }
        notes = [f"{what}: {listed(names, 30)}." for what, names in groups.items() if names]
        columns = [numbers.get(name) or CategoryColumn.of(name, x[name], scaling) for name in x]
        return cls(columns, scaling, largest, notes)

    @cached_property
    def numbers(self) -> np.recarray:
        """The columns of numbers as arrays, with each one's `place` among the columns and its `feature`."""
        names = ["centre", "scale", "median", "has_gaps", "low", "high", "slack", "least", "far"]
        records = [
            (place, self.starts[place], *(getattr(column, name) for name in names))
            for place, column in enumerate(self.columns)
            if isinstance(column, NumberColumn)
        ]
        kinds = [("place", int), ("feature", int), *((name, bool if name == "has_gaps" else float) for name in names)]
        return np.array(records, np.dtype(kinds, align=True)).view(np.recarray)

    @cached_property
    def categorical(self) -> dict[int, CategoryColumn]:
        return {place: column for place, column in enumerate(self.columns) if isinstance(column, CategoryColumn)}

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index([column.name for column in self.columns])

    @cached_property
    def width(self) -> int:
        return sum(column.width + column.has_gaps for column in self.columns)

    @cached_property
    def starts(self) -> list[int]:
        return np.cumsum([0, *(column.width for column in self.columns)])[:-1].tolist()

    @property
    def continuous(self) -> list[int]:
        """The features that hold a varying number."""
        return self.numbers.feature[self.numbers.scale > 0].tolist()

    def cells(self, x: pd.DataFrame) -> np.ndarray:
        """A column for each of ours: its numbers with NaN for a gap, or its categories' places."""
        if not self.categorical:
            return (x if x.columns.equals(self.names) else x[self.names]).to_numpy(float)
        cells = np.empty((len(x), len(self.columns)))
        cells[:, self.numbers.place] = x[self.names[self.numbers.place]].to_numpy(float)
        for place, column in self.categorical.items():
            cells[:, place] = column.places(x[column.name])
        return cells

    def filled(self, cells: np.ndarray) -> np.ndarray:
        """The numbers alone, with medians in their gaps."""
        values = cells[:, self.numbers.place]
        return np.where(np.isnan(values), self.numbers.median, values)

    def features(self, cells: np.ndarray) -> Tensor:
        out, numbers = np.zeros((len(cells), self.width)), self.numbers
        with np.errstate(over="ignore"):
            scaled = (self.filled(cells) - numbers.centre) / np.where(numbers.scale > 0, numbers.scale, np.inf)
        out[:, numbers.feature] = scaled.clip(-self.largest, self.largest)
        for place, column in self.categorical.items():
            start, places = self.starts[place], cells[:, place].astype(int).clip(max=len(column.codes) - 2)
            out[:, start : start + column.width] = column.codes[places]
        if len(gapped := numbers.place[numbers.has_gaps]):
            out[:, -len(gapped) :] = np.isnan(cells[:, gapped])
        return torch.from_numpy(out)

    def state(self) -> dict[str, Any]:
        columns = [{entry.name: getattr(own, entry.name) for entry in fields(own)} for own in self.columns]
        return {"columns": columns, "scaling": self.scaling, "largest": self.largest, "notes": self.notes}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Encoder":
        columns = [(CategoryColumn if "categories" in entry else NumberColumn)(**entry) for entry in state["columns"]]
        return cls(columns, state["scaling"], state["largest"], state["notes"])
