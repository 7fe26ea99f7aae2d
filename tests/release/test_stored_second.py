"""What the second release stored opens whole, and the same calls still give its scores."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

import pipeline as bo
from pipeline.run.results.folder import read_frame
from pipeline.run.tracking.model_files import pyfunc
from tests.helpers import ROOT, all_runs, mlflow_client
from tests.release import record_second as recorded

FIXTURES = ROOT / "tests/fixtures/release-2"
ROWS = pd.read_csv(ROOT / "tests/fixtures/release-0.1/rows.csv")


@pytest.fixture
def outputs(tmp_path):
    with tarfile.open(FIXTURES / "outputs.tar.xz") as archive:
        archive.extractall(tmp_path / "outputs")
    return tmp_path / "outputs"


def assert_as_recorded(found, name):
    expected = pd.read_csv(FIXTURES / f"{name}.csv").fillna({"reason": ""})
    pd.testing.assert_frame_equal(found, expected, rtol=1e-7, check_dtype=False)


@pytest.mark.parametrize("name", recorded.DETECTORS)
@pytest.mark.filterwarnings("ignore::pipeline.ConvergenceWarning")
def test_table_detectors_give_their_scores_when_loaded_saved_again_or_fitted_anew(tmp_path, name):
    loaded = bo.load_detector(FIXTURES / f"{name}.safetensors")
    loaded.save(tmp_path / "again")
    # That release called the local GP rbf.
    renamed = {"model": "local"} if name == "local" else {}
    # Chains amplify the rounding of another processor.
    fresh = [] if name == "sampled" else [recorded.fitted_on_table(name, **renamed)]
    for detector in (loaded, bo.load_detector(tmp_path / "again"), *fresh):
        assert_as_recorded(detector.assess(ROWS).assign(reason=detector.explain(ROWS)), name)


@pytest.mark.parametrize("scorer", recorded.NETWORK_SCORERS)
def test_network_detectors_give_their_scores_when_loaded_saved_again_or_fitted_anew(tmp_path, scorer):
    loaded = bo.load_detector(FIXTURES / f"network-{scorer}.safetensors", recorded.small_network())
    loaded.save(tmp_path / "again")
    again = bo.load_detector(tmp_path / "again", recorded.small_network())
    train, calibration, _ = recorded.points()
    # That release's knn always took the 50th neighbour, which a loaded detector keeps.
    refitted = bo.load_detector(tmp_path / "again", recorded.small_network()).fit(train, calibration)
    for detector in (loaded, again, refitted):
        assert detector.scorer == scorer
        assert_as_recorded(detector.assess(recorded.points()[2]), f"network-{scorer}")


def test_the_audits_folder_and_its_mlflow_model_give_their_scores(outputs):
    assert_as_recorded(bo.load_detector(outputs / "audit").assess(ROWS), "audit")
    assert_as_recorded(pyfunc.load_model(outputs / "audit/model").predict(ROWS), "audit")


def test_run_folders_are_reported_and_rerun_and_the_store_takes_new_runs(cli, outputs):
    (outputs / "audit/report.html").unlink()
    assert cli("report", outputs / "audit")[0] == 0
    assert "The saved detector is" in (outputs / "audit/report.html").read_text()
    assert cli("rerun", outputs / "table1", "hydra.run.dir=again")[0] == 0
    then, now = (read_frame(Path(folder, "metrics.csv")) for folder in (outputs / "table1", "again"))
    pd.testing.assert_frame_equal(now[list(then)], then, rtol=1e-7)
    assert [run.info.status for run in all_runs(mlflow_client(outputs))] == ["FINISHED"] * 3
