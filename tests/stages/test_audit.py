import io
import subprocess

import numpy as np
import pandas as pd
import pytest

import pipeline as bo
from pipeline.datasets.schema import Schema
from pipeline.datasets.user_data import UserData
from pipeline.run.results.folder import Record, read_frame
from pipeline.stages.audit.splits import split
from tests.helpers import COMMAND, mixed_table

AUDIT = ["experiment=audit", "budget=smoke", "stage.resamples=50", "hydra.run.dir=run"]


def test_the_parts_share_no_row_and_a_held_out_class_is_never_trained_on():
    y = pd.Series(np.arange(300) % 4)
    splits = split(
        UserData(pd.DataFrame({"a": np.arange(300.0)}), y, Schema(["a"], {"a": ""})), "classification", 0.05, 3, seed=0
    )
    assert sorted(np.concatenate(list(splits.rows.values()))) == list(range(300))
    assert len(splits.folds) == 3
    for name, fold in splits.folds.items():
        parts = np.concatenate([fold.train, *fold.inside.values(), *fold.outside.values(), splits.rows["calibration"]])
        assert sorted(parts) == list(range(300))
        assert int(name.split()[1]) not in set(y[fold.train])


def test_the_saved_detector_scores_alike_in_a_new_process(cli, tmp_path):
    mixed_table().to_csv("train é.csv", index=False)
    assert cli(*AUDIT, "dataset.path=train é.csv", "dataset.target=label", "stage.choose=rbf")[0] == 0
    assert "The saved detector is rbf." in Record.read(tmp_path / "run").summary
    # Enough rows for several chunks, saved in another dialect and order.
    new = pd.concat([mixed_table(50, seed=1)] * 600, ignore_index=True)
    new.iloc[:, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    printed = subprocess.check_output([COMMAND, "score", "run", "new.csv", "--keep", "sample_id"], text=True)
    expected = pd.concat([new["sample_id"], bo.load_detector("run").assess(new)], axis=1)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, rtol=1e-9)

    new.astype(str).assign(mass=[*new["mass"][:-1], "lost"]).to_csv("bad.csv", index=False)
    code, message = cli("score", "run/detector", "bad.csv", "--out", "scores.csv")
    assert (code, (tmp_path / "scores.csv").exists()) == (1, False)
    assert "bad.csv, row 30001, column 'mass'" in message


@pytest.mark.parametrize(("shift", "sentence"), [(0, "No prior works"), (8, "Uncertainty detects")])
def test_the_verdict_follows_the_data(cli, tmp_path, shift, sentence):
    x, outside = np.random.default_rng(0).normal(size=(2, 150, 4))
    np.savez("in.npz", x=x)
    np.save("out.npy", outside + shift)
    assert cli(*AUDIT, "dataset=arrays", "dataset.path=in.npz", "dataset.ood_path=out.npy")[0] == 0
    assert Record.read(tmp_path / "run").summary.startswith(sentence)
    assert cli("score", "run", "out.npy", "--out", "scores.csv")[0] == 0
    assert (pd.read_csv("scores.csv")["flag"].mean() > 0.9) == bool(shift)


def test_regression_with_a_network_and_inducing_points(cli, tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 2))
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": 100 + 10 * x[:, 0]}).to_parquet("t.parquet")
    words = ["dataset.path=t.parquet", "dataset.target=y", "stage.max_exact_rows=20", "stage.choose=rgpr"]
    code, printed = cli(*AUDIT, *words, "inference=rgpr", "inference.recipe.epochs=100")
    assert code == 0
    assert "The GPs are approximate" in printed
    errors = read_frame(tmp_path / "run/metrics.csv").query("metric == 'test_mse'")
    assert set(errors["inference"]) == {"approximate", "rgpr", "baseline"}
    # The target's variance is 100.
    assert errors["value"].max() < 25
    assert bo.load_detector("run").assess([[1.0, 0.0]])["prediction"][0] == pytest.approx(110, abs=2)


@pytest.mark.draws
def test_users_text_stays_text(cli, tmp_path):
    names = ["=1+1", r"<b>$\bad_{50%}$ & co", "plain"]
    x = np.random.default_rng(0).normal(size=(150, 2)) + 5 * (np.arange(150) % 3)[:, None]
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": names * 50}).to_csv("t.csv", index=False)
    assert cli(*AUDIT, "dataset.path=t.csv", "dataset.target=label", "stage.hyperparameters=fixed")[0] == 0
    page = (tmp_path / "run/report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert r"\${\textbackslash}bad\_\{50\%\}\$" in (tmp_path / "run/tables/audit.tex").read_text()
    assert cli("score", "run", "t.csv", "--out", "scores.csv")[0] == 0
    assert set(pd.read_csv("scores.csv")["prediction"]) == {"'=1+1", *names[1:]}
