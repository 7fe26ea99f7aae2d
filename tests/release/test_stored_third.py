"""What the third release stored opens whole, with its scores."""

import tarfile

import pandas as pd
import pytest

import pipeline as bo
from pipeline.run.results.report import write_report
from pipeline.run.tracking.model_files import pyfunc
from tests.helpers import ROOT, mixed_table
from tests.release import record_third as recorded
from tests.release.record_second import points, small_network

FIXTURES = ROOT / "tests/fixtures/release-3"
DETECTORS = {
    "texts": lambda: (FIXTURES / "bert", recorded.new_texts()),
    "pictures": lambda: (FIXTURES / "vit", recorded.new_pictures()),
    "network": lambda: (small_network(), points()[2]),
    "table": lambda: (None, recorded.new_rows()),
}


def assert_as_recorded(found, name):
    expected = pd.read_csv(FIXTURES / f"{name}.csv")
    columns = ["score", "p_value", "flag"]
    tolerance = 1e-3 if name in ("texts", "pictures") else 1e-7
    pd.testing.assert_frame_equal(found[columns], expected[columns], rtol=tolerance)


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_detectors_give_their_scores_when_loaded_or_saved_again(tmp_path, name):
    model, inputs = DETECTORS[name]()
    loaded = bo.load_detector(FIXTURES / f"{name}.safetensors", model)
    loaded.save(tmp_path / "again")
    for detector in (loaded, bo.load_detector(tmp_path / "again", model)):
        assert_as_recorded(detector.assess(inputs), name)


def test_a_detector_that_was_named_rbf_stays_the_local_gp_in_an_update():
    detector = bo.load_detector(FIXTURES / "rbf.safetensors")
    assert detector.model == "local"
    assert_as_recorded(detector.update(mixed_table(40)[30:]).assess(recorded.new_rows()), "rbf_updated")


def test_a_networks_detector_keeps_its_test_of_each_feature(tmp_path):
    bo.load_detector(FIXTURES / "network.safetensors", small_network()).save(tmp_path / "again")
    columns = bo.load_detector(tmp_path / "again", small_network()).drift(points()[0]).columns
    expected = pd.read_csv(FIXTURES / "network_drift.csv", index_col=0)
    pd.testing.assert_frame_equal(columns[["p_value", "effect"]], expected[["p_value", "effect"]], rtol=1e-6)


def test_a_detector_of_pictures_from_before_the_patches_says_to_fit_again():
    model, pictures = DETECTORS["pictures"]()
    with pytest.raises(bo.InputError, match=r"no patches.*fit it again"):
        bo.load_detector(FIXTURES / "pictures.safetensors", model).locate(pictures)


def test_a_detector_that_cuts_texts_says_to_fit_again():
    with pytest.warns(UserWarning, match=r"cut to 24 tokens.*Fit it again"):
        bo.load_detector(FIXTURES / "texts.safetensors", FIXTURES / "bert").assess(recorded.new_texts())


def test_an_audit_opens_and_its_model_no_longer_quotes_training_cells(tmp_path):
    with tarfile.open(FIXTURES / "run.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert_as_recorded(bo.load_detector(tmp_path / "run").assess(recorded.new_rows()), "audit")
    assert bo.load_run(tmp_path / "run").tables["answer"].iloc[0, 1] in write_report(tmp_path / "run").read_text()
    served = pyfunc.load_model(tmp_path / "run/model").predict(recorded.new_rows())
    assert_as_recorded(served, "audit")
    assert served["reason"][4] == "mass is unusual"
