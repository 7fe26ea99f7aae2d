import hashlib

import pytest

import pipeline as bo
from pipeline.datasets.checkpoints import CHECKPOINTS, checkpoint_file
from pipeline.support.errors import DataUnavailableError


def test_a_checkpoint_is_downloaded_on_demand_and_checked_whenever_it_is_used(tmp_path, web, monkeypatch):
    monkeypatch.setitem(CHECKPOINTS, 20, web("wrong/"))
    with pytest.raises(DataUnavailableError, match=r"ResNet-20 is not on disk.*wrong checksum"):
        checkpoint_file(20, tmp_path / "data")
    monkeypatch.setitem(CHECKPOINTS, 20, web(""))
    path, sha256 = checkpoint_file(20, tmp_path / "data")
    assert (path.read_bytes(), sha256) == (b"right", hashlib.sha256(b"right").hexdigest())
    path.write_bytes(b"other")
    with pytest.raises(bo.InputError, match="another checkpoint"):
        checkpoint_file(20, tmp_path / "data")
