"""Runs that collide, die, or lose their disk."""

import errno
import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import pipeline as bo
from pipeline.run.results.folder import Record, read_frame
from tests.helpers import all_runs, mlflow_client, wait_for
from tests.run.background import exit_code, start

# One worker runs all tests that start the command in the background, so that they share its imports.
pytestmark = pytest.mark.xdist_group("background")

SMALL = ["budget=smoke", "stage=scores", "stage.repeats=1"]
THREE_FITS = [*SMALL, "stage.repeats=3", "model=cosine", "model.width=10", "inference=hmc", "inference.draws=100"]


def test_four_jobs_start_at_once_on_a_new_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs = [start(*SMALL, f"seed={seed}") for seed in range(4)]
    assert [exit_code(job) for job in jobs] == [0] * 4
    client = mlflow_client(tmp_path / "outputs")
    assert sorted(experiment.name for experiment in client.search_experiments()) == ["Default", "bayes-ood"]
    runs = all_runs(client)
    assert sorted(run.data.params["seed"] for run in runs) == ["0", "1", "2", "3"]
    assert {run.info.status for run in runs} == {"FINISHED"}


def test_an_interrupt_while_a_class_is_defined_is_an_interrupt_and_no_failure(cli, monkeypatch):
    class Interrupted:
        def __set_name__(self, owner, name):
            raise KeyboardInterrupt

    monkeypatch.setattr("pipeline.run.jobs.experiment.make_plan", lambda request: type("A", (), {"a": Interrupted()}))
    assert cli(*SMALL, "track=false", "hydra.run.dir=run")[0] == 130
    assert Record.read(Path("run")).status == "KILLED"


@pytest.fixture(scope="module")
def unbroken_metrics(tmp_path_factory):
    return bo.run(*THREE_FITS, f"paths.outputs={tmp_path_factory.mktemp('unbroken')}", track=False).metrics


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_killed_run_goes_on_to_the_numbers_of_an_unbroken_one(
    cli, tmp_path, empty_store, unbroken_metrics, how, code
):
    def cached_fits():
        return {path: path.stat().st_mtime_ns for path in Path("outputs/cache").glob("*.safetensors")}

    Path("outputs").mkdir()
    shutil.copy(empty_store, "outputs")
    process = start(*THREE_FITS, "hydra.run.dir=run")
    wait_for(cached_fits)
    os.kill(process.pid, how)
    assert exit_code(process) == code
    fits_before = cached_fits()

    assert cli(*THREE_FITS, "hydra.run.dir=run")[0] == 0
    assert fits_before.items() < cached_fits().items()
    assert sorted(run.info.status for run in all_runs(mlflow_client(tmp_path / "outputs"))) == ["FINISHED", "KILLED"]
    assert Record.read(tmp_path / "run/earlier-1").status == "KILLED"
    pd.testing.assert_frame_equal(read_frame(tmp_path / "run/metrics.csv"), unbroken_metrics)


def test_a_failed_experiment_stops_no_other(cli, tmp_path):
    words = ["experiments=[table_s1,fig7]", "require_full_data=true", "budget=smoke", "hydra.run.dir=run"]
    code, printed = cli("reproduce", "jobs=1", *words)
    assert code == 1
    assert "table_s1 failed" in printed
    assert "Traceback" in (tmp_path / "run/table_s1/run.log").read_text()
    statuses = {run.info.run_name: run.info.status for run in all_runs(mlflow_client(tmp_path / "outputs"))}
    assert statuses == {"reproduce": "FAILED", "table_s1": "FAILED", "fig7": "FINISHED"}
    assert set(read_frame(tmp_path / "run/claims.csv").query("experiment == 'table_s1'")["verdict"]) == {"not run"}


@pytest.mark.parametrize("writer", [(Figure, "savefig"), (Record, "write")])
@pytest.mark.parametrize(("number", "message"), [(errno.ENOSPC, "the disk is full"), (errno.EROFS, "read-only")])
def test_a_disk_that_refuses_gets_a_clear_error(cli, tmp_path, monkeypatch, writer, number, message):
    def refuse(content, path, **options):
        raise OSError(number, "refused", str(path))

    monkeypatch.setattr(*writer, refuse)
    code, printed = cli("budget=smoke")
    assert code == 1
    assert message in printed
    assert "Traceback" not in printed
    assert [run.info.status for run in all_runs(mlflow_client(tmp_path / "outputs"))] == ["FAILED"]


def test_an_outputs_folder_that_cannot_be_made_gets_a_clear_error(cli, tmp_path):
    (tmp_path / "file").touch()
    for mode in ([], ["-m", "seed=0,1"]):
        code, printed = cli(*mode, "paths.outputs=file/outputs")
        assert code == 1
        assert "a part of the path is a file" in printed


def test_a_reproduction_goes_without_data_that_cannot_be_had(cli, tmp_path):
    words = ["reproduce", "experiments=[rgpr_cifar10,table1]", "budget=smoke", "jobs=1", "hydra.run.dir=run"]
    code, printed = cli(*words)
    assert code == 0
    assert "rgpr_cifar10 skipped: cifar10 is not on disk" in printed
    claims = read_frame(tmp_path / "run/claims.csv").query("experiment == 'rgpr_cifar10'")
    assert set(claims["verdict"]) == {"not run"}
    assert cli(*words, "require_full_data=true")[0] == 1
