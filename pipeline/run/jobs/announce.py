"""The last words of a command."""

import shlex
import textwrap

from pipeline.core.types import RUN_FOLDER
from pipeline.run.jobs.lifecycle import Run
from pipeline.run.results.folder import read_frame
from pipeline.run.results.tally import verdict_summary


def announce(run: Run) -> None:
    """Exits with an error unless the run has finished."""
    folder, record = run.folder, run.record
    if run.changed_nothing:
        raise SystemExit(f"Failed. The earlier results in {folder} are as they were.")
    shown = [name for place, name in enumerate(record.tables) if place == 0 or name == "pac_bayes"]
    first = [name for name in shown if (folder / "tables" / f"{name}.md").exists()]
    texts = [(folder / "tables" / f"{name}.md").read_text(encoding="utf-8") for name in first]
    if (folder / "metrics.csv").exists():
        texts.append(verdict_summary(read_frame(folder / "claims.csv")))
    # A command stays on one line, so that it can be copied.
    summary = record.summary.replace(RUN_FOLDER, shlex.quote(str(folder)))
    texts += [line if "bayes-ood " in line else textwrap.fill(line, 110) for line in summary.splitlines()]
    if record.kind != "experiment":
        texts += record.notes
    if record.failure and record.children:
        texts.append(f"error: {record.failure}")
    texts.append(f"{'Failed. Log and outputs' if record.failure else 'Outputs'}: {folder}")
    if (folder / "report.html").exists() and (record.children or not record.failure):
        texts.append(f"Report: {folder / 'report.html'}")
    if any(name.startswith("detector/") for name in record.files):
        texts.append(f"Detector: {folder / 'detector'}")
    print(*filter(None, texts), sep="\n")
    if record.failure:
        raise SystemExit(1)
