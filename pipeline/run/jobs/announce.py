"""The last words of a command."""

import shlex
import textwrap
from pathlib import Path

from pipeline.core.types import RUN_FOLDER
from pipeline.run.jobs.lifecycle import Run
from pipeline.run.results.folder import Record, read_frame
from pipeline.run.results.papers import papers_among
from pipeline.run.results.tally import verdict_summary


def _main_tables(folder: Path, record: Record) -> list[str]:
    """The first table, the fit and the PAC-Bayes bounds, in Markdown."""
    names = [name for position, name in enumerate(record.tables) if position == 0 or name in ("quality", "pac_bayes")]
    files = [folder / "tables" / f"{name}.md" for name in names]
    return [file.read_text(encoding="utf-8") for file in files if file.exists()]


def announce(run: Run) -> None:
    """Exits with an error unless the run has finished."""
    folder, record = run.folder, run.record
    if run.changed_nothing:
        raise SystemExit(f"Failed. The earlier results in {folder} are as they were.")
    texts = _main_tables(folder, record)
    if (folder / "metrics.csv").exists():
        # One experiment has only some of a finding's claims.
        papers = papers_among([record.papers]) if record.kind == "reproduction" else {}
        texts.append(verdict_summary(read_frame(folder / "claims.csv"), papers))
    # A command stays on one line, so that it can be copied.
    summary = record.summary.replace(RUN_FOLDER, shlex.quote(str(folder)))
    texts += [line if "bayes-ood " in line else textwrap.fill(line, 110) for line in summary.splitlines()]
    if record.kind != "experiment":
        texts += record.notes
    if record.failure and record.children:
        texts.append(f"error: {record.failure}")
    texts.append(f"Failed. Log and outputs: {folder}" if record.failure else f"Outputs: {folder}")
    if (folder / "report.html").exists() and (record.children or not record.failure):
        texts.append(f"Report: {folder / 'report.html'}")
    if any(name.startswith("detector/") for name in record.files):
        texts.append(f"Detector: {folder / 'detector'}")
    print(*filter(None, texts), sep="\n")
    if record.failure:
        raise SystemExit(1)
