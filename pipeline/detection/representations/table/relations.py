"""What the other columns suggest for each column. One half of some training rows teaches, and the other checks."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import NearestNeighbors

_MOST_COLUMNS, _FEWEST_ROWS = 200, 20
_MOST_CATEGORIES, _MOST_PARTNERS = 20, 3
_TREES, _FEATURES_TRIED = 16, 24
# A column follows others if they take its mean error below this share of the error without them.
_MOST_ERROR = 0.7


class _Coding:
    """A column as ranks from 0 to 1, or as its commonest categories one-hot, by the teaching rows alone."""

    def __init__(self, cells: np.ndarray, is_category: bool) -> None:
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        self.is_category, self.varies = is_category, len(values) > 1
        if is_category:
            self.values = values[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
        else:
            self.values, self.ranks = values, (counts.cumsum() - counts / 2) / max(1, counts.sum())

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


@dataclass
class Relations:
    """Both halves hold cells, as `Encoder.cells` gives them. Any column beyond the first `features` is a target."""

    teaching: np.ndarray
    checking: np.ndarray
    is_category: list[bool]
    features: int

    @cached_property
    def _codings(self) -> list[_Coding]:
        return [_Coding(*own) for own in zip(self.teaching.T, self.is_category, strict=True)]

    def _coded(self, cells: np.ndarray) -> list[np.ndarray]:
        return [coding.coded(own) for coding, own in zip(self._codings, cells.T, strict=False)]

    def _learn(self, place: int, teaching: list[np.ndarray], checking: list[np.ndarray]) -> Relation | None:
        owners = np.concatenate([np.full(part.shape[1], at) for at, part in enumerate(teaching[: self.features])])
        inputs, is_known = np.flatnonzero(owners != place), ~np.isnan(self.teaching[:, place])
        is_checked = ~np.isnan(self.checking[:, place])
        if not self._codings[place].varies or not len(inputs) or min(is_known.sum(), is_checked.sum()) < _FEWEST_ROWS:
            return None
        trees = ExtraTreesRegressor(_TREES, min_samples_leaf=2, max_features=min(len(inputs), _FEATURES_TRIED))
        taught, truth = teaching[place][is_known], checking[place]
        x, x_checked = (np.hstack(own[: self.features])[:, inputs] for own in (teaching, checking))
        trees.set_params(random_state=0).fit(x[is_known], taught.squeeze())
        errors = np.abs(trees.predict(x_checked).reshape(truth.shape) - truth).sum(1)
        if place < self.features:
            alone = np.abs(taught.mean(0) - truth).sum(1)
            if errors[is_checked].mean() >= _MOST_ERROR * alone[is_checked].mean():
                return None
        weights = np.bincount(owners[inputs], trees.feature_importances_)
        partners = [int(at) for at in np.argsort(-weights)[:_MOST_PARTNERS] if weights[at] >= weights.max() / 4]
        return Relation(trees, inputs, partners, np.where(is_checked, errors, np.nan).round(9))

    @cached_property
    def found(self) -> dict[int, Relation]:
        """By column: those that follow others, and any target. In a very wide table, the target alone."""
        places = range(0 if self.features <= _MOST_COLUMNS else self.features, self.teaching.shape[1])
        if not places or len(self.teaching) < _FEWEST_ROWS:
            return {}
        coded = self._coded(self.teaching), self._coded(self.checking)
        return {place: relation for place in places if (relation := self._learn(place, *coded))}

    def judged(self, cells: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """For each of the `found` columns that `cells` has: each row's error, and the cell that is suggested."""
        if not (relations := {place: own for place, own in self.found.items() if place < cells.shape[1]}):
            return {}
        coded, judged = self._coded(cells), {}
        x = np.hstack(coded[: self.features])
        for place, relation in relations.items():
            guess = relation.trees.predict(x[:, relation.inputs]).reshape(coded[place].shape)
            errors = np.where(np.isnan(cells[:, place]), np.nan, np.abs(guess - coded[place]).sum(1))
            judged[place] = errors.round(9), self._codings[place].decoded(guess)
        return judged

    def distances(self, cells: np.ndarray) -> np.ndarray:
        """From each row to its five nearest teaching rows, in ranks and categories."""
        known, x = (np.hstack(self._coded(own[:, : self.features])) for own in (self.teaching, cells))
        squares = NearestNeighbors(n_neighbors=min(5, len(known)), algorithm="brute").fit(known).kneighbors(x)[0] ** 2
        return np.sqrt(squares.round(9)).mean(1)
