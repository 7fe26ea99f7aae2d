"""The detector against a search for its neighbours, against the release, and against itself on fewer rows."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

import pipeline as bo
from pipeline.run.score import load, score_file
from tests.benchmarks.measure import Finding, best_seconds, in_new_process
from tests.benchmarks.release import ROOT, SECOND_RELEASE, run_with, unpacked_release

ONE_ROW = """
import timeit, numpy as np, pipeline as bo
x = np.random.default_rng(0).normal(size=(1001, 784))
detector = bo.OODDetector().fit(x[1:])
print(min(timeit.repeat(lambda: detector.assess(x[:1]), number=5, repeat=10)) / 5)
"""


FIT_AND_SCORE = """
import sys, timeit, numpy as np, pipeline as bo
rows, columns, repeats = map(int, sys.argv[1:])
x = np.random.default_rng(0).normal(size=(rows + 900, columns))
bo.OODDetector().fit(x[:50, :2])
print(min(timeit.repeat(lambda: bo.OODDetector().fit(x[:rows]).assess(x[rows:]), number=1, repeat=repeats)))
"""


def rows(count):
    x = np.random.default_rng(0).normal(size=(count, 10))
    return pd.DataFrame(x, columns=list("abcdefghij")), np.sin(x[:, 0]) + x[:, 1] * x[:, 2]


def prepare_scoring(folder, count):
    detector = load(folder / "detector", None)
    return lambda: score_file(detector, folder / f"{count}.csv", folder / "scores.csv")


def prepare_fit(count):
    x, y = rows(count)
    # Fixed hyperparameters: their fit takes the same time at any size, and would flatter the ratio.
    detector = bo.OODDetector(hyperparameters="fixed")
    return lambda: detector.fit(x, y)


def against_the_search():
    x = rows(320_000)[0]
    own, theirs = best_seconds(
        lambda: bo.OODDetector().fit(x[:300_000]).assess(x[300_000:]),
        lambda: NearestNeighbors(n_neighbors=32).fit(x[:300_000]).kneighbors(x[300_000:]),
        repeats=1,
    )
    what = "fitting 300,000 rows and scoring 20,000, time over scikit-learn's search"
    return Finding(what, f"{own:.1f} s and {theirs:.1f} s", own / theirs, at_most=5)


def one_row():
    with tempfile.TemporaryDirectory() as name:
        own, theirs = (float(run_with(code, name, ONE_ROW)[1]) for code in (ROOT, unpacked_release(Path(name))))
    detail = f"{1000 * own:.1f} ms and {1000 * theirs:.0f} ms"
    return Finding("one row of 784 columns, speed over the release's", detail, theirs / own, at_least=20)


def against_the_second_release():
    with tempfile.TemporaryDirectory() as name:
        codes = ROOT, unpacked_release(Path(name), SECOND_RELEASE)
        for columns, repeats, at_most in ((3, 5, 1), (10, 5, 1), (50, 5, 1), (2000, 1, 3)):
            sizes = "2000", str(columns), str(repeats)
            own, theirs = (float(run_with(code, name, FIT_AND_SCORE, *sizes)[1]) for code in codes)
            what = f"fitting 2,000 rows of {columns} columns and scoring 900, time over the second release's"
            yield Finding(what, f"{own:.2f} s and {theirs:.2f} s", own / theirs, at_most=at_most)


def findings():
    yield from against_the_second_release()
    yield against_the_search()
    yield one_row()
    with tempfile.TemporaryDirectory() as name:
        folder, sizes = Path(name), (100_000, 1_000_000)
        bo.OODDetector().fit(*rows(1000)).save(folder / "detector")
        for count in sizes:
            rows(count)[0].round(5).to_csv(folder / f"{count}.csv", index=False)
        (small, _, small_peak), (large, _, large_peak) = (in_new_process(prepare_scoring, folder, n) for n in sizes)
    yield Finding("scoring 10× the rows, time", f"{small:.1f} s and {large:.1f} s", large / small, at_most=12)
    detail = f"{small_peak:.0f} MB and {large_peak:.0f} MB"
    yield Finding("scoring 10× the rows, peak memory", detail, large_peak / small_peak, at_most=1.1)
    small, large = (in_new_process(prepare_fit, count)[0] for count in (20_000, 200_000))
    yield Finding("inducing fit on 10× the rows, time", f"{small:.1f} s and {large:.1f} s", large / small, at_most=12)
