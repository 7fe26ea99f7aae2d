"""A real MLflow server on loopback, and a store that moves."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import pytest

from pipeline.run.jobs import experiment
from pipeline.run.results.folder import Record
from pipeline.run.tracking import tracker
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

        words = ["experiments=[table1,fig7]", "budget=smoke", "hydra/launcher=submitit_local", "hydra.run.dir=cluster"]
        assert cli("reproduce", *words)[0] == 0
        assert len(list(Path("cluster/.submitit").rglob("*_result.pkl"))) == 2
        runs = {run.info.run_name: run for run in all_runs(client)}
        assert {run.info.status for run in runs.values()} == {"FINISHED"}
        for name in ("table1", "fig7"):
            assert runs[name].data.tags["mlflow.parentRunId"] == runs["reproduce"].info.run_id
            assert client.list_artifacts(runs[name].info.run_id, "tables")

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


def test_the_dashboard_names_the_option_for_a_port_that_is_taken(cli):
    assert cli("budget=smoke", "stage=scores", "stage.repeats=1")[0] == 0
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, printed = cli("dashboard", "--port", taken.getsockname()[1])
    assert (code, "--port" in printed, "http" in printed) == (1, True, False)


@pytest.mark.parametrize(
    "uri",
    [
        "http://ada:hun/ter2@127.0.0.1:{port}",
        "http://ada:hun@ter2@127.0.0.1:{port}/path",
        "postgresql://ada:hun%20ter2@127.0.0.1:{port}/runs",
        "postgresql://127.0.0.1:{port}/runs?user=ada&password=hun@ter2",
    ],
)
def test_a_password_is_never_shown_or_stored(cli, tmp_path, monkeypatch, uri):
    # Nothing is to connect: a mangled address might lead anywhere.
    def refuse(address):
        raise OSError(f"cannot parse {address[:20]} in {address}")

    monkeypatch.setattr(tracker, "MlflowClient", refuse)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := uri.format(port=1))
    code, printed = cli("budget=smoke", f"+hydra.job.env_set.ADDRESS='{uri}'")
    texts = [printed, cli("dashboard")[1], *(path.read_text() for path in tmp_path.rglob("run.*"))]
    assert (code, len(texts), "127.0.0.1:1" in texts[0], "127.0.0.1:1" in texts[1]) == (0, 4, True, True)
    assert [text for text in texts if "ada:hun" in text or "ter2" in text] == []


def test_a_database_that_is_down_is_tried_once(cli, tmp_path, monkeypatch):
    (tmp_path / "broken.db").mkdir()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///broken.db")
    monkeypatch.setattr(tracker.database, "time", SimpleNamespace(sleep=pytest.fail, time=time.time))
    code, printed = cli("budget=smoke")
    assert (code, "results still go to the run's folder" in printed) == (0, True)


def test_users_of_one_database_keep_their_own_artifacts_under_the_named_experiment(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/shared.db")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "our study")
    for user in ("first", "second"):
        assert cli("budget=smoke", f"paths.outputs={user}")[0] == 0
        assert len(list(Path(user).glob("mlartifacts/*/artifacts/figures/map.png"))) == 1
    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("our study").experiment_id])
    assert [len(client.list_artifacts(run.info.run_id, "figures")) for run in runs] == [2, 2]
