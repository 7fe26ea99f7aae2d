"""A real MLflow server on loopback, and a store that moves."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from pipeline.run.jobs import experiment
from pipeline.run.results.folder import Record
from pipeline.run.tracking.tracker import MlflowClient
from tests.helpers import COMMAND, all_runs, mlflow_client, wait_for


def get(url):
    with suppress(OSError), urlopen(url, timeout=10) as response:
        return response.read()


@contextmanager
def serving(*command):
    """Yields the server's address, and a function that kills it."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = subprocess.Popen([*command, "--port", str(port)], env=environment, start_new_session=True)

    def kill():
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()

    try:
        wait_for(lambda: get(f"http://127.0.0.1:{port}/health"))
        yield f"http://127.0.0.1:{port}", kill
    finally:
        kill()


def test_a_server_gets_everything_and_its_loss_costs_no_result(cli, tmp_path, monkeypatch):
    options = ["--backend-store-uri", "sqlite:///server.db", "--host", "127.0.0.1", "--workers", "1"]
    with serving(sys.executable, "-m", "mlflow", "server", *options) as (address, kill):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        assert cli("budget=smoke")[0] == 0
        client = MlflowClient(address)
        (run,) = all_runs(client)
        assert run.info.status == "FINISHED"
        assert any(name.endswith("auroc") for name in run.data.metrics)
        assert "figures/map.png" in [file.path for file in client.list_artifacts(run.info.run_id, "figures")]
        assert not (tmp_path / "outputs/mlflow.db").exists()

        make_plan = experiment.make_plan
        monkeypatch.setattr(experiment, "make_plan", lambda request: kill() or make_plan(request))
        for folder in ("goes away", "is down"):
            code, printed = cli("budget=smoke", f"hydra.run.dir={folder}")
            assert code == 0
            assert "results still go to the run's folder" in printed
            assert (tmp_path / folder / "figures/map.png").exists()
            assert address in Record.read(tmp_path / folder).notes[-1]


def test_the_dashboard_shows_figures_after_a_move(cli, tmp_path):
    assert cli("budget=smoke")[0] == 0
    moved = Path("outputs").rename(tmp_path / "déjà vu")
    with serving(COMMAND, "dashboard", f"paths.outputs={moved}") as (address, _):
        (run,) = all_runs(mlflow_client(moved))
        picture = get(f"{address}/get-artifact?path=figures/map.png&run_uuid={run.info.run_id}")
    assert picture == next(moved.glob("runs/*/figures/map.png")).read_bytes()
