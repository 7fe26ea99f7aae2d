"""What the search for rows that belong together adds to a fit, against the release that had none."""

import tempfile
from pathlib import Path

from tests.benchmarks.measure import Finding
from tests.benchmarks.release import ROOT, THIRD_RELEASE, run_with, unpacked_release

FIT = """
import sys, timeit, warnings, numpy as np, pipeline as bo
rows, columns, each, repeats = map(int, sys.argv[1:])
random = np.random.default_rng(0)
x = np.repeat(random.normal(size=(rows // each, columns)), each, 0)
x = random.permutation(x + 0.05 * random.normal(size=x.shape))
warnings.simplefilter("ignore")
bo.OODDetector().fit(x[:60, :2])
print(min(timeit.repeat(lambda: bo.OODDetector().fit(x), number=1, repeat=repeats)))
"""
SIZES = [(300, 10, 9), (2000, 3, 9), (2000, 50, 5), (30_000, 10, 3), (300_000, 10, 2)]


def findings():
    with tempfile.TemporaryDirectory() as name:
        codes = ROOT, unpacked_release(Path(name), THIRD_RELEASE)
        for each, kind in ((1, "independent"), (6, "shuffled sets of six")):
            seconds = {}
            for rows, columns, repeats in SIZES:
                words = [str(number) for number in (rows, columns, each, repeats)]
                seconds[rows], theirs = (float(run_with(code, name, FIT, *words)[1]) for code in codes)
                what = f"fitting {rows:,} rows of {columns} columns, {kind}, time over {THIRD_RELEASE}'s"
                yield Finding(what, f"{seconds[rows]:.2f} s and {theirs:.2f} s", seconds[rows] / theirs, at_most=1.2)
            detail = f"{seconds[300_000]:.1f} s and {seconds[30_000]:.1f} s"
            yield Finding(f"fitting 10× the rows, {kind}", detail, seconds[300_000] / seconds[30_000], at_most=12)
