"""What every run has: a folder with its record and log, and a run in MLflow with the right status."""

import logging
import resource
import shlex
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from pipeline.core.types import RUN_FOLDER
from pipeline.run.failures import explain, unwrapped_interrupts
from pipeline.run.jobs.place import ELSEWHERE, Place
from pipeline.run.jobs.source_code import code_version
from pipeline.run.results.folder import Record
from pipeline.run.results.ownership import (
    archive_earlier,
    draft_folder,
    in_the_way,
    mark_killed_runs,
    marked_as_live,
    publish,
    sole_writer,
)
from pipeline.run.results.report import write_report
from pipeline.run.tracking.untracked import Untracked
from pipeline.support.errors import InputError
from pipeline.support.memory import lasting_objects

if TYPE_CHECKING:
    from pipeline.run.tracking.tracker import Tracker

log = logging.getLogger("pipeline")


@dataclass
class Run:
    """A run that `changed_nothing` was refused, and has left the finished run in its folder as it was."""

    folder: Path
    record: Record
    tracker: "Tracker | Untracked"
    error: BaseException | None = None
    changed_nothing: bool = False


def log_to_console() -> None:
    """Safe to call again, as happens in a worker that is reused."""
    log.setLevel(logging.INFO)
    log.propagate = False
    if not any(type(handler) is logging.StreamHandler for handler in log.handlers):
        log.addHandler(logging.StreamHandler())
    # A full disk gets one error, not one for each line of the log.
    logging.raiseExceptions = False


@contextmanager
def silent_console() -> Iterator[None]:
    """Messages go to the log of the run that is opened within, and nowhere else."""
    handlers = log.handlers
    log.handlers = [logging.NullHandler()]
    log.propagate = False
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.handlers = handlers


def _peak_memory_mb() -> float:
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def _run_name(record: Record, parent: Record | None) -> str:
    """In MLflow, a sweep goes by its keys and each job by their values."""
    if record.swept:
        return f"{record.name} over {', '.join(record.swept)}"
    return record.settings(parent.swept) if parent and parent.swept else record.name


@cache
def _tracker_class() -> type["Tracker"]:
    """MLflow takes seconds to import, so only a tracked run does that."""
    with lasting_objects():
        from pipeline.run.tracking.tracker import Tracker
    return Tracker


def _tracker(place: Place, record: Record, parent: Record | None) -> "Tracker | Untracked":
    # Without a parent in MLflow, each child would only wait for the same failure.
    if not place.is_tracked or (parent and parent.mlflow_run_id is None):
        return Untracked()
    parent_id = parent.mlflow_run_id if parent else None
    return _tracker_class()(place.outputs, _run_name(record, parent), parent_id)


@contextmanager
def open_run(
    folder: Path, record: Record, place: Place, parent: Record | None = None, will_write: Sequence[str] = ()
) -> Iterator[Run]:
    """An error in the block is logged and recorded as FAILED, and goes no further. An interrupt goes on up.

    An experiment on its own replaces an earlier run only once it has finished. The others must be found in
    their folder while they run. A run without a parent ends by writing its report.
    """
    mark_killed_runs(place.outputs)
    place = place.with_folder(folder)
    record.command = place.discreet(record.command)
    # A sweep tells its jobs apart by their overrides.
    if parent is None and record.kind == "experiment":
        record.overrides = list(map(place.discreet, record.overrides))
    with sole_writer(folder):
        users_files = in_the_way(folder, [*record.fixed_names, *will_write])
        if users_files:
            raise InputError(f"no run wrote {users_files[0]}, and this one would overwrite it; choose another folder")
        if parent or record.kind != "experiment":
            archive_earlier(folder)
            draft = folder
        else:
            draft = draft_folder(folder)
        run = Run(draft, record, _tracker(place, record, parent))
        try:
            record.started = datetime.now().astimezone().isoformat(timespec="seconds")
            with (
                marked_as_live(draft, record, place.outputs),
                _recorded(run, folder, place, with_report=parent is None),
            ):
                yield run
        finally:
            if draft != folder:
                published = publish(draft, folder, record, was_refused=isinstance(run.error, InputError))
                run.folder = published or folder
                run.changed_nothing = published is None


@contextmanager
def _recorded(run: Run, folder: Path, place: Place, *, with_report: bool) -> Iterator[None]:
    """Keep the run's log while the block runs, and then put how it ended on record."""
    record, tracker = run.record, run.tracker
    began = time.monotonic()
    record.code_version = code_version()
    record.threads = record.threads or torch.get_num_threads()
    record.mlflow_run_id = tracker.run_id
    shown_folder = place.discreet(str(folder))
    handler: logging.Handler = logging.NullHandler()
    is_open = False
    try:
        # The record comes first: it marks the folder's other files as a run's.
        record.write(run.folder)
        handler = logging.FileHandler(run.folder / "run.log", encoding="utf-8")
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        log.addHandler(handler)
        tracker.log_tags({"code_version": record.code_version, "command": record.command, "folder": shown_folder})
        is_open = True
        with unwrapped_interrupts():
            yield
        if not record.is_skipped:
            record.status = "FAILED" if record.error else "FINISHED"
    except BaseException as error:
        is_interrupt = not isinstance(error, Exception)
        record.status = "KILLED" if is_interrupt else "FAILED"
        record.error = explain(error)
        run.error = error
        handler.handle(logging.makeLogRecord({"msg": traceback.format_exc(), "levelname": "ERROR"}))
        if is_interrupt or not is_open:
            raise
        log.error("error: %s: %s", record.name, record.error)
    finally:
        record.seconds = round(time.monotonic() - began, 1)
        record.peak_memory_mb = round(_peak_memory_mb())
        if not shown_folder.startswith(ELSEWHERE):
            record.summary = record.summary.replace(RUN_FOLDER, shlex.quote(shown_folder))
        record.notes = [place.discreet(note) for note in record.notes]
        record.error = place.discreet(record.error)
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()
        _close(run.folder, record, tracker, place, with_report=with_report)


def _description(folder: Path, record: Record) -> str:
    """For the run's page in MLflow. That of a sweep has its tables too."""
    paragraphs = [record.title, record.summary, *record.notes, record.error]
    if record.kind == "sweep":
        tables = [folder / "tables" / f"{name}.md" for name in record.tables]
        paragraphs += [table.read_text(encoding="utf-8") for table in tables if table.exists()]
    return "\n\n".join(filter(None, paragraphs))


def _close(folder: Path, record: Record, tracker: "Tracker | Untracked", place: Place, *, with_report: bool) -> None:
    try:
        record.write(folder)
        if with_report:
            write_report(folder)
        tracker.log_tags(
            {
                "data": record.data_hashes,
                "embedded_sample": record.embedded_sample,
                "mlflow.note.content": _description(folder, record),
            }
        )
        tracker.log_files(folder, place.tracked_files(folder, record))
    except (OSError, InputError) as error:
        if explain(error) != record.error:
            log.error("error: %s", explain(error))
        record.status = "FAILED"
        record.error = record.error or explain(error)
    finally:
        tracker.close(record.status)
    if tracker.problem and record.status != "FAILED":
        record.notes.append(tracker.problem)
        record.write(folder)
