"""Open MLflow's web interface on the store that runs log to."""

import os
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import psutil

from pipeline.run.tracking import store
from pipeline.support.errors import InputError

_HOST = "127.0.0.1"


def _require_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno).lower() if isinstance(error, OSError) and error.errno else error
        raise InputError(f"port {port} cannot be used ({cause}); choose another with --port") from error


def _answers(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(_HOST, port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def _serve(command: list[str], port: int, page: str) -> None:
    server = subprocess.Popen(command)
    try:
        while server.poll() is None and not _answers(port):
            time.sleep(0.2)
        if server.poll() is None:
            print(f"Dashboard: http://{_HOST}:{port}{page} (Ctrl-C stops it)", flush=True)
        if server.wait():
            raise InputError("MLflow's server has stopped; its own message is above")
    except KeyboardInterrupt:
        # MLflow's command does not pass a signal on to the server that it starts.
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.terminate()
        server.wait()


def open_dashboard(outputs: Path, port: int) -> None:
    from pipeline.run.results.ownership import mark_killed_runs

    mark_killed_runs(outputs)
    uri = store.tracking_uri(outputs)
    if store.is_server(uri):
        print(f"Runs are logged to a tracking server. Its dashboard: {store.without_passwords(uri)}")
        return
    if uri == store.local_uri(outputs) and not (outputs / "mlflow.db").exists():
        raise InputError(f"{outputs} holds no runs yet; run bayes-ood reproduce first, or set paths.outputs")
    from pipeline.run.tracking.tracker import tidy_store

    experiment = tidy_store(outputs)
    _require_free(port)
    page = f"/bayes-ood#/experiments/{experiment}/runs" if experiment else "/bayes-ood"
    # Job execution would start several more processes, and take 1.9 GB instead of 0.4.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    # MLflow's own use of a deprecated module would bury the link.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:starlette.middleware.wsgi is deprecated")
    # On the command line, a password in the address would show in the list of processes.
    os.environ["MLFLOW_BACKEND_STORE_URI"] = uri
    # Uvicorn would announce the front page's address, and then every request.
    options = ["--host", _HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    options += ["--app-name", "bayes-ood"]
    artifacts = ["--artifacts-destination", store.artifact_root(outputs)]
    print("Starting MLflow…", flush=True)
    _serve([sys.executable, "-m", "mlflow", "server", *options, *artifacts], port, page)
