"""Turn rows of numbers and categories into a matrix of cells, and that into scaled features."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.inputs.tables.schema import is_numeric
from pipeline.inputs.tables.spread import Spread, spread_of
from pipeline.support.errors import require_choice
from pipeline.support.text import FLAGS, listed, name_key, value_key

_MOST_CATEGORIES = 50
_LARGEST_FEATURE = 1e6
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
    def of(cls, name: str, spread: Spread, has_gaps: bool) -> "NumberColumn":
        width = spread.high - spread.low
        slack_of_constant = max(1e-6 * abs(spread.centre), 16 * width) or 1e-12
        least = 0.0
        if spread.sd and spread.nearest_zero:
            # As far below the smallest size as a quarter of the range of the sizes' logarithms, and at least half.
            size_ratio = abs(spread.nearest_zero / max(spread.high, -spread.low))
            least = spread.nearest_zero * min(0.5, size_ratio**0.25)
        return cls(
            name=name,
            centre=spread.centre,
            scale=spread.sd,
            median=spread.median,
            has_gaps=has_gaps,
            low=spread.low,
            high=spread.high,
            slack=width / 4 if spread.sd else slack_of_constant,
            usual=spread.usual,
            least=least,
        )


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
        singletons = sum(count == 1 for count in counts.values())
        categories = sorted(counts, key=lambda label: (-counts[label], name_key(label)))
        present = [counts[label] for label in categories if label]
        second = present[1] / sum(present) if len(present) == 2 and scaling == "column" else 0.0
        return cls(name, categories, singletons / (len(values) + 1), second)

    @property
    def width(self) -> int:
        count = min(len(self.categories), _MOST_CATEGORIES + 1)
        # Two categories share one feature.
        return count - 1 if self.second else count

    @cached_property
    def codes(self) -> np.ndarray:
        """The features of each category that has its own, and last those of an unseen one."""
        if not self.second:
            return np.eye(self.width + 1, self.width)
        rarer = [label for label in self.categories if label][1]
        sd = np.sqrt(self.second * (1 - self.second))
        codes = [[((label == rarer) - self.second) / sd, label == ""] for label in self.categories]
        return np.array([*codes, [0, 0]], float)[:, : self.width]

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, int]]:
        """By spelling, and by value. Where two have one value, the commoner has it."""
        by_spelling = {label: place for place, label in enumerate(self.categories)}
        by_value: dict[str, int] = {}
        for decimal_mark in ",.":
            by_value |= {value_key(label, decimal_mark): place for label, place in reversed(by_spelling.items())}
        by_bit = {str(FLAGS.get(key, key)): place for key, place in by_value.items() if key}
        if by_bit.keys() <= {"0", "1"}:
            # In a column of flags, every word for true or false is understood.
            by_word = {word: by_bit[str(bit)] for word, bit in FLAGS.items() if str(bit) in by_bit}
            by_value = by_word | by_bit | by_value
        return by_spelling, by_value

    def _place(self, label: str) -> int:
        by_spelling, by_value = self._places
        if label in by_spelling:
            return by_spelling[label]
        for decimal_mark in ".,":
            key = value_key(label, decimal_mark)
            if key in by_value:
                return by_value[key]
        return UNSEEN

    def places(self, values: pd.Series) -> np.ndarray:
        codes, labels = pd.factorize(values)
        return np.array(list(map(self._place, labels)), dtype=int)[codes]


class _TableSpread(NamedTuple):
    """Over all columns of numbers: the root mean square of their sds, and their widest range. Neither is zero."""

    sd: float
    widest_range: float

    @classmethod
    def of(cls, spreads: list[Spread]) -> "_TableSpread":
        if not spreads:
            return cls(1.0, 1.0)
        sd = float(np.sqrt(np.mean([spread.sd**2 for spread in spreads])))
        widest_range = max(spread.high - spread.low for spread in spreads)
        return cls(sd or 1.0, widest_range or 1.0)


def _number_column(name: str, spread: Spread, has_gaps: bool, scaling: str, table: _TableSpread) -> NumberColumn:
    column = NumberColumn.of(name, spread, has_gaps)
    if not column.scale:
        # A constant has no scale of its own, and so borrows the widest range that the table has.
        column = replace(column, far=max(table.widest_range, abs(column.centre)))
    if scaling == "column":
        return column
    column = replace(column, slack=max(column.slack, table.sd), least=0.0)
    if scaling == "shared":
        return replace(column, scale=table.sd)
    return replace(column, scale=1.0, centre=0.0)


def _notes(columns: list[NumberColumn | CategoryColumn], spreads: dict[str, Spread]) -> list[str]:
    numbers = [column for column in columns if isinstance(column, NumberColumn)]
    names_by_note = {
        "Encoded as categories": [column.name for column in columns if isinstance(column, CategoryColumn)],
        "Missing cells take the median, and are marked": [column.name for column in numbers if column.has_gaps],
        "Constant in training, so another value is unfamiliar": [column.name for column in numbers if not column.scale],
        "Have extreme cells, which set neither their scale nor their range": [
            name for name, spread in spreads.items() if spread.extremes
        ],
    }
    return [f"{note}: {listed(names, 30)}." for note, names in names_by_note.items() if names]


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
        table = _TableSpread.of(list(spreads.values()))
        columns: list[NumberColumn | CategoryColumn] = []
        for name in x:
            if name in numeric:
                has_gaps = bool(np.isnan(numeric[name]).any())
                columns.append(_number_column(name, spreads[name], has_gaps, scaling, table))
            else:
                columns.append(CategoryColumn.of(name, x[name], scaling))
        largest = _LARGEST_FEATURE
        if scaling == "none":
            sizes = [max(-spread.low, spread.high) for spread in spreads.values()]
            largest *= max([1.0, *sizes])
        return cls(columns, scaling, largest, _notes(columns, spreads))

    @cached_property
    def numbers(self) -> np.recarray:
        """The columns of numbers as arrays, with each one's `place` among the columns and its `feature`."""
        floats = ["centre", "scale", "median", "low", "high", "slack", "least", "far"]
        dtypes = [("place", int), ("feature", int), ("has_gaps", bool), *((name, float) for name in floats)]
        records = []
        for place, column in enumerate(self.columns):
            if isinstance(column, NumberColumn):
                values = [getattr(column, name) for name in floats]
                records.append((place, self.starts[place], column.has_gaps, *values))
        return np.array(records, np.dtype(dtypes, align=True)).view(np.recarray)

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
        numbers = self.numbers
        features = np.zeros((len(cells), self.width))
        with np.errstate(over="ignore"):
            scaled = (self.filled(cells) - numbers.centre) / np.where(numbers.scale > 0, numbers.scale, np.inf)
        features[:, numbers.feature] = scaled.clip(-self.largest, self.largest)
        for place, column in self.categorical.items():
            start = self.starts[place]
            # The rarest categories share the last code but one. UNSEEN, as an index, picks the last.
            categories = cells[:, place].astype(int).clip(max=len(column.codes) - 2)
            features[:, start : start + column.width] = column.codes[categories]
        with_gaps = numbers.place[numbers.has_gaps]
        if len(with_gaps):
            features[:, -len(with_gaps) :] = np.isnan(cells[:, with_gaps])
        return torch.from_numpy(features)

    def state(self) -> dict[str, Any]:
        columns = [asdict(column) for column in self.columns]
        return {"columns": columns, "scaling": self.scaling, "largest": self.largest, "notes": self.notes}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Encoder":
        columns = [
            CategoryColumn(**column) if "categories" in column else NumberColumn(**column)
            for column in state["columns"]
        ]
        return cls(columns, state["scaling"], state["largest"], state["notes"])
