"""What release 0.1 stored opens whole."""

import tarfile

import pandas as pd
import pytest

import pipeline as bo
from tests.helpers import ROOT, all_runs, mlflow_client
from tests.release.record import DETECTORS

FIXTURES = ROOT / "tests/fixtures/release-0.1"


@pytest.mark.parametrize("name", DETECTORS)
def test_detectors_give_the_scores_they_gave_also_when_saved_again(cli, name):
    expected = pd.read_csv(FIXTURES / f"{name}.csv")
    assert cli("score", FIXTURES / f"{name}.safetensors", FIXTURES / "rows.csv", "--out", "scores.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), expected, rtol=1e-7)
    bo.load_detector(FIXTURES / f"{name}.safetensors").save("again")
    again = bo.load_detector("again")
    pd.testing.assert_frame_equal(again.assess(pd.read_csv(FIXTURES / "rows.csv")), expected, rtol=1e-7)
    assert again.is_approximate_ == (name == "inducing")


def test_the_mlflow_store_keeps_its_run_and_takes_new_ones(cli, tmp_path):
    with tarfile.open(FIXTURES / "mlflow-store.tar.xz") as archive:
        archive.extractall(tmp_path / "outputs")
    assert cli("budget=smoke", "stage=scores", "stage.repeats=1")[0] == 0
    client = mlflow_client(tmp_path / "outputs")
    runs = {run.info.run_name: run for run in all_runs(client)}
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 2
    old = runs["table1"]
    table = pd.read_csv(client.download_artifacts(old.info.run_id, "tables/table1.csv", str(tmp_path)))
    assert old.data.metrics["rbf/exact/bound"] == pytest.approx(table["bound"][0])
    assert old.data.params["likelihood.variance"] == "0.3"
