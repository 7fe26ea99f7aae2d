"""How scoring and the inducing-point fit grow with the rows. The smaller size is the peer."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import pipeline as bo
from pipeline.run.score import load, score_file
from tests.benchmarks.measure import Finding, in_new_process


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


def findings():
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
