"""Which columns lie behind a row's flag, in words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.detection.representations.table.encoding import UNSEEN, CategoryColumn, Encoder, NumberColumn
from pipeline.detection.representations.table.guards import odd_cells
from pipeline.detection.representations.table.relations import Relations
from pipeline.support.text import listed

_MOST_NAMED = 3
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
        return f"{listed(self.partners)} suggest{'s' * (len(self.partners) == 1)} {cell}"


# Columns by their place, the likeliest cause first.
_Named = dict[int, _Expected | None]


def _number(value: float) -> str:
    return f"{value:.7g}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


def _number_words(column: NumberColumn, value: float, expected: _Expected | None) -> str:
    if np.isnan(value):
        return f"{column.name} is missing" + ("" if column.has_gaps else " (never in training)")
    # A column of large numbers that lie close together needs more digits.
    show = _number if column.high - column.low > 1e-2 * abs(column.median) else "{:.10g}".format
    low, high = column.usual if column.usual[0] < column.usual[1] else (column.low, column.high)
    usual = f"usually {show(low)} to {show(high)}" if column.scale and low < high else f"always {show(column.median)}"
    if expected and not np.isnan(expected.cell) and (low <= value <= high or expected.partners):
        usual += f", but {expected.worded(show(expected.cell))}"
    return f"{column.name} = {show(value)} ({usual})"


def _category_words(column: CategoryColumn, label: str, place: float, expected: _Expected | None) -> str:
    seen = f"{column.name} = {label[:80]!r}" if label else f"{column.name} is missing"
    if place == UNSEEN or expected is None:
        return f"{seen} (never seen in training)"
    return f"{seen} ({expected.worded(repr(column.categories[int(expected.cell)][:80]))})"


def _gaps(encoder: Encoder, row: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each column's part in the squared distance from the row to each reference row."""
    numbers, gaps = encoder.numbers, 2.0 * (reference != row)
    scales = np.where(numbers.scale > 0, numbers.scale, np.inf)
    apart = ((encoder.filled(reference) - encoder.filled(row[None])) / scales).clip(-encoder.largest, encoder.largest)
    gaps[:, numbers.place] = apart**2 + (np.isnan(reference) != np.isnan(row))[:, numbers.place]
    return gaps


def _is_unusual(column: NumberColumn | CategoryColumn, cell: float) -> bool:
    return isinstance(column, NumberColumn) and not column.usual[0] <= cell <= column.usual[1]


def _misfits(encoder: Encoder, row: np.ndarray, reference: np.ndarray) -> Iterator[tuple[int, _Expected | None]]:
    """The columns without which the row would come closest to a reference row, each with that row's cell."""
    is_known = len(reference) > 0
    if not is_known:
        reference = row[None].copy()
        reference[0, encoder.numbers.place] = encoder.numbers.median
    gaps = _gaps(encoder, row, reference)
    # A training row is no guide to itself.
    if (is_other := gaps.any(1)).any():
        gaps, reference = gaps[is_other], reference[is_other]
    others = gaps.sum(1, keepdims=True) - gaps
    gains = gaps.sum(1).min() - others.min(0)
    places = [int(at) for at in np.argsort(-gains, kind="stable")[:_MOST_NAMED] if gains[at] >= gains.max() / 2]
    # Where two columns disagree, the one with an unusual value is the likelier cause.
    for place in [at for at in places if _is_unusual(encoder.columns[at], row[at])] or places:
        yield place, _Expected(reference[others[:, place].argmin(), place]) if is_known else None


def _strongest(strengths: np.ndarray) -> _Named:
    return dict.fromkeys(np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)].tolist())


def _broken(encoder: Encoder, relations: Relations, cells: np.ndarray) -> list[_Named]:
    """For each row, the columns whose relations it breaks most, each with the cell that the others suggest."""
    judged, times = relations.judged(cells), np.zeros(cells.shape)
    for place, (errors, _) in judged.items():
        usual = max(np.nanquantile(relations.found[place].errors, _USUAL_ERRORS), 0.02)
        times[:, place] = np.nan_to_num(errors / usual)
    found: list[_Named] = []
    for index, (row, own) in enumerate(zip(cells, times, strict=True)):
        places = [at for at in _strongest(own) if own[at] > max(1, own.max() / 2)]
        # Where two columns disagree, the one with an unusual value is the likelier cause. Nor can trees extrapolate.
        partners = {at: relations.found[at].partners for at in places}
        places = [at for at in places if not any(_is_unusual(encoder.columns[by], row[by]) for by in partners[at])]
        found.append({at: _Expected(judged[at][1][index], list(encoder.names[partners[at]])) for at in places[:2]})
    return found


class _Cell(NamedTuple):
    """One that lies behind a flag. For a category, `value` is the place of its `label`."""

    column: NumberColumn | CategoryColumn
    value: float
    label: str
    expected: _Expected | None

    def with_values(self) -> str:
        if isinstance(self.column, CategoryColumn):
            return _category_words(self.column, self.label, self.value, self.expected)
        return _number_words(self.column, self.value, self.expected)

    def without_values(self) -> str:
        """Not even on which side the usual values lie."""
        name, is_category = self.column.name, isinstance(self.column, CategoryColumn)
        if np.isnan(self.value) or (is_category and not self.label):
            return f"{name} is missing"
        if self.expected and self.expected.partners:
            return f"{name} does not fit {listed(self.expected.partners)}"
        return f"{name} is unusual"


class Causes(NamedTuple):
    """Of one row's flag, the likeliest first."""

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
    is_scorers: np.ndarray,
    has_collapsed: np.ndarray,
) -> list[Causes]:
    """For each of these flagged rows."""
    cells, found = encoder.cells(x), []
    labels = {place: x[column.name].tolist() for place, column in encoder.categorical.items()}
    odd = odd_cells(encoder, cells)
    # Where a guard alone has raised the flag, the scorer's view would name innocent columns.
    unnamed = np.flatnonzero(~(odd[1] + (odd[0] == 1)).any(1) & is_scorers & ~has_collapsed.astype(bool))
    broken = dict.fromkeys(unnamed.tolist(), _Named())
    if relations and len(unnamed):
        broken = dict(zip(broken, _broken(encoder, relations, cells[unnamed]), strict=True))
    for index, (row, unfamiliar, outside) in enumerate(zip(cells, *odd, strict=True)):
        named = _strongest(outside + (unfamiliar == 1))
        if index in broken:
            named = broken[index] or dict(_misfits(encoder, row, reference[:_COMPARED_ROWS]))
        named = named | _strongest(unfamiliar)
        at_fault = [
            _Cell(encoder.columns[place], row[place], labels[place][index] if place in labels else "", expected)
            for place, expected in named.items()
        ]
        found.append(Causes(at_fault, bool(has_collapsed[index])))
    return found
