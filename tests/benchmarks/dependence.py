"""What the search for rows that belong together adds to a default fit, and how that fit grows with the rows."""

import warnings

import numpy as np

import pipeline as bo
from tests.benchmarks.measure import Finding, best_seconds

FEW_ROWS, MANY_ROWS = 30_000, 300_000
# Rows, columns, and how often each fit is timed.
CASES = [(300, 10, 5), (2000, 3, 3), (2000, 50, 2), (FEW_ROWS, 10, 1), (MANY_ROWS, 10, 1)]
SET_SIZES = {"independent": 1, "shuffled sets of six": 6}


def rows_in_sets(rows, columns, set_size):
    """Shuffled rows that lie close to the others of their set, and each row's set."""
    random = np.random.default_rng(0)
    sets = random.permutation(rows) // set_size
    centres = random.normal(size=(sets.max() + 1, columns))
    return centres[sets] + 0.05 * random.normal(size=(rows, columns)), sets


def seconds_with_and_without_search(x, sets, repeats):
    """A fit that is given its groups does not search."""
    with warnings.catch_warnings(action="ignore"):
        return best_seconds(
            lambda: bo.OODDetector().fit(x), lambda: bo.OODDetector().fit(x, groups=sets), repeats=repeats
        )


def findings():
    for kind, set_size in SET_SIZES.items():
        seconds_by_rows = {}
        for rows, columns, repeats in CASES:
            x, sets = rows_in_sets(rows, columns, set_size)
            searching, told = seconds_with_and_without_search(x, sets, repeats)
            seconds_by_rows[rows] = searching
            what = f"fitting {rows:,} rows of {columns} columns, {kind}, time over a fit with groups"
            yield Finding(what, f"{searching:.2f} s and {told:.2f} s", searching / told, at_most=1.2)
        few, many = seconds_by_rows[FEW_ROWS], seconds_by_rows[MANY_ROWS]
        yield Finding(f"fitting 10× the rows, {kind}", f"{many:.1f} s and {few:.1f} s", many / few, at_most=12)
