"""What a served model, a run's record and the tracking store give away, and what `score` may write."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

import pipeline as bo
from pipeline.run.jobs.place import Place
from pipeline.run.tracking.model_files import pyfunc
from tests import encoders
from tests.helpers import all_runs, mixed_table, mlflow_client

AUDIT = ["experiment=audit", "budget=smoke", "stage.resamples=20", "stage.hyperparameters=fixed", "stage.baselines=[]"]
AUDIT += ["~models.relu", "~models.erf", "~models.cosine", "stage.class_folds=0"]
TEXTS = [text for text, _ in encoders.texts(120)]
ODD = [text for text, _ in encoders.texts(10, 1, {"": encoders.STRANGE})]


def quoted_in(content):
    content = content if isinstance(content, bytes) else content.encode()
    return [text for text in TEXTS if text.encode() in content]


def test_an_audit_of_texts_shows_them_in_its_report_and_nowhere_else_in_mlflow(
    cli, tiny_bert, tmp_path, tmp_path_factory
):
    folder = tmp_path_factory.mktemp("secret")
    for place, text in enumerate(TEXTS):
        (folder / f"{place}.txt").write_text(text)
    (folder / "stray.bin").write_text("")
    words = [*AUDIT, "dataset=texts", f"dataset.path={folder}", f"dataset.encoder={tiny_bert}"]
    assert cli(*words, "hydra.run.dir=run")[0] == 0
    client, record = mlflow_client(tmp_path / "outputs"), Path("run/run.json").read_text()
    (tracked,) = all_runs(client)
    for text in (record, json.dumps([tracked.data.tags, tracked.data.params])):
        assert (quoted_in(text), str(tmp_path_factory.getbasetemp()) in text) == ([], False)
    assert "bayes-ood score run FILE" in record
    uploaded = [path for path in Path(client.download_artifacts(tracked.info.run_id, "")).rglob("*") if path.is_file()]
    assert [path.name for path in uploaded if quoted_in(path.read_bytes())] == ["report.html"]
    assert [path.name for path in uploaded if str(folder).encode() in path.read_bytes()] == []

    page = Path("run/report.html").read_text()
    assert cli("report", "run")[0] == 0
    assert quoted_in(Path("run/report.html").read_text()) == quoted_in(page) != []
    assert quoted_in(bo.load_run("run")._repr_html_()) == quoted_in(page)

    for params in (None, {"explain": True, "false_alarm_rate": 0.99, "serve_examples": True, "is_discreet": False}):
        answers = pyfunc.load_model("run/model").predict(ODD, params)
        assert set(answers["reason"][answers["flag"]]) == {"unlike the training inputs"}
    assert quoted_in(" ".join(bo.load_detector("run").explain(ODD)))
    assert cli(*words, "hydra.run.dir=open", "stage.serve_examples=true", "track=false")[0] == 0
    assert quoted_in(" ".join(pyfunc.load_model("open/model").predict(ODD)["reason"]))


def test_a_served_table_names_the_columns_and_no_value(run, monkeypatch, tmp_path):
    x = mixed_table(300).assign(volume=lambda x: (x["mass"] / 7).round(2))
    x.to_csv("t.csv", index=False)
    result = run(*AUDIT, "dataset.path=t.csv", "dataset.target=label")
    new = x[:3].assign(site=["Mars", *x["site"][1:3]], mass=[x["mass"][0], 10**6, 1500], volume=[*x["volume"][:2], 400])
    served = pyfunc.load_model(result.folder / "model").predict(new)["reason"]
    assert served[:2].tolist() == ["site is unusual", "mass is unusual"]
    assert "does not fit" in served[2] and not served.str.contains(r"\d").any()
    assert "usually" in bo.load_detector(result.folder).explain(new)[1]
    assert "usually" not in (result.folder / "run.json").read_text()

    def tracked(uri, **changes):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        place = Place.of(OmegaConf.merge(OmegaConf.load(result.folder / "config.yaml"), changes))
        return {path.relative_to(result.folder).parts[0] for path in place.tracked_files(result.folder, result.record)}

    shown = {"report.html", "run.json", "figures", "tables", "metrics.csv", "claims.csv"}
    assert tracked("http://127.0.0.1:1") == shown
    assert tracked("http://127.0.0.1:1", upload_model=True) == tracked("sqlite:///local.db") == shown | {"model"}


@pytest.fixture(scope="module")
def of_texts(tiny_bert, tmp_path_factory):
    path = tmp_path_factory.mktemp("detector") / "saved"
    bo.NetworkDetector(tiny_bert).fit(TEXTS).save(path)
    return path


@pytest.mark.parametrize("command", ["score", "drift"])
def test_no_input_is_overwritten_under_any_name(cli, of_texts, command):
    Path("in/deep").mkdir(parents=True)
    Path("in/deep/0.txt").write_text(TEXTS[0])
    Path("linked.csv").symlink_to("in/deep/0.txt")
    Path("same.csv").hardlink_to("in/deep/0.txt")
    for out in ("in/deep/0.txt", "in/../in/deep/0.txt", "linked.csv", "same.csv"):
        code, printed = cli(command, of_texts, "in", "--out", out)
        assert (code, "would overwrite" in printed, Path("in/deep/0.txt").read_text()) == (1, True, TEXTS[0])
    assert [cli(command, of_texts, "in", "--out", "in/scores.csv")[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("note", ["x\r=1+1", "x\r\n=1+1", "x\n=1+1"])
def test_a_kept_cell_with_a_line_break_stays_one_cell(cli, note):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    bo.OODDetector().fit(x).save("saved")
    x[:3].assign(note=["plain", note, "=2"]).to_parquet("new.parquet")
    assert cli("score", "saved", "new.parquet", "--keep", "note", "--out", "scores.csv")[0] == 0
    with Path("scores.csv").open(newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["note", "plain", note, "'=2"]
