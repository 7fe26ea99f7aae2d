"""What the other columns suggest for each column. One half of some training rows teaches, and the other checks."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import NearestNeighbors

_MOST_COLUMNS = 200
_FEWEST_ROWS = 20
_MOST_CATEGORIES = 20
_MOST_PARTNERS = 3
_TREES = 16
_FEATURES_TRIED = 24
# A column follows others if they take its mean error below this share of the error without them.
_MOST_ERROR = 0.7


class _Coding:
    """A column as ranks from 0 to 1, or as its commonest categories one-hot, by the teaching rows alone."""

    def __init__(self, cells: np.ndarray, is_category: bool) -> None:
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        self.is_category = is_category
        self.varies = len(values) > 1
        if is_category:
            self.values = values[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
        else:
            self.values = values
            self.ranks = (counts.cumsum() - counts / 2) / max(1, counts.sum())

    def coded(self, cells: np.ndarray) -> np.ndarray:
        if self.is_category:
            return (cells[:, None] == self.values).astype(float)
        ranks = np.interp(cells, self.values, self.ranks) if len(self.values) else np.zeros(len(cells))
        return np.where(np.isnan(cells), -0.5, ranks)[:, None]

    def decoded(self, coded: np.ndarray) -> np.ndarray:
        if self.is_category:
            return self.values[coded.argmax(1)]
        return self.values[np.searchsorted((self.ranks[1:] + self.ranks[:-1]) / 2, coded[:, 0])]


class Relation(NamedTuple):
    """`partners` are the columns that the trees lean on most. `errors` are those of the checking rows."""

    trees: ExtraTreesRegressor
    inputs: np.ndarray
    partners: list[int]
    errors: np.ndarray


class Suggestions(NamedTuple):
    """For one column: each row's error, which is NaN for a gap, and the cell that its other columns suggest."""

    errors: np.ndarray
    cells: np.ndarray


@dataclass
class Relations:
    """Both halves hold cells, as `Encoder.cells` gives them. Any column beyond the first `features` is a target."""

    teaching: np.ndarray
    checking: np.ndarray
    is_category: list[bool]
    features: int

    @cached_property
    def _codings(self) -> list[_Coding]:
        columns = zip(self.teaching.T, self.is_category, strict=True)
        return [_Coding(cells, is_category) for cells, is_category in columns]

    def _coded(self, cells: np.ndarray) -> list[np.ndarray]:
        """A matrix for each column. `cells` may lack the target."""
        return [coding.coded(column) for coding, column in zip(self._codings, cells.T, strict=False)]

    def _learn(self, place: int, teaching: list[np.ndarray], checking: list[np.ndarray]) -> Relation | None:
        """How the column at `place` follows the others, from both halves' coded columns. None if it does not."""
        widths = [coded.shape[1] for coded in teaching[: self.features]]
        source_columns = np.repeat(np.arange(self.features), widths)
        inputs = np.flatnonzero(source_columns != place)
        is_taught = ~np.isnan(self.teaching[:, place])
        is_checked = ~np.isnan(self.checking[:, place])
        if not self._codings[place].varies or not len(inputs) or min(is_taught.sum(), is_checked.sum()) < _FEWEST_ROWS:
            return None

        x_taught = np.hstack(teaching[: self.features])[:, inputs][is_taught]
        y_taught = teaching[place][is_taught]
        x_checked = np.hstack(checking[: self.features])[:, inputs]
        y_checked = checking[place]
        tried = min(len(inputs), _FEATURES_TRIED)
        trees = ExtraTreesRegressor(_TREES, min_samples_leaf=2, max_features=tried, random_state=0)
        trees.fit(x_taught, y_taught.squeeze())
        errors = np.abs(trees.predict(x_checked).reshape(y_checked.shape) - y_checked).sum(1)
        if place < self.features:
            errors_of_mean = np.abs(y_taught.mean(0) - y_checked).sum(1)
            if errors[is_checked].mean() >= _MOST_ERROR * errors_of_mean[is_checked].mean():
                return None

        importances = np.bincount(source_columns[inputs], trees.feature_importances_)
        most_important = np.argsort(-importances)[:_MOST_PARTNERS].tolist()
        partners = [column for column in most_important if importances[column] >= importances.max() / 4]
        return Relation(trees, inputs, partners, np.where(is_checked, errors, np.nan).round(9))

    @cached_property
    def by_column(self) -> dict[int, Relation]:
        """For the columns that follow others, and any target. In a very wide table, for the target alone."""
        first = 0 if self.features <= _MOST_COLUMNS else self.features
        places = range(first, self.teaching.shape[1])
        if not places or len(self.teaching) < _FEWEST_ROWS:
            return {}
        teaching, checking = self._coded(self.teaching), self._coded(self.checking)
        relations = {place: self._learn(place, teaching, checking) for place in places}
        return {place: relation for place, relation in relations.items() if relation}

    def suggestions(self, cells: np.ndarray) -> dict[int, Suggestions]:
        """For each column of `cells` that has a relation."""
        relations = {place: relation for place, relation in self.by_column.items() if place < cells.shape[1]}
        if not relations:
            return {}
        coded = self._coded(cells)
        x = np.hstack(coded[: self.features])
        suggestions = {}
        for place, relation in relations.items():
            guess = relation.trees.predict(x[:, relation.inputs]).reshape(coded[place].shape)
            errors = np.where(np.isnan(cells[:, place]), np.nan, np.abs(guess - coded[place]).sum(1))
            suggestions[place] = Suggestions(errors.round(9), self._codings[place].decoded(guess))
        return suggestions

    def distances(self, cells: np.ndarray) -> np.ndarray:
        """From each row to its five nearest teaching rows, in ranks and categories."""
        teaching = np.hstack(self._coded(self.teaching[:, : self.features]))
        x = np.hstack(self._coded(cells[:, : self.features]))
        search = NearestNeighbors(n_neighbors=min(5, len(teaching)), algorithm="brute").fit(teaching)
        distances, _ = search.kneighbors(x)
        return np.sqrt((distances**2).round(9)).mean(1)
