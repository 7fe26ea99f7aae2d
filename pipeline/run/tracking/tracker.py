"""Logging to MLflow. A failure here never costs a result."""

import hashlib
import json
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pipeline.run.tracking import store
from pipeline.run.tracking.artifact_paths import follow_move, keep_artifacts_under
from pipeline.run.tracking.repeated_runs import delete_repeated_runs
from pipeline.support.errors import InputError
from pipeline.support.text import flattened

store.set_environment()

from mlflow import MlflowClient  # noqa: E402
from mlflow.entities import Metric, Param, RunTag  # noqa: E402
from mlflow.exceptions import MlflowException  # noqa: E402
from mlflow.store.db import utils as database  # noqa: E402

# MLflow would try a database that is down for 101 seconds, and has no setting for that.
database.MAX_RETRY_COUNT = 1

log = logging.getLogger(__name__)


def _safe(name: str, length: int = 240) -> str:
    """MLflow refuses most punctuation, and names that read as relative paths."""
    safe = re.sub(r"[^\w\-./ ]|\.(?=\.|/|$)|^[./]|(?<=/)/|/$", "_", name)
    if len(safe) <= length:
        return safe
    suffix = "_" + hashlib.sha256(name.encode()).hexdigest()[:8]
    return safe[: length - len(suffix)] + suffix


def _flatten(config: Any) -> dict[str, str]:
    return {name: text[:6000] for name, text in flattened(config).items()}


def _store_key(outputs: Path) -> str:
    """Tells the stores apart, and stays the same when `outputs` is moved."""
    uri = store.tracking_uri(outputs)
    if uri == store.local_uri(outputs):
        return "local"
    return hashlib.sha256(store.without_passwords(uri).encode()).hexdigest()


def _first_cause(error: BaseException) -> str:
    """MLflow wraps a refused connection or a full disk in several layers of its own."""
    cause = error.__cause__ or error.__context__
    if cause is not None:
        return _first_cause(cause)
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def _failure(uri: str, error: BaseException) -> str:
    """Messages repeat an address, whole or in pieces, so none is shown if that holds a password."""
    public = store.without_passwords(uri)
    cause = _first_cause(error) if public == uri else type(error).__name__
    return f"MLflow at {public} failed ({cause})"


def _forget(marker: Path) -> None:
    marker.unlink(missing_ok=True)
    marker.with_suffix(".lock").unlink(missing_ok=True)


def _open_store(outputs: Path) -> MlflowClient:
    """Connect, follow a move of `outputs`, and close the runs whose process has died."""
    client = MlflowClient(store.tracking_uri(outputs))
    follow_move(outputs)
    for marker in (outputs / "active").glob("*.json"):
        try:
            with FileLock(marker.with_suffix(".lock"), timeout=0):
                content = json.loads(marker.read_text() or "{}")
                if content.get("store") != _store_key(outputs):
                    continue
                client.set_terminated(marker.stem, content["status"])
        except (Timeout, FileNotFoundError):
            continue
        except MlflowException as error:
            # A run that was deleted needs no closing. Any other error leaves the marker for next time.
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
        _forget(marker)
    return client


def tidy_store(outputs: Path) -> str | None:
    """Returns the id of our experiment, if the store has it."""
    outputs.mkdir(parents=True, exist_ok=True)
    with FileLock(outputs / "mlflow.lock"):
        try:
            experiment = _open_store(outputs).get_experiment_by_name(store.experiment_name())
        except Exception as error:
            raise InputError(_failure(store.tracking_uri(outputs), error)) from None
    return experiment.experiment_id if experiment else None


class Tracker:
    """One MLflow run. After an error it warns, and skips all but the closing call.

    While the run is open, its process holds a lock under `outputs/active`. The system frees the lock
    when the process dies, so the next run can tell that this one was killed, and close it.
    """

    def __init__(self, outputs: Path, name: str, parent_id: str | None) -> None:
        self.uri = store.tracking_uri(outputs)
        self.outputs = outputs
        self.run_id: str | None = None
        self.problem = ""
        (outputs / "active").mkdir(parents=True, exist_ok=True)
        # Processes that meet a new database together would crash in its migration.
        with FileLock(outputs / "mlflow.lock"), self._guarded():
            self.client = _open_store(outputs)
            experiment = self._experiment(outputs)
            tags = {"mlflow.parentRunId": parent_id} if parent_id else {}
            self.run_id = self.client.create_run(experiment.experiment_id, run_name=name, tags=tags).info.run_id
            self._marker = outputs / "active" / f"{self.run_id}.json"
            self._lock = FileLock(self._marker.with_suffix(".lock"))
            self._lock.acquire()
            self._write_marker("KILLED")
            keep_artifacts_under(outputs, self.uri, self.run_id, experiment.artifact_location)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self.problem:
                self.problem = (
                    f"{_failure(self.uri, error)}. Its record is incomplete; results still go to the run's folder."
                )
                log.warning("%s", self.problem)

    def _experiment(self, outputs: Path) -> Any:
        name = store.experiment_name()
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            location = None if store.is_server(self.uri) else store.artifact_root(outputs)
            try:
                self.client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
            except MlflowException:
                # Another machine may have been quicker.
                if self.client.get_experiment_by_name(name) is None:
                    raise
            return self.client.get_experiment_by_name(name)
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment

    def _write_marker(self, status: str) -> None:
        """Say how the run should be closed if this process cannot do it."""
        self._marker.write_text(json.dumps({"store": _store_key(self.outputs), "status": status}))

    def _log_batch(self, **entities: Any) -> None:
        if self.run_id and not self.problem:
            with self._guarded():
                self.client.log_batch(self.run_id, **entities)

    def log_parameters(self, config: dict[str, Any]) -> None:
        values = {_safe(name): value for name, value in _flatten(config).items()}
        self._log_batch(params=[Param(name, value) for name, value in values.items()])

    def log_tags(self, tags: dict[str, Any]) -> None:
        self._log_batch(tags=[RunTag(_safe(name), value) for name, value in _flatten(tags).items()])

    def log_series(self, series: dict[str, list[float]]) -> None:
        now = int(time.time() * 1000)
        metrics = []
        for name, values in series.items():
            metrics += [Metric(_safe(name), float(value), now, step) for step, value in enumerate(values)]
        self._log_batch(metrics=metrics)

    def log_files(self, folder: Path, paths: list[Path]) -> None:
        if self.run_id and not self.problem:
            with self._guarded():
                for path in paths:
                    subfolder = "/".join(path.relative_to(folder).parts[:-1])
                    self.client.log_artifact(self.run_id, str(path), subfolder or None)

    def close_dead_runs(self) -> None:
        """For a parent whose workers may have been killed."""
        if self.run_id and not self.problem:
            with self._guarded():
                tidy_store(self.outputs)

    def replace_interrupted(self) -> None:
        """For a parent whose command was given before, and interrupted: each job then keeps one run."""
        if self.run_id and not self.problem:
            with self._guarded():
                delete_repeated_runs(self.client, self.run_id)

    def close(self, status: str) -> None:
        if self.run_id is None:
            return
        # MLflow has no such status. The run is deleted there, and its parent's summary lists it.
        is_skipped = status == "SKIPPED"
        if is_skipped:
            status = "FINISHED"
        with self._guarded():
            self._write_marker(status)
        with self._guarded():
            self.client.set_terminated(self.run_id, status)
            if is_skipped:
                self.client.delete_run(self.run_id)
            _forget(self._marker)
        self._lock.release()
