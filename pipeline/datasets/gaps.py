"""Gap splits of a regression table (Foong, Li, Hernández-Lobato and Turner): one column's middle third is OOD."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.types import Dataset, Provenance
from pipeline.datasets.uci_tables import read_table, standardised
from pipeline.inputs import user_data
from pipeline.inputs.tables.schema import is_numeric
from pipeline.support.errors import InputError, MismatchError, require_count
from pipeline.support.text import find_names, listed, value_key

GAP = "gap"
_LEAST_ROWS = 10
_MOST_CATEGORIES = 50


@dataclass
class GapSplit(Dataset):
    """`columns` are all by which its table can be split."""

    columns: list[str] = field(default_factory=list)


def _in_gap(values: pd.Series) -> pd.Series:
    """Equal values stay together, under their mean rank, so that the training rows have none of the gap's."""
    return ((values.rank() - 0.5) / len(values)).between(1 / 3, 2 / 3)


def _has_a_gap(values: pd.Series) -> bool:
    if not is_numeric(values):
        return False
    gap = values[_in_gap(values)]
    if len(gap) < _LEAST_ROWS:
        return False
    return min((values < gap.min()).sum(), (values > gap.max()).sum()) >= _LEAST_ROWS


def _chosen_column(table: str, column: Any, columns: list[str]) -> str:
    """The one that the user has named among the `columns` that have a gap, or else the first."""
    needs = f"numbers, with {_LEAST_ROWS} rows in its middle third and as many on either side"
    if not columns:
        raise MismatchError(f"{table} has no column to split by. That takes {needs}")
    if column is None:
        return columns[0]
    [place] = find_names([str(column)], columns)
    if place is None:
        raise MismatchError(f"dataset.column={column} must name a column of {needs}. {table} has {listed(columns, 30)}")
    return columns[place]


def gap_split(
    name: str,
    x: pd.DataFrame,
    y: pd.Series,
    column: Any,
    train_size: int,
    test_size: int,
    seed: int,
    provenance: Provenance,
) -> GapSplit:
    """Up to two thirds of the rows outside the gap train, and the rest test. The training rows set the scale."""
    require_count("train_size", train_size, 2)
    require_count("test_size", test_size, 2)
    require_count("seed", seed, 0)
    # A copy of a training row would flatter the held-out rows.
    is_first = ~pd.concat([x, y], axis=1).duplicated()
    x, y = x[is_first], y[is_first]
    columns = [str(heading) for heading in x if _has_a_gap(x[heading])]
    is_gap = _in_gap(x[_chosen_column(name, column, columns)]).to_numpy()

    random = np.random.RandomState(seed)
    gap_rows = random.permutation(np.flatnonzero(is_gap))
    other_rows = random.permutation(np.flatnonzero(~is_gap))
    train_rows, test_rows = np.split(other_rows, [min(train_size, 2 * len(other_rows) // 3)])

    # The target is the last column. A Dataset turns arrays into tensors.
    table = np.column_stack([pd.get_dummies(x).to_numpy(float), y.to_numpy(float)])
    values: Any = standardised(table, train_rows)
    train = values[train_rows]
    test = values[test_rows[:test_size]]
    gap = values[gap_rows[:test_size]]
    return GapSplit(
        name=name,
        x_train=train[:, :-1],
        y_train=train[:, -1],
        x_test=test[:, :-1],
        y_test=test[:, -1],
        ood={GAP: gap[:, :-1]},
        ood_targets={GAP: gap[:, -1]},
        provenance=provenance,
        columns=columns,
    )


def uci(
    root: str | Path,
    table: str = "yacht",
    column: str | None = None,
    train_size: int = 300,
    test_size: int = 500,
    seed: int = 0,
) -> GapSplit:
    """Of one of the five UCI tables."""
    x, y, provenance = read_table(root, table)
    return gap_split(table, x, y, column, train_size, test_size, seed, provenance)


def _categories(values: pd.Series) -> pd.Series:
    """One spelling for each. Missing cells and the rarest categories share one."""
    keys = values.astype(object).map(value_key, na_action="ignore")
    return keys.where(keys.isin(keys.value_counts().index[:_MOST_CATEGORIES]), "")


def gap_table(
    path: str | Path,
    target: str,
    column: str | None = None,
    train_size: int = 300,
    test_size: int = 500,
    seed: int = 0,
    **options: Any,
) -> GapSplit:
    """A user's own table, read as for an audit, with its `options`. Categories become one column each."""
    data = user_data.table(path, target, task="regression", **options)
    if data.y is None or not is_numeric(data.y):
        raise InputError(f"a gap split needs a target of numbers, and dataset.target={target} is none")
    x = data.x.apply(lambda values: values if is_numeric(values) else _categories(values))
    is_whole = x.notna().all(axis=1)
    if not is_whole.all():
        data.provenance.notes.append(f"Left out {(~is_whole).sum()} row(s) with a missing number.")
    name = Path(str(path)).stem
    return gap_split(name, x[is_whole], data.y[is_whole], column, train_size, test_size, seed, data.provenance)
