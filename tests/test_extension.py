"""A kernel, a scorer and an inference method join by one file and one YAML each, from `tests/outside`."""

import os
import subprocess
from types import SimpleNamespace

import pandas as pd
import pytest

import pipeline as bo
from pipeline.run.results.folder import Record, read_frame
from tests.helpers import COMMAND, ROOT, mixed_table, write_config
from tests.outside import box, subset

OUTSIDE = ["--config-dir", ROOT / "tests/outside/conf", "budget=smoke", "hydra.run.dir=run"]
AUDIT = ["experiment=audit", "dataset.path=t.csv", "dataset.target=label", "stage.resamples=20"]
AUDIT += ["~models.relu", "~models.erf", "~models.cosine"]


def aurocs(folder):
    return read_frame(folder / "metrics.csv").query("metric == 'auroc'").set_index(["model", "inference", "ood_set"])


def test_a_kernel_and_a_method_make_a_figure_and_are_cached(run, cli, tmp_path, monkeypatch):
    words = [*OUTSIDE, "model=rational", "inference=subset"]
    run(*words)
    first = aurocs(tmp_path / "run")
    assert first.loc["rational", "subset", "far"]["value"] > 0.99
    assert first["converged"].all()
    assert (tmp_path / "run/figures/map.png").exists()
    assert "needs the Gaussian likelihood" in cli(*words, "likelihood=bernoulli")[1]
    monkeypatch.setattr(subset.torch, "randperm", None)
    run(*words, "stage.grid=9")
    pd.testing.assert_frame_equal(aurocs(tmp_path / "run"), first)
    assert cli(*words, "inference.rows=11")[0] == 1


def test_all_three_and_scikit_learn_join_an_audit_and_ours_are_saved(run, cli, tmp_path):
    mixed_table().to_csv("t.csv", index=False)
    mixed_table(30, seed=1).assign(mass=9000).to_csv("far.csv", index=False)
    words = [*OUTSIDE, *AUDIT, "+model@models.rational=rational", "+scorer@scorers.box=box", "inference=subset"]
    words += [
        "inference.rows=40",
        "stage.network=rational",
        "+scorers.forest._target_=sklearn.ensemble.IsolationForest",
    ]
    words += ["+scorers.lof._target_=sklearn.neighbors.LocalOutlierFactor"]
    entries = []
    for choice in ("rational", "subset", "box"):
        run(*words, f"stage.choose={choice}")
        assert bo.load_detector("run").assess(pd.read_csv("far.csv"))["flag"].all()
        entries.append(len(list((tmp_path / "outputs/cache").glob("*.safetensors"))))
    # All fits come from the cache, but the chosen method's on the earlier rows, for its rate on the latest.
    assert entries == [entries[0], entries[0] + 1, entries[0] + 2]
    found = aurocs(tmp_path / "run").xs("synthetic far", level="ood_set")["value"]
    assert {("rational", "exact"), ("rational", "subset"), ("box", "baseline"), ("forest", "baseline")} < set(
        found.index
    )
    assert (len(found), found.min() > 0.8) == (12, True)
    assert "alpha" in pd.read_csv("run/tables/hyperparameters.csv")
    assert "forest is compared but never saved" in " ".join(Record.read(tmp_path / "run").notes)
    assert "would take pickle" in cli(*words, "stage.choose=forest", "hydra.run.dir=other")[1]

    command, environment = [COMMAND, "score", "run", "far.csv"], os.environ | {"PYTHONPATH": str(ROOT)}
    assert "--import" in subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert subprocess.check_output([*command, "--import", box.__name__], env=environment).count(b"True") == 30


def test_the_same_scorers_join_the_classifier_table(run, tmp_path):
    words = ["+scorer@scorers.box=box", "+scorers.forest._target_=sklearn.ensemble.IsolationForest", "~scorers.knn"]
    run(*OUTSIDE, "experiment=rgpr_mnist", *words)
    assert pd.read_csv("run/tables/rgpr_table.csv")["inference"].tolist()[-6:-3] == ["mahalanobis", "box", "forest"]
    assert aurocs(tmp_path / "run").loc["convnet", "box", "far_away"]["value"] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["stage.baselines=[knm]"], "unknown baseline 'knm'"),
        (["+scorers.tree._target_=sklearn.tree.DecisionTreeClassifier"], "is no scorer"),
        (["+scorers.rbf._target_=sklearn.svm.OneClassSVM"], "is named rbf"),
    ],
)
def test_what_is_no_scorer_is_refused(cli, words, message):
    code, printed = cli(*AUDIT, *words)
    assert (code, message in printed) == (1, True)


def bare_fit(model, x, y, likelihood, seed):
    return SimpleNamespace(predict=bo.exact_gp(model + bo.linear_kernel(), x, y, likelihood).predict)


def test_a_plain_function_runs_but_its_unknown_posterior_does_not_count_as_converged(cli, tmp_path):
    write_config(tmp_path / "mine", "inference/bare", "_target_: tests.test_extension.bare_fit")
    code, printed = cli("--config-dir", "mine", "inference=bare", *OUTSIDE[2:])
    assert (code, "does not count as converged" in printed) == (0, True)
    assert not aurocs(tmp_path / "run")["converged"].any()
