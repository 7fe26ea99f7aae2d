"""Tell copies of a row from rows that are equal by chance."""

import numpy as np
import pandas as pd

# A row that makes up more of the table than this is a common one, whatever its cells.
_MOST_SHARE = 0.05


def copy_groups(x: pd.DataFrame) -> np.ndarray:
    """A number for each row, from 0 in order of appearance, which its copies share.

    Equal rows are copies if independent columns would almost never give that row, or would seldom give it and one
    of its cells occurs nowhere else. Other ties are as likely among new rows, and so must be on both sides of a split.
    """
    equal = pd.factorize(pd.util.hash_pandas_object(x, index=False))[0]
    sizes = np.bincount(equal)[equal]
    if not (is_tied := (sizes > 1) & (sizes <= _MOST_SHARE * len(x))).any():
        return np.arange(len(x))
    expected, has_own_cell = np.full(len(x), float(len(x))), np.zeros(len(x), bool)
    for _, values in x.items():
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        counts = np.bincount(codes)[codes]
        expected, has_own_cell = expected * counts / len(x), has_own_cell | (counts == sizes)
    is_copy = is_tied & ((expected < 1e-6) | (has_own_cell & (10 * expected < sizes)))
    return pd.factorize(np.where(is_copy, equal, len(x) + np.arange(len(x))))[0]


def first_rows(groups: np.ndarray) -> np.ndarray:
    """The position of each group's first row."""
    return np.unique(groups, return_index=True)[1]


def without(groups: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The positions of the rows that are neither held out nor copies of those."""
    return np.flatnonzero(~np.isin(groups, groups[held_out]))
