"""Find the equal rows that chance does not explain."""

import numpy as np
import pandas as pd
from scipy.stats import poisson

from pipeline.inputs.tables.schema import is_numeric

# A row that is this frequent, by count or by share, and has no number of its own, is a combination of levels.
_FREQUENT_COUNT = 30
_FREQUENT_SHARE = 0.05
# Chance explains a tie if independent columns would give this many such rows, or give the tie with this probability.
_MOST_EXPECTED = 3
_LEAST_CHANCE = 0.01


def copy_groups(x: pd.DataFrame) -> np.ndarray:
    """A number for each row, from 0 in order of appearance, which the rows that may be its copies share.

    Ties that independent columns would give are no copies: they will recur in new rows. Any others may be copies, or
    may recur, and the data cannot tell which.
    """
    equal = pd.factorize(pd.util.hash_pandas_object(x, index=False))[0]
    sizes = np.bincount(equal)[equal]
    tied = np.flatnonzero(sizes > 1)
    if len(tied) == 0:
        return np.arange(len(x))
    sizes = sizes[tied]

    expected = np.full(len(tied), float(len(x)))
    has_unshared_number = np.zeros(len(tied), bool)
    for _, values in x.items():
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        counts = np.bincount(codes)[codes[tied]]
        expected *= counts / len(x)
        has_unshared_number |= is_numeric(values) & (counts == sizes)
    is_unlikely = (expected < _MOST_EXPECTED) & (poisson.sf(sizes - 2, expected) < _LEAST_CHANCE)
    is_frequent = (sizes >= _FREQUENT_COUNT) | (sizes > max(_FREQUENT_SHARE * len(x), 10))
    copies = tied[is_unlikely & (has_unshared_number | ~is_frequent)]

    labels = len(x) + np.arange(len(x))
    labels[copies] = equal[copies]
    return pd.factorize(labels)[0]


def first_rows(groups: np.ndarray) -> np.ndarray:
    """The position of each group's first row."""
    return np.unique(groups, return_index=True)[1]


def without(groups: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The positions of the rows that share no group with a held-out one."""
    return np.flatnonzero(~np.isin(groups, groups[held_out]))
