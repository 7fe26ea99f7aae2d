"""Which columns lie behind a row's flag, in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.detection.representations.table.encoding import UNSEEN, CategoryColumn, Encoder, NumberColumn
from pipeline.detection.representations.table.guards import odd_cells

_MOST_NAMED = 3
_COMPARED_ROWS = 500


def _number(value: float) -> str:
    return f"{value:.7g}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


def _number_words(column: NumberColumn, value: float, similar: float | None) -> str:
    if np.isnan(value):
        return f"{column.name} is missing" + ("" if column.has_gaps else " (never in training)")
    # A column of large numbers that lie close together needs more digits.
    show = _number if column.high - column.low > 1e-2 * abs(column.median) else "{:.10g}".format
    low, high = column.usual if column.usual[0] < column.usual[1] else (column.low, column.high)
    usual = f"usually {show(low)} to {show(high)}" if column.scale and low < high else f"always {show(column.median)}"
    if similar is not None and low <= value <= high and not np.isnan(similar):
        usual += f", but {show(similar)} in the most similar row"
    return f"{column.name} = {show(value)} ({usual})"


def _category_words(column: CategoryColumn, label: str, place: float, similar: float | None) -> str:
    seen = f"{column.name} = {label[:80]!r}" if label else f"{column.name} is missing"
    if place == UNSEEN or similar is None:
        return f"{seen} (never seen in training)"
    return f"{seen} ({column.categories[int(similar)][:80]!r} in the most similar row)"


def _gaps(encoder: Encoder, row: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each column's part in the squared distance from the row to each reference row."""
    numbers, gaps = encoder.numbers, 2.0 * (reference != row)
    scales = np.where(numbers.scale > 0, numbers.scale, np.inf)
    apart = ((encoder.filled(reference) - encoder.filled(row[None])) / scales).clip(-encoder.largest, encoder.largest)
    gaps[:, numbers.place] = apart**2 + (np.isnan(reference) != np.isnan(row))[:, numbers.place]
    return gaps


def _is_unusual(column: NumberColumn | CategoryColumn, cell: float) -> bool:
    return isinstance(column, NumberColumn) and not column.usual[0] <= cell <= column.usual[1]


def _misfits(encoder: Encoder, row: np.ndarray, reference: np.ndarray) -> Iterator[tuple[int, float | None]]:
    """The columns without which the row would come closest to a reference row, each with that row's cell."""
    is_known = len(reference) > 0
    if not is_known:
        reference = row[None].copy()
        reference[0, encoder.numbers.place] = encoder.numbers.median
    gaps = _gaps(encoder, row, reference)
    others = gaps.sum(1, keepdims=True) - gaps
    gains = gaps.sum(1).min() - others.min(0)
    places = [int(at) for at in np.argsort(-gains, kind="stable")[:_MOST_NAMED] if gains[at] >= gains.max() / 2]
    # Where two columns disagree, the one with an unusual value is the likelier cause.
    for place in [at for at in places if _is_unusual(encoder.columns[at], row[at])] or places:
        yield place, reference[others[:, place].argmin(), place] if is_known else None


def _strongest(strengths: np.ndarray) -> dict[int, float | None]:
    return dict.fromkeys(np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)].tolist())


def column_reasons(
    encoder: Encoder, reference: np.ndarray, x: pd.DataFrame, is_scorers: np.ndarray, has_collapsed: np.ndarray
) -> list[tuple[str, str]]:
    """For each of these flagged rows, the words and the column that they name first."""
    cells, found = encoder.cells(x), []
    labels = {place: x[column.name].tolist() for place, column in encoder.categorical.items()}
    for index, (row, unfamiliar, outside) in enumerate(zip(cells, *odd_cells(encoder, cells), strict=True)):
        named = _strongest(outside + (unfamiliar == 1))
        # Where a guard alone has raised the flag, the scorer's view would name innocent columns.
        if not named and is_scorers[index] and not has_collapsed[index]:
            named = dict(_misfits(encoder, row, reference[:_COMPARED_ROWS]))
        named |= _strongest(unfamiliar)
        words = [
            _category_words(column, labels[place][index], row[place], similar)
            if isinstance(column := encoder.columns[place], CategoryColumn)
            else _number_words(column, row[place], similar)
            for place, similar in list(named.items())[:_MOST_NAMED]
        ]
        if len(named) > _MOST_NAMED:
            words.append(f"and {len(named) - _MOST_NAMED} more")
        if has_collapsed[index]:
            words.append("its numbers are much closer to zero than those of training rows")
        found.append(("; ".join(words), encoder.columns[next(iter(named))].name if named else ""))
    return found
