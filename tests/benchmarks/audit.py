"""The time of an audit, as a whole command on one thread. No library does the same work, so it has no peer."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmarks.measure import Finding
from tests.benchmarks.tables import rows_and_target
from tests.helpers import COMMAND

# An audit holds out 6,000 of these.
ROWS = 16_000


def findings():
    x, y = rows_and_target(ROWS)
    with tempfile.TemporaryDirectory() as folder:
        x.assign(y=y).to_csv(Path(folder, "rows.csv"), index=False)
        command = [COMMAND, "experiment=audit", "dataset.path=rows.csv", "dataset.target=y"]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, check=True)
        seconds = time.perf_counter() - start
    yield Finding("an audit with 10,000 training rows, seconds", f"{ROWS:,} rows in all", seconds)
