"""From a folder of pictures, a file of texts or a user's own network to a report, a detector and a served model."""

import base64
import html
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import pipeline as bo
from pipeline.encoders.text_encoder import TextEncoder
from pipeline.run.tracking.model_files import pyfunc
from tests import encoders
from tests.detection.test_whole_inputs import exposures

QUICK = ["experiment=audit", "budget=smoke", "stage.resamples=20", "stage.hyperparameters=fixed", "stage.baselines=[]"]
QUICK += ["~models.relu", "~models.erf", "~models.cosine", "stage.class_folds=1"]
HOSTILE = "=<script>zebra</script> $quartz$ {{ violin }}"


def write_texts(path, rows):
    pd.DataFrame(rows, columns=["Query", "topic"]).to_csv(path, index=False)


@pytest.mark.draws
def test_a_folder_of_pictures_becomes_a_report_and_a_detector_that_is_scored_and_served(cli, tiny_vit, monkeypatch):
    encoders.picture_folder(Path("photos"), 150)
    encoders.picture_folder(Path("photos/red"), 1, colours={"$stray$": (250, 250, 250)})
    Path("photos/red/broken.jpg").write_bytes(b"\xff\xd8\xff")
    words = ["dataset=images", "dataset.path=photos", f"dataset.encoder={tiny_vit}", "hydra.run.dir=run", "track=false"]
    assert cli(*QUICK, *words)[0] == 0
    result = bo.load_run("run")
    assert {"blur", "noise", "darkness"} < set(result.metrics["ood_set"])
    assert {"views", "nearest_cosine", "relative_mahalanobis", "layer_1", "rbf"} < set(result.metrics["model"])
    assert "layers" in result.figures
    page = Path("run/report.html").read_text()
    assert "red/broken.jpg" in page
    order = ["What the saved detector flags", "to a separate fit without it", "--maps FOLDER", "red/$stray$/000.png"]
    order += ["where it is unusual", "Nearest ordinary input", "Check it first", "Does Bayesian uncertainty work"]
    assert sorted(order, key=page.index) == order
    assert pd.read_csv("run/unusual_inputs.csv")["input"][0] == "red/$stray$/000.png"

    encoders.picture_folder(Path("new"), 20, 1, {"blue": (30, 30, 220), "red": encoders.COLOURS["red"]})
    assert cli("score", "run", "new", "--explain", "--out", "scores.csv")[0] == 0
    scores = pd.read_csv("scores.csv", index_col="path")
    assert scores["flag"][:10].all() and scores["flag"][10:].mean() < 0.4
    np.testing.assert_allclose(bo.load_detector("run").assess("new")["score"], scores["score"])
    assert cli("drift", "run", "new", "--fail-on-drift")[0] == 3

    paths, model = [f"new/{name}" for name in scores.index], pyfunc.load_model("run/model")
    sent = pd.DataFrame({"image": [base64.b64encode(Path(path).read_bytes()).decode() for path in paths]})
    for given in (paths, sent, "new"):
        np.testing.assert_allclose(model.predict(given)["score"], scores["score"])
    monkeypatch.setenv("__pyfunc_model_path__", "run/model")
    with pytest.warns(UserWarning, match="cannot be encoded"):
        assert (model.predict(paths)["p_value"] == 0).all()


def test_texts_are_encoded_once_stay_text_and_real_examples_may_choose(cli, tiny_bert, monkeypatch):
    write_texts("texts.csv", [*encoders.texts(200), (HOSTILE, "food"), ("", "food")])
    Path("odd.txt").write_text("\n".join(text for text, _ in encoders.texts(40, 1, {"": encoders.STRANGE})))
    words = [*QUICK, "dataset=texts", "dataset.path=texts.csv", "dataset.column=query", "dataset.target=topic"]
    words += [f"dataset.encoder={tiny_bert}", "track=false"]
    code, printed = cli(*words, "dataset.ood_path=odd.txt", "stage.choose=layer_1", "hydra.run.dir=run")
    assert (code, "row 203 is empty" in printed) == (0, True)
    page = Path("run/report.html").read_text()
    assert HOSTILE in html.unescape(page) and "<script>zebra" not in page
    assert set(bo.load_run("run").metrics["ood_set"]) == {"", "odd.txt"}

    write_texts("new.csv", [(HOSTILE, "a"), ("", "b"), *encoders.texts(5, 2)])
    code, printed = cli("score", "run", "new.csv", "--keep", "Query", "--explain", "--out", "scores.csv")
    assert code == 0, printed
    scores = pd.read_csv("scores.csv")
    assert (scores["row"].tolist(), scores["Query"][0]) == (list(range(2, 9)), f"'{HOSTILE}")
    assert "warning: 1 input(s) cannot be encoded: row 3 is empty" in printed
    with pytest.warns(UserWarning, match="is empty"):
        served = pyfunc.load_model("run/model").predict(pd.read_csv("new.csv"))
    np.testing.assert_allclose(served["score"], scores["score"], rtol=1e-4)
    json.dumps(served.to_dict("records"), allow_nan=False)
    assert "transformers==" in Path("run/model/requirements.txt").read_text()

    write_texts("texts.csv", [("salt salt tax", "food"), *encoders.texts(200)])
    prepared, original = [], TextEncoder.prepared
    monkeypatch.setattr(TextEncoder, "prepared", lambda self, text: prepared.append(text) or original(self, text))
    assert cli(*words, "dataset.held_out=Money", "hydra.run.dir=again")[0] == 0
    assert set(prepared) - set(TextEncoder.examples(None)) == {"salt salt tax"}
    assert set(bo.load_run("again").metrics["ood_set"]) == {"", "class money"}


