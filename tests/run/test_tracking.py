"""A real MLflow server on loopback, and a store that moves."""

import os
import shutil
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import pytest

import pipeline as bo
from pipeline.run.jobs import experiment
from pipeline.run.results.folder import Record
from pipeline.run.tracking import tracker
from pipeline.run.tracking.tracker import MlflowClient
from tests.helpers import all_runs, mlflow_client, wait_for
from tests.run.background import start

pytestmark = pytest.mark.xdist_group("background")

SMALL = ["budget=smoke", "stage=scores", "stage.repeats=1"]


def get(url):
    with suppress(OSError), urlopen(url, timeout=10) as response:
        return response.read()


def runs_of(client, experiment_name):
    return client.search_runs([client.get_experiment_by_name(experiment_name).experiment_id])


@pytest.fixture(scope="module")
def server(tmp_path_factory, empty_store):
    """The dashboard, on a store that was moved after its one run. Being MLflow's server, it takes new runs too."""
    outputs = tmp_path_factory.mktemp("outputs")
    shutil.copy(empty_store, outputs)
    bo.run("budget=smoke", f"paths.outputs={outputs}")
    moved = outputs.rename(tmp_path_factory.mktemp("elsewhere") / "déjà vu")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = start("dashboard", f"paths.outputs={moved}", "--port", port)

    def kill():
        if process.is_alive():
            os.killpg(process.pid, signal.SIGKILL)
        process.join()

    try:
        wait_for(lambda: get(f"http://127.0.0.1:{port}/health"))
        yield SimpleNamespace(address=f"http://127.0.0.1:{port}", outputs=moved, kill=kill)
    finally:
        kill()


def test_the_dashboard_shows_figures_after_a_move(server):
    (run,) = all_runs(mlflow_client(server.outputs))
    picture = get(f"{server.address}/get-artifact?path=figures/map.png&run_uuid={run.info.run_id}")
    assert picture == next(server.outputs.glob("runs/*/figures/map.png")).read_bytes()


def test_a_server_gets_everything_and_its_loss_costs_no_result(server, cli, tmp_path, monkeypatch):
    """It kills the server, and so comes last of the tests that use that."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.address)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "over HTTP")
    assert cli("budget=smoke")[0] == 0
    client = MlflowClient(server.address)
    (run,) = runs_of(client, "over HTTP")
    assert run.info.status == "FINISHED"
    assert run.info.artifact_uri.startswith("mlflow-artifacts:")
    assert any(name.endswith("auroc") for name in run.data.metrics)
    assert "figures/map.png" in [file.path for file in client.list_artifacts(run.info.run_id, "figures")]
    assert not (tmp_path / "outputs/mlflow.db").exists()

    words = ["experiments=[table1]", "budget=smoke", "hydra/launcher=submitit_local", "hydra.run.dir=cluster"]
    assert cli("reproduce", *words)[0] == 0
    assert len(list(Path("cluster/.submitit").rglob("*_result.pkl"))) == 1
    runs = {run.info.run_name: run for run in runs_of(client, "over HTTP")}
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert runs["table1"].data.tags["mlflow.parentRunId"] == runs["reproduce"].info.run_id
    assert client.list_artifacts(runs["table1"].info.run_id, "tables")

    def kill_and_make_plan(request, make_plan=experiment.make_plan):
        server.kill()
        return make_plan(request)

    monkeypatch.setattr(experiment, "make_plan", kill_and_make_plan)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    for folder in ("goes away", "is down"):
        code, printed = cli("budget=smoke", f"hydra.run.dir={folder}")
        assert code == 0
        assert "results still go to the run's folder" in printed
        assert (tmp_path / folder / "figures/map.png").exists()
        assert server.address in Record.read(tmp_path / folder).notes[-1]


def test_the_dashboard_names_the_option_for_a_port_that_is_taken(cli):
    assert cli(*SMALL)[0] == 0
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, printed = cli("dashboard", "--port", taken.getsockname()[1])
    assert code == 1
    assert "--port" in printed
    assert "http" not in printed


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
    uri = uri.format(port=1)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    code, printed_by_run = cli(*SMALL, f"+hydra.job.env_set.ADDRESS='{uri}'", "hydra.run.dir=run")
    assert code == 0
    _, printed_by_dashboard = cli("dashboard")
    assert "127.0.0.1:1" in printed_by_run
    assert "127.0.0.1:1" in printed_by_dashboard
    texts = [printed_by_run, printed_by_dashboard, Path("run/run.json").read_text(), Path("run/run.log").read_text()]
    assert [text for text in texts if "ada:hun" in text or "ter2" in text] == []


def test_a_database_that_is_down_is_tried_once(cli, tmp_path, monkeypatch):
    (tmp_path / "broken.db").mkdir()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///broken.db")
    monkeypatch.setattr(tracker.database, "time", SimpleNamespace(sleep=pytest.fail, time=time.time))
    code, printed = cli(*SMALL)
    assert code == 0
    assert "results still go to the run's folder" in printed


def test_users_of_one_database_keep_their_own_artifacts_under_the_named_experiment(
    cli, tmp_path, monkeypatch, empty_store
):
    uri = f"sqlite:///{shutil.copy(empty_store, tmp_path / 'shared.db')}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "our study")
    for user in ("first", "second"):
        assert cli("budget=smoke", f"paths.outputs={user}")[0] == 0
        assert len(list(Path(user).glob("mlartifacts/*/artifacts/figures/map.png"))) == 1
    client = MlflowClient(uri)
    runs = runs_of(client, "our study")
    assert [len(client.list_artifacts(run.info.run_id, "figures")) for run in runs] == [2, 2]
