"""Where MLflow's store is, and the environment that MLflow needs. Does not import MLflow."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

_ARTIFACTS = "mlartifacts"
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # The tracker reports a failure in one line, where MLflow would print a traceback.
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow's own defaults would stall a run for minutes on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "PGCONNECT_TIMEOUT": "5",
}


def set_environment() -> None:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def local_uri(outputs: Path) -> str:
    return f"sqlite:///{quote((outputs / 'mlflow.db').as_posix())}"


def tracking_uri(outputs: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_uri(outputs)


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "bayes-ood"


def fix_uri() -> None:
    """Make a relative SQLite address absolute, before anything changes the working folder."""
    if relative := re.fullmatch(r"sqlite:///(?![/:]|file:)(.+)", os.environ.get("MLFLOW_TRACKING_URI", "")):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{quote(Path.cwd().as_posix())}/{relative[1]}"


def without_passwords(text: str) -> str:
    """An address without its user, and without a password there or in its query."""
    # A named secret goes first, since it may hold an @ as well.
    named = re.sub(r"(?is)(://.*?)[?;][^@]*(pass|pwd|token|secret|key)[^=@]*=.*", r"\1", text)
    return re.sub(r"(?s)(?<=://)(?!/).*@", "", named)


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def artifact_root(outputs: Path) -> str:
    return (outputs / _ARTIFACTS).as_uri()


def is_artifact_root(location: str) -> bool:
    return location.startswith("file:") and location.endswith(f"/{_ARTIFACTS}")


def follow_move(outputs: Path) -> None:
    """MLflow stores absolute artifact paths, and has no call to change them. Point ours at `outputs`."""
    if not (outputs / "mlflow.db").exists():
        return
    root = artifact_root(outputs)
    with closing(sqlite3.connect(outputs / "mlflow.db", timeout=60)) as database, database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone():
            return
        query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for (old,) in database.execute(query, [f"file:%/{_ARTIFACTS}"]).fetchall():
            if old != root:
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?", [root, old]
                )
                database.execute("UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?)", [old + "/", root + "/"])
        # A registered model follows its run, which an earlier release may have moved without it.
        for column in ("source", "storage_location"):
            query = f"SELECT DISTINCT {column} FROM model_versions WHERE {column} LIKE ?"
            for (old,) in database.execute(query, [f"file:%/{_ARTIFACTS}/%"]).fetchall():
                rest = old.rpartition(f"/{_ARTIFACTS}/")[2]
                if old != f"{root}/{rest}" and (outputs / _ARTIFACTS / rest.partition("/")[0]).exists():
                    update = f"UPDATE model_versions SET {column} = ? WHERE {column} = ?"
                    database.execute(update, [f"{root}/{rest}", old])
