"""A release as a peer, from this repository's history."""

import io
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
FIRST_RELEASE, SECOND_RELEASE, THIRD_RELEASE = "4d30fbe", "1b40132", "00fdb6f"


def unpacked_release(folder, release=FIRST_RELEASE):
    archive = subprocess.check_output(["git", "archive", release, "pipeline", "conf"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / "release", filter="data")
    # As an installation would.
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "release"], check=True)
    return folder / "release"


def run_with(code, folder, program, *words):
    """The seconds that a program takes on one thread with this copy of the package, and what it prints."""
    environment, start = os.environ | {"PYTHONPATH": str(code), "OMP_NUM_THREADS": "1"}, time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-P", "-c", program, *words], cwd=folder, env=environment, capture_output=True, check=True
    )
    return time.perf_counter() - start, done.stdout
