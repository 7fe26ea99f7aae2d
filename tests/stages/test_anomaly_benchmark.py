import numpy as np
import pytest

import pipeline as bo


def write_set(path, shift):
    x, y = np.random.default_rng(0).normal(size=(260, 3)), np.arange(260) < 60
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, X=x + shift * y[:, None], y=y.astype(int))


def test_sets_on_disk_are_measured_beside_the_published_figures(run, tmp_path):
    write_set(tmp_path / "data/adbench/45_wine.npz", 9)
    write_set(tmp_path / "data/adbench/own.npz", 0)
    result = run("experiment=adbench", "repeats=1")
    assert "'1_ALOI'" in " ".join(result.record.notes)
    found = result.metrics.query("metric == 'auroc'").set_index(["model", "ood_set"])["value"]
    assert found["local", "45_wine"] == found["knn", "45_wine"] == found["local", "shared"] == 1
    assert found["local", "own"] == pytest.approx(0.5, abs=0.1)
    assert found["local", "mean"] == pytest.approx((1 + found["local", "own"]) / 2)
    assert found["KCM", "shared"] == 0.9756
    assert ("KCM", "mean") not in found
    (tmp_path / "data/adbench/own.npz").write_text("<html>")
    with pytest.raises(bo.InputError, match="is no ADBench file"):
        run("experiment=adbench", "dataset.sets=[own]")
