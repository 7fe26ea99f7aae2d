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

import sqlalchemy
from filelock import FileLock, Timeout

from pipeline.run.tracking import store
from pipeline.support.errors import InputError
from pipeline.support.text import flattened

store.set_environment()

from mlflow import MlflowClient  # noqa: E402
from mlflow.entities import Metric, Param, RunTag  # noqa: E402
from mlflow.exceptions import MlflowException  # noqa: E402
from mlflow.store.db import utils as database  # noqa: E402

# MLflow would try a database that is down for 101 seconds.
database.MAX_RETRY_COUNT = 1

log = logging.getLogger(__name__)


def _safe(name: str, length: int = 240) -> str:
    """MLflow refuses most punctuation, and names that read as relative paths."""
    safe = re.sub(r"[^\w\-./ ]|\.(?=\.|/|$)|^[./]|(?<=/)/|/$", "_", name)
    return safe if len(safe) <= length else safe[: length - 9] + "_" + hashlib.sha256(name.encode()).hexdigest()[:8]


def _flatten(config: Any) -> dict[str, str]:
    return {name: text[:6000] for name, text in flattened(config).items()}


def _store_key(outputs: Path) -> str:
    uri = store.tracking_uri(outputs)
    return (
        "local"
        if uri == store.local_uri(outputs)
        else hashlib.sha256(store.without_passwords(uri).encode()).hexdigest()
    )


def _first_cause(error: BaseException) -> str:
    """MLflow wraps a refused connection or a full disk in several layers of its own."""
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def _failure(uri: str, error: BaseException) -> str:
    """Messages repeat an address, whole or in pieces, so none is shown if that holds a password."""
    public = store.without_passwords(uri)
    return f"MLflow at {public} failed ({_first_cause(error) if public == uri else type(error).__name__})"


def _forget(marker: Path) -> None:
    marker.unlink(missing_ok=True)
    marker.with_suffix(".lock").unlink(missing_ok=True)


def _open_store(outputs: Path) -> MlflowClient:
    """Connect, follow a move of `outputs`, and close the runs whose process has died."""
    client = MlflowClient(store.tracking_uri(outputs))
    store.follow_move(outputs)
    for marker in (outputs / "active").glob("*.json"):
        try:
            with FileLock(marker.with_suffix(".lock"), timeout=0):
                word = json.loads(marker.read_text() or "{}")
                if word.get("store") != _store_key(outputs):
                    continue
                client.set_terminated(marker.stem, word["status"])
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
        self.uri, self.outputs = store.tracking_uri(outputs), outputs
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
            self._leave_word("KILLED")
            self._claim_artifacts(experiment.artifact_location)

    def _claim_artifacts(self, location: str) -> None:
        """In a shared database, the experiment's folder is that of whoever came first. MLflow has no call for this."""
        root = store.artifact_root(self.outputs)
        if location != root and store.is_artifact_root(location) and not store.is_server(self.uri):
            values = {"uri": f"{root}/{self.run_id}/artifacts", "run": self.run_id}
            with sqlalchemy.create_engine(self.uri, poolclass=sqlalchemy.NullPool).begin() as connection:
                connection.execute(sqlalchemy.text("UPDATE runs SET artifact_uri = :uri WHERE run_uuid = :run"), values)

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
        if (experiment := self.client.get_experiment_by_name(name)) is None:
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

    def _leave_word(self, status: str) -> None:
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
        points = [(name, step, value) for name, values in series.items() for step, value in enumerate(values)]
        self._log_batch(metrics=[Metric(_safe(name), float(value), now, step) for name, step, value in points])

    def log_files(self, folder: Path, paths: list[Path]) -> None:
        for path in paths:
            if self.run_id and not self.problem:
                with self._guarded():
                    self.client.log_artifact(
                        self.run_id, str(path), "/".join(path.relative_to(folder).parts[:-1]) or None
                    )

    def close_dead_runs(self) -> None:
        """For a parent whose workers may have been killed."""
        if self.run_id and not self.problem:
            with self._guarded():
                tidy_store(self.outputs)

    def close(self, status: str) -> None:
        if self.run_id is None:
            return
        is_skipped, status = status == "SKIPPED", status.replace("SKIPPED", "FINISHED")
        with self._guarded():
            self._leave_word(status)
        with self._guarded():
            self.client.set_terminated(self.run_id, status)
            # MLflow has no such status, and the parent's summary lists it.
            if is_skipped:
                self.client.delete_run(self.run_id)
            _forget(self._marker)
        self._lock.release()
