"""Which columns lie behind a row's flag, in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.detection.representations.table.encoding import UNSEEN, CategoryColumn, Encoder, NumberColumn
from pipeline.detection.representations.table.guards import odd_cells
from pipeline.detection.representations.table.relations import Relations
from pipeline.support.text import listed

_MOST_NAMED = 3
_MOST_RELATIONS_NAMED = 2
_COMPARED_ROWS = 500
# A relation is broken where its error is beyond this quantile of the checking rows' errors.
_USUAL_ERRORS = 0.995


class _Expected(NamedTuple):
    """The cell that a row would have been expected to hold, by its `partners` or else by the most similar row."""

    cell: float
    partners: Sequence[str] = ()

    def worded(self, cell: str) -> str:
        if not self.partners:
            return f"{cell} in the most similar row"
        verb = "suggests" if len(self.partners) == 1 else "suggest"
        return f"{listed(self.partners)} {verb} {cell}"


# Columns by their place, the likeliest cause first.
_Named = dict[int, _Expected | None]


def _number(value: float) -> str:
    return f"{value:.7g}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


def _number_words(column: NumberColumn, value: float, expected: _Expected | None) -> str:
    if np.isnan(value):
        return f"{column.name} is missing" if column.has_gaps else f"{column.name} is missing (never in training)"
    # A column of large numbers that lie close together needs more digits.
    show = _number if column.high - column.low > 1e-2 * abs(column.median) else "{:.10g}".format
    low, high = column.usual if column.usual[0] < column.usual[1] else (column.low, column.high)
    usual = f"usually {show(low)} to {show(high)}" if column.scale and low < high else f"always {show(column.median)}"
    if expected and not np.isnan(expected.cell) and (low <= value <= high or expected.partners):
        usual += f", but {expected.worded(show(expected.cell))}"
    return f"{column.name} = {show(value)} ({usual})"


def _category_words(column: CategoryColumn, label: str, place: float, expected: _Expected | None) -> str:
    cell = f"{column.name} = {label[:80]!r}" if label else f"{column.name} is missing"
    if place == UNSEEN or expected is None:
        return f"{cell} (never seen in training)"
    expected_label = column.categories[int(expected.cell)]
    return f"{cell} ({expected.worded(repr(expected_label[:80]))})"


def _squared_differences(encoder: Encoder, row: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each column's part in the squared distance from the row to each reference row."""
    numbers = encoder.numbers
    # Two categories differ in two one-hot features.
    squares = 2.0 * (reference != row)
    scales = np.where(numbers.scale > 0, numbers.scale, np.inf)
    apart = ((encoder.filled(reference) - encoder.filled(row[None])) / scales).clip(-encoder.largest, encoder.largest)
    squares[:, numbers.place] = apart**2 + (np.isnan(reference) != np.isnan(row))[:, numbers.place]
    return squares


def _is_unusual(column: NumberColumn | CategoryColumn, cell: float) -> bool:
    return isinstance(column, NumberColumn) and not column.usual[0] <= cell <= column.usual[1]


def _misfits(encoder: Encoder, row: np.ndarray, reference: np.ndarray) -> _Named:
    """The columns without which the row would come closest to a reference row, each with that row's cell."""
    has_reference = len(reference) > 0
    if not has_reference:
        reference = row[None].copy()
        reference[0, encoder.numbers.place] = encoder.numbers.median
    squares = _squared_differences(encoder, row, reference)
    # A training row is no guide to itself.
    is_other = squares.any(1)
    if is_other.any():
        squares = squares[is_other]
        reference = reference[is_other]
    without_column = squares.sum(1, keepdims=True) - squares
    gains = squares.sum(1).min() - without_column.min(0)
    largest = np.argsort(-gains, kind="stable")[:_MOST_NAMED].tolist()
    places = [place for place in largest if gains[place] >= gains.max() / 2]
    # Where two columns disagree, the one with an unusual value is the likelier cause.
    unusual = [place for place in places if _is_unusual(encoder.columns[place], row[place])]
    if unusual:
        places = unusual
    if not has_reference:
        return dict.fromkeys(places)
    return {place: _Expected(reference[without_column[:, place].argmin(), place]) for place in places}


def _strongest(strengths: np.ndarray) -> _Named:
    """The columns whose strength is not zero."""
    return dict.fromkeys(np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)].tolist())


