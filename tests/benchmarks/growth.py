"""How the time and memory of scoring a file, and the time of a fit, grow with the rows."""

import tempfile
from pathlib import Path

import pipeline as bo
from pipeline.run.score import load, score_file
from tests.benchmarks.measure import Finding, in_new_process
from tests.benchmarks.tables import rows_and_target

SCORED_ROWS = 100_000, 1_000_000
FITTED_ROWS = 20_000, 200_000


def prepare_scoring(folder, count):
    detector = load(folder / "detector", None)
    return lambda: score_file(detector, folder / f"{count}.csv", folder / "scores.csv")


def prepare_fit(count):
    x, y = rows_and_target(count)
    # Fixed hyperparameters: their fit takes the same time at any size, and would flatter the ratio.
    detector = bo.OODDetector(bo.rbf_kernel(), hyperparameters="fixed")
    return lambda: detector.fit(x, y)


def findings():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bo.OODDetector().fit(*rows_and_target(1000)).save(folder / "detector")
        for count in SCORED_ROWS:
            x, _ = rows_and_target(count)
            x.round(5).to_csv(folder / f"{count}.csv", index=False)
        few, many = (in_new_process(prepare_scoring, folder, count) for count in SCORED_ROWS)
    detail = f"{few.seconds:.1f} s and {many.seconds:.1f} s"
    yield Finding("scoring 10× the rows, time", detail, many.seconds / few.seconds, at_most=12)
    detail = f"{few.peak_mb:.0f} MB and {many.peak_mb:.0f} MB"
    yield Finding("scoring 10× the rows, peak memory", detail, many.peak_mb / few.peak_mb, at_most=1.1)

    few, many = (in_new_process(prepare_fit, count).seconds for count in FITTED_ROWS)
    yield Finding("inducing fit on 10× the rows, time", f"{few:.1f} s and {many:.1f} s", many / few, at_most=12)
