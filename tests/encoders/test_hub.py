import pytest

from pipeline.encoders.hub import locate
from tests.helpers import ROOT


def test_a_folders_revision_is_the_one_that_a_stored_detector_holds():
    folder = ROOT / "tests/fixtures/encoder-v3"
    revision = locate(folder / "model").revision
    assert len(revision) == 40
    assert revision.encode() in (folder / "detector.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("changed", "counts"),
    [("model.safetensors", True), ("vocab.txt", True), ("1_Pooling/config.json", True), ("README.md", False)],
)
def test_a_folders_revision_changes_with_the_files_that_decide_its_features(tmp_path, changed, counts):
    """Or the cache would give the encodings of the model that was there before."""
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / changed).write_text("before")
    before = locate(tmp_path).revision
    (tmp_path / changed).write_text("after")
    assert (locate(tmp_path).revision != before) == counts
