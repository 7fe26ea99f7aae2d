"""Where MLflow's store is, and the environment that MLflow needs. Does not import MLflow."""

import os
import re
from pathlib import Path
from urllib.parse import quote

ARTIFACTS = "mlartifacts"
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
    relative = re.fullmatch(r"sqlite:///(?![/:]|file:)(.+)", os.environ.get("MLFLOW_TRACKING_URI", ""))
    if relative:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{quote(Path.cwd().as_posix())}/{relative[1]}"


def without_passwords(text: str) -> str:
    """An address without its user, and without a password there or in its query."""
    # A named secret goes first, since it may hold an @ as well.
    without_query = re.sub(r"(?is)(://.*?)[?;][^@]*(pass|pwd|token|secret|key)[^=@]*=.*", r"\1", text)
    return re.sub(r"(?s)(?<=://)(?!/).*@", "", without_query)


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def artifact_root(outputs: Path) -> str:
    return (outputs / ARTIFACTS).as_uri()
