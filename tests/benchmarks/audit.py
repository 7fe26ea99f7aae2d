"""An audit, the whole command, against the release's."""

import tempfile
from pathlib import Path

from tests.benchmarks.detector import rows
from tests.benchmarks.measure import Finding
from tests.benchmarks.release import ROOT, run_with, unpacked_release

COMMAND = "from pipeline.run.cli import main; main()"


def findings():
    with tempfile.TemporaryDirectory() as name:
        release = unpacked_release(folder := Path(name))
        # An audit holds out up to 6,000 rows.
        for what, count in (("10,000 rows", 10_000), ("10,000 training rows", 16_000)):
            x, y = rows(count)
            x.assign(y=y).to_csv(folder / "rows.csv", index=False)
            words = ["experiment=audit", "dataset.path=rows.csv", "dataset.target=y"]
            own, theirs = (
                run_with(code, folder, COMMAND, *words, f"paths.outputs={code.name}-{count}")[0]
                for code in (ROOT, release)
            )
            detail = f"{own:.0f} s and {theirs:.0f} s"
            yield Finding(f"an audit of {what}, time over the release's", detail, own / theirs, at_most=0.2)
