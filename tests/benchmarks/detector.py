"""The default detector for tables against scikit-learn, whose estimators each run in their fastest setting."""

from functools import partial

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

import pipeline as bo
from tests.benchmarks.measure import Finding, best_seconds

# Columns, and how often each is timed.
SMALL_TABLES = [(3, 3), (50, 3), (2000, 1)]
SMALL_KNOWN, SMALL_NEW = 2000, 900
LARGE_KNOWN, LARGE_NEW = 300_000, 20_000
# With more columns a tree visits nearly every row, and is far slower than brute force.
MOST_COLUMNS_FOR_TREES = 50


def known_and_new(known_rows, new_rows, columns):
    x = np.random.default_rng(0).normal(size=(known_rows + new_rows, columns))
    return x[:known_rows], x[known_rows:]


def peers(columns):
    """Each peer in all the settings that might be its fastest."""
    algorithms = ["brute", "kd_tree"] if columns <= MOST_COLUMNS_FOR_TREES else ["brute"]
    outlier_factors = [
        LocalOutlierFactor(novelty=True, algorithm=algorithm, n_jobs=jobs)
        for algorithm in algorithms
        for jobs in (1, -1)
    ]
    forests = [IsolationForest(n_jobs=jobs, random_state=0) for jobs in (1, -1)]
    return {"LocalOutlierFactor": outlier_factors, "IsolationForest": forests}


def against_peers(what, columns, work_of, repeats):
    """`work_of` takes an estimator that is not fitted, and returns the function to time."""
    [ours] = best_seconds(work_of(bo.OODDetector()), repeats=repeats)
    for name, settings in peers(columns).items():
        theirs = min(best_seconds(*map(work_of, settings), repeats=repeats))
        yield Finding(f"{what}, time over {name}'s", f"{1000 * ours:.1f} ms and {1000 * theirs:.1f} ms", ours / theirs)


def small_table(columns, repeats):
    known, new = known_and_new(SMALL_KNOWN, SMALL_NEW, columns)

    def fit_and_score(estimator):
        return lambda: estimator.fit(known).score_samples(new)

    what = f"fitting {len(known):,} rows of {columns:,} columns and scoring {len(new)}"
    return against_peers(what, columns, fit_and_score, repeats)


def one_row(known_rows=1000, columns=784):
    known, new = known_and_new(known_rows, 1, columns)

    def score(estimator):
        return partial(estimator.fit(known).score_samples, new)

    return against_peers(f"scoring one row of {columns} columns", columns, score, repeats=50)


def large_table():
    """A local outlier factor would first search for the neighbours of all known rows. The search alone is faster."""
    known, new = known_and_new(LARGE_KNOWN, LARGE_NEW, 10)

    def search(algorithm):
        NearestNeighbors(n_neighbors=32, algorithm=algorithm, n_jobs=-1).fit(known).kneighbors(new)

    ours, by_tree, by_brute_force = best_seconds(
        lambda: bo.OODDetector().fit(known).score_samples(new),
        partial(search, "kd_tree"),
        partial(search, "brute"),
        repeats=1,
    )
    theirs = min(by_tree, by_brute_force)
    what = f"fitting {len(known):,} rows and scoring {len(new):,}, time over scikit-learn's search"
    return Finding(what, f"{ours:.1f} s and {theirs:.1f} s", ours / theirs, at_most=5)


def findings():
    for columns, repeats in SMALL_TABLES:
        yield from small_table(columns, repeats)
    yield from one_row()
    yield large_table()
