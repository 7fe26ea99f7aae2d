"""Open MLflow's web interface on the store that runs log to."""

import os
import sys
from pathlib import Path

from pipeline.errors import InputError
from pipeline.run.tracking import store


def open_dashboard(outputs: Path, port: int) -> None:
    uri = store.tracking_uri(outputs)
    if store.is_server(uri):
        print(f"Runs are logged to a tracking server. Its dashboard: {store.without_passwords(uri)}")
        return
    if uri == store.local_uri(outputs) and not (outputs / "mlflow.db").exists():
        raise InputError(f"{outputs} holds no runs yet; run bayes-ood reproduce first, or set paths.outputs")
    from pipeline.run.tracking.tracker import tidy_store

    experiment = tidy_store(outputs)
    # MLflow's front page leads to a view for language-model traces, which shows no runs.
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning" if experiment else ""
    # Job execution would start several more processes, and take 1.9 GB instead of 0.4.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    print(f"Dashboard: http://127.0.0.1:{port}{page} (Ctrl-C stops it)", flush=True)
    # On the command line, a password in the address would show in the list of processes.
    os.environ["MLFLOW_BACKEND_STORE_URI"] = uri
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    artifacts = ["--artifacts-destination", store.artifact_root(outputs)]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options, *artifacts])