def test_a_users_own_network_is_audited_and_an_early_layer_wins_where_the_last_is_blind(run):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(40, 40), nn.Tanh(), nn.Linear(40, 4), nn.Tanh(), nn.Linear(4, 3))
    network[0].weight.data, network[2].weight.data[:, 20:] = torch.eye(40), 0
    x, ood = torch.randn(600, 40) * (torch.arange(40) < 20), 0.7 * torch.randn(200, 40)
    result = bo.audit(network, x, *QUICK[1:], ood=ood, track=False)
    auroc = result.metrics.query("metric == 'auroc'").set_index("model")["value"]
    assert auroc["layer_1"] > 0.95 > 0.65 > auroc[["layer_2", "energy", "vim"]].max()
    assert bo.load_detector(result.folder, network).assess(ood)["flag"].mean() > 0.9
    with pytest.raises(bo.InputError, match="nothing to detect"):
        bo.audit(network, x, *QUICK[1:], track=False)


def test_an_audit_of_pictures_shows_their_near_duplicates_or_takes_their_objects_from_their_paths(run, tiny_vit):
    Path("photos").mkdir()
    for place, picture in enumerate(exposures(60, 0)):
        picture.save(f"photos/exposure{place % 4}_object{place // 4}.png")
    words = [*QUICK, "dataset=images", "dataset.path=photos", f"dataset.encoder={tiny_vit}"]
    result = run(*words)
    assert "near_duplicates" in result.figures
    objects = pd.read_csv(result.folder / "near_duplicates.csv").assign(name=lambda sets: sets["input"].str[10:])
    assert objects.groupby("name")["set"].nunique().tolist() == [1] * 60
    told = bo.load_detector(run(*words, r"dataset.groups=object(\d{1,2})\.").folder)
    assert told.how_calibrated_.startswith("As groups were given")
    assert told.assess(exposures(50, 1))["flag"].mean() < 0.15


@pytest.mark.parametrize("option", ["groups", "time"])
def test_audits_of_texts_and_of_networks_take_groups_and_time(run, tiny_bert, option):
    frame = pd.DataFrame(encoders.texts(120), columns=["text", "topic"]).assign(day=np.arange(120) // 3)
    frame.to_csv("texts.csv", index=False)
    words = ["dataset=texts", "dataset.path=texts.csv", "dataset.column=text", f"dataset.encoder={tiny_bert}"]
    network, x = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3)), torch.randn(120, 4)
    of_network = bo.audit(network, x, *QUICK[1:], ood=x + 5, track=False, **{option: frame["day"]})
    for result in (run(*QUICK, *words, f"dataset.{option}=Day"), of_network):
        assert ("whole groups" if option == "groups" else "the latest ones") in result.record.summary


def test_the_benchmark_gives_every_scorer_on_an_encoder_and_on_a_trained_network(run, tiny_bert):
    strange = [[text, "oos"] for text, _ in encoders.texts(30, 2, {"": encoders.STRANGE})]
    Path("data/clinc").mkdir(parents=True)
    splits = {"train": encoders.texts(150), "test": encoders.texts(90, 1), "oos_test": strange}
    Path("data/clinc/data_full.json").write_text(json.dumps(splits))
    words = ["stage.only=[out_of_scope,intents,mnist_network]", f"stage.tasks.out_of_scope.encoder={tiny_bert}"]
    words += ["stage.tasks.intents.data.held_out=1", "dataset.sizes={train:150,validation:30,test:60}"]
    words += ["stage.tasks.mnist_network.data.ood_sets=[fashion_mnist]"]
    table = run("experiment=encoders", "budget=smoke", "repeats=1", *words).tables["encoders"].set_index("model")
    assert len(table) == 16
    assert (table.loc[["views", "nearest_cosine", "vim"], ["auroc_out_of_scope", "auroc_intents"]] > 0.9).all(axis=None)
    np.testing.assert_allclose(table["auroc_fresh"], table[["auroc_intents", "auroc_mnist_network"]].mean(axis=1))
