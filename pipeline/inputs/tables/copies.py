"""Find the equal rows that chance does not explain."""

import numpy as np
import pandas as pd
from scipy.stats import poisson

from pipeline.inputs.tables.schema import is_numeric

# A row that is this frequent, by count or by share, and has no number of its own, is a combination of levels.
_FREQUENT_COUNT, _FREQUENT_SHARE = 30, 0.05
_MOST_EXPECTED, _LEAST_CHANCE = 3, 0.01


def copy_groups(x: pd.DataFrame) -> np.ndarray:
    """A number for each row, from 0 in order of appearance, which the rows that may be its copies share.

    Ties that independent columns would give are no copies: they will recur in new rows. Any others may be copies, or
    may recur, and the data cannot tell which.
    """
    equal = pd.factorize(pd.util.hash_pandas_object(x, index=False))[0]
    sizes = np.bincount(equal)[equal]
    if not len(tied := np.flatnonzero(sizes > 1)):
        return np.arange(len(x))
    sizes = sizes[tied]
    expected, has_own_number = np.full(len(tied), float(len(x))), np.zeros(len(tied), bool)
    for _, values in x.items():
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        counts = np.bincount(codes)[codes[tied]]
        expected *= counts / len(x)
        has_own_number |= is_numeric(values) & (counts == sizes)
    is_unlikely = (expected < _MOST_EXPECTED) & (poisson.sf(sizes - 2, expected) < _LEAST_CHANCE)
    is_frequent = (sizes >= _FREQUENT_COUNT) | (sizes > max(_FREQUENT_SHARE * len(x), 10))
    copies, labels = tied[is_unlikely & (has_own_number | ~is_frequent)], len(x) + np.arange(len(x))
    labels[copies] = equal[copies]
    return pd.factorize(labels)[0]


def first_rows(groups: np.ndarray) -> np.ndarray:
    """The position of each group's first row."""
    return np.unique(groups, return_index=True)[1]


def without(groups: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The positions of the rows that share no group with a held-out one."""
    return np.flatnonzero(~np.isin(groups, groups[held_out]))
