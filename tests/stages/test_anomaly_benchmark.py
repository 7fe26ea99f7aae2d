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
    auroc = result.metrics.query("metric == 'auroc'").set_index(["model", "ood_set"])["value"]
    assert auroc["local", "45_wine"] == auroc["knn", "45_wine"] == auroc["local", "shared"] == 1
    assert auroc["local", "own"] == pytest.approx(0.5, abs=0.1)
    assert auroc["local", "mean"] == pytest.approx((1 + auroc["local", "own"]) / 2)
    assert auroc["KCM", "shared"] == 0.9756
    assert ("KCM", "mean") not in auroc
    (tmp_path / "data/adbench/own.npz").write_text("<html>")
    with pytest.raises(bo.InputError, match="is no ADBench file"):
        run("experiment=adbench", "dataset.sets=[own]")


def test_a_folder_of_split_tables_gives_paired_leads(run, tmp_path):
    random = np.random.default_rng(0)
    labels = np.arange(100) < 30
    for name, shift in {"easy": 9, "fair": 1, "sub/blind": 0}.items():
        path = tmp_path / f"tables/{name}.npz"
        path.parent.mkdir(exist_ok=True)
        train, test = random.normal(size=(2, 100, 3))
        np.savez(path, train=train, test=test + shift * labels[:, None], test_labels=labels)
    metrics = run("experiment=macrodata", "dataset.path=tables").metrics
    auroc = metrics.query("metric == 'auroc' and ood_set != 'mean'").pivot_table("value", "ood_set", "model")
    assert (auroc.loc["easy", ["views", "views_knn", "nearest", "knn"]] == 1).all()
    lead = metrics.query("metric == 'lead' and model == 'knn'").iloc[0]
    differences = auroc["views"] - auroc["knn"]
    assert [lead["value"], lead["error"]] == pytest.approx([differences.mean(), differences.sem()], abs=1e-5)
    np.savez(tmp_path / "tables/easy.npz", X=train)
    with pytest.raises(bo.InputError, match="must hold the arrays train"):
        run("experiment=macrodata", "dataset.path=tables")
    with pytest.raises(bo.InputError, match="holds no NPZ files"):
        run("experiment=macrodata")