def _broken(encoder: Encoder, relations: Relations, cells: np.ndarray) -> list[_Named]:
    """For each row, the columns whose relations it breaks most, each with the cell that the others suggest."""
    suggestions = relations.suggestions(cells)
    relative_errors = np.zeros(cells.shape)
    for place, suggested in suggestions.items():
        usual_error = max(np.nanquantile(relations.by_column[place].errors, _USUAL_ERRORS), 0.02)
        relative_errors[:, place] = np.nan_to_num(suggested.errors / usual_error)

    broken = []
    for index, (row, errors) in enumerate(zip(cells, relative_errors, strict=True)):
        named: _Named = {}
        for place in _strongest(errors):
            if errors[place] <= max(1, errors.max() / 2) or len(named) == _MOST_RELATIONS_NAMED:
                break
            partners = relations.by_column[place].partners
            # A partner with an unusual value is the likelier cause. Nor can trees extrapolate.
            if not any(_is_unusual(encoder.columns[partner], row[partner]) for partner in partners):
                named[place] = _Expected(suggestions[place].cells[index], list(encoder.names[partners]))
        broken.append(named)
    return broken


class _Cell(NamedTuple):
    """A cell that lies behind a flag. For a category, `value` is the place of its `label`."""

    column: NumberColumn | CategoryColumn
    value: float
    label: str
    expected: _Expected | None

    def with_values(self) -> str:
        if isinstance(self.column, CategoryColumn):
            return _category_words(self.column, self.label, self.value, self.expected)
        return _number_words(self.column, self.value, self.expected)

    def without_values(self) -> str:
        """It tells nothing of the training rows, not even on which side the usual values lie."""
        name = self.column.name
        is_category = isinstance(self.column, CategoryColumn)
        if np.isnan(self.value) or (is_category and not self.label):
            return f"{name} is missing"
        if self.expected and self.expected.partners:
            return f"{name} does not fit {listed(self.expected.partners)}"
        return f"{name} is unusual"


class Causes(NamedTuple):
    """The causes of one row's flag, the likeliest first."""

    cells: list[_Cell]
    has_collapsed: bool

    @property
    def first_column(self) -> str:
        return self.cells[0].column.name if self.cells else ""

    def _joined(self, words: list[str]) -> str:
        if len(self.cells) > _MOST_NAMED:
            words.append(f"and {len(self.cells) - _MOST_NAMED} more")
        if self.has_collapsed:
            words.append("its numbers are much closer to zero than those of training rows")
        return "; ".join(words)

    def with_values(self) -> str:
        return self._joined([cell.with_values() for cell in self.cells[:_MOST_NAMED]])

    def without_values(self) -> str:
        return self._joined([cell.without_values() for cell in self.cells[:_MOST_NAMED]])


def causes_of(
    encoder: Encoder,
    reference: np.ndarray,
    relations: Relations | None,
    x: pd.DataFrame,
    by_scorer: np.ndarray,
    has_collapsed: np.ndarray,
) -> list[Causes]:
    """The causes for each of the flagged rows `x`. `by_scorer` marks those that the scorer alone would flag."""
    cells = encoder.cells(x)
    labels = {place: x[column.name].tolist() for place, column in encoder.categorical.items()}
    unfamiliar, outside = odd_cells(encoder, cells)
    alarm_strengths = outside + (unfamiliar == 1)
    # Where a guard alone has raised the flag, the scorer's view would name innocent columns.
    is_unexplained = ~alarm_strengths.any(1) & by_scorer & ~has_collapsed.astype(bool)
    unexplained = np.flatnonzero(is_unexplained).tolist()
    broken = {}
    if relations and unexplained:
        broken = dict(zip(unexplained, _broken(encoder, relations, cells[unexplained]), strict=True))

    causes = []
    for index, row in enumerate(cells):
        if not is_unexplained[index]:
            named = _strongest(alarm_strengths[index])
        elif broken.get(index):
            named = broken[index]
        else:
            named = _misfits(encoder, row, reference[:_COMPARED_ROWS])
        at_fault = []
        for place, expected in (named | _strongest(unfamiliar[index])).items():
            label = labels[place][index] if place in labels else ""
            at_fault.append(_Cell(encoder.columns[place], row[place], label, expected))
        causes.append(Causes(at_fault, bool(has_collapsed[index])))
    return causes
