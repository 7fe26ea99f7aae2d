"""Runs that collide, die, or lose their disk."""

import errno
import signal
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import pipeline as bo
from pipeline.run.results.folder import Record, read_frame
from tests.helpers import COMMAND, all_runs, mlflow_client, wait_for

SMALL = ["budget=smoke", "stage=scores", "stage.repeats=1"]


def test_four_jobs_start_at_once_on_a_new_store(tmp_path):
    jobs = [subprocess.Popen([COMMAND, *SMALL, f"seed={seed}"], cwd=tmp_path) for seed in range(4)]
    assert [job.wait() for job in jobs] == [0] * 4
    client = mlflow_client(tmp_path / "outputs")
    assert sorted(experiment.name for experiment in client.search_experiments()) == ["Default", "bayes-ood"]
    assert sorted((run.data.params["seed"], run.info.status) for run in all_runs(client)) == [
        (str(seed), "FINISHED") for seed in range(4)
    ]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_goes_on_to_the_numbers_of_an_unbroken_one(cli, tmp_path, how):
    words = [*SMALL, "stage.repeats=3", "model=cosine", "inference=hmc", "inference.draws=100"]
    words += ["dataset.test_size=200", "hydra.run.dir=run"]
    # A shell starts background jobs with Ctrl-C ignored, and their children would inherit that.
    process = subprocess.Popen([COMMAND, *words], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: list(Path("outputs/cache").glob("*.safetensors")))
    process.send_signal(how)
    assert process.wait() == (-how if how == signal.SIGKILL else 128 + how)
    kept = {path: path.stat().st_mtime_ns for path in Path("outputs/cache").glob("*.safetensors")}

    assert cli(*words)[0] == 0
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert sorted(run.info.status for run in all_runs(mlflow_client(tmp_path / "outputs"))) == ["FINISHED", "KILLED"]
    assert Record.read(tmp_path / "run/earlier-1").failure
    bo.run(*words[:-1], "paths.outputs=other", "hydra.run.dir=unbroken", track=False)
    pd.testing.assert_frame_equal(*(read_frame(tmp_path / name / "metrics.csv") for name in ("run", "unbroken")))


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
    assert (code, "rgpr_cifar10 skipped: cifar10 is not on disk" in printed) == (0, True)
    claims = read_frame(tmp_path / "run/claims.csv").query("experiment == 'rgpr_cifar10'")
    assert (set(claims["verdict"]), set(claims["experiment"])) == ({"not run"}, {"rgpr_cifar10"})
    assert cli(*words, "require_full_data=true")[0] == 1
