"""What every run has: a folder with its record and log, and a run in MLflow with the right status."""

import logging
import resource
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import torch

from pipeline.errors import InputError
from pipeline.run.failures import explain
from pipeline.run.jobs.identity import code_version
from pipeline.run.results.folder import Record, make_room, results_in
from pipeline.run.results.report import write_report
from pipeline.run.tracking.tracker import Tracker

log = logging.getLogger("pipeline")


@dataclass
class Run:
    folder: Path
    record: Record
    tracker: Tracker


def log_to_console() -> None:
    """Safe to call again, as happens in a worker that is reused."""
    log.setLevel(logging.INFO)
    log.propagate = False
    if not any(type(handler) is logging.StreamHandler for handler in log.handlers):
        log.addHandler(logging.StreamHandler())
    # A full disk gets one error, not one for each line of the log.
    logging.raiseExceptions = False


def _peak_memory_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


@contextmanager
def open_run(folder: Path, record: Record, outputs: Path, parent: Record | None = None) -> Iterator[Run]:
    """An error in the block is logged and recorded as FAILED, and goes no further. An interrupt goes on up.

    A run without a parent ends by writing its report.
    """
    make_room(folder)
    handler = logging.FileHandler(folder / "run.log", encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    began = time.monotonic()
    record.started, record.code_version = (
        datetime.now().astimezone().isoformat(timespec="seconds"),
        code_version(),
    )
    tracker = Tracker(outputs, record.name, parent.mlflow_run_id if parent else None)
    record.threads = record.threads or torch.get_num_threads()
    log.addHandler(handler)
    is_open = False
    try:
        record.mlflow_run_id = tracker.run_id
        record.write(folder)
        tracker.log_tags({"code_version": record.code_version, "command": record.command, "folder": folder})
        is_open = True
        yield Run(folder, record, tracker)
        record.status = "FAILED" if record.error else "FINISHED"
    except BaseException as error:
        record.status, record.error = "FAILED" if isinstance(error, Exception) else "KILLED", explain(error)
        handler.emit(logging.makeLogRecord({"msg": traceback.format_exc(), "levelname": "ERROR"}))
        if not (is_open and isinstance(error, Exception)):
            raise
        log.error("error: %s: %s", record.name, record.error)
    finally:
        record.seconds, record.peak_memory_mb = round(time.monotonic() - began, 1), round(_peak_memory_mb())
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()
        _close(folder, record, tracker, with_report=parent is None)


def _close(folder: Path, record: Record, tracker: Tracker, *, with_report: bool) -> None:
    try:
        record.write(folder)
        if with_report:
            write_report(folder)
        tags = {"data": record.data_hashes, "embedded_sample": record.embedded_sample}
        tracker.log_tags(
            tags
            | {"mlflow.note.content": "\n\n".join([record.title, record.summary, *record.notes, record.error]).strip()}
        )
        tracker.log_files(results_in(folder))
    except (OSError, InputError) as error:
        if explain(error) != record.error:
            log.error("error: %s", explain(error))
        record.status, record.error = "FAILED", record.error or explain(error)
    finally:
        tracker.close(record.status)
    if tracker.problem and record.status != "FAILED":
        record.notes.append(tracker.problem)
        record.write(folder)
