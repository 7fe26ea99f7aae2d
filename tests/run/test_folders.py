"""A run touches only what a run wrote, a folder has one writer, and paths are resolved once."""

import os
import shutil
import stat
import threading
from pathlib import Path

import pytest

import pipeline as bo
from pipeline.run.results import outputs
from pipeline.run.results.folder import Record
from pipeline.run.results.ownership import sole_writer
from tests.helpers import ROOT, all_runs, mixed_table, mlflow_client
from tests.stages.figures import save_placeholders

MAP = ["budget=smoke", "dataset.test_size=20"]
AUDIT = ["experiment=audit", "budget=smoke", "dataset.path=t.csv", "stage.resamples=5", "stage.hyperparameters=fixed"]
AUDIT += ["~models.relu", "~models.erf", "~models.cosine", "stage.baselines=[]"]


@pytest.fixture(autouse=True)
def placeholder_figures(monkeypatch):
    save_placeholders(monkeypatch)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def test_nothing_of_the_users_moves_or_is_logged(cli, tmp_path):
    for name in ("figures/mine.png", "tables/t.csv", "arrays/mine.npy", "detector/notes.txt", "jobs.csv"):
        write(name)
    theirs = contents(".")
    for seed in (1, 2):
        code, printed = cli(*MAP, f"seed={seed}", "hydra.run.dir=.")
        assert (code, "Detector:" in printed) == (0, False)
    assert theirs.items() <= contents(".").items()
    assert [path.name for path in sorted(Path("earlier-1/figures").iterdir())] == ["map.pdf", "map.png"]
    assert "seed=2" in Record.read(tmp_path).overrides
    client = mlflow_client(tmp_path / "outputs")
    assert len(client.list_artifacts(all_runs(client)[0].info.run_id, "figures")) == 2


@pytest.mark.parametrize("name", ["config.yaml", "run.json", "report.html"])
def test_a_run_that_would_overwrite_a_users_file_is_refused(cli, name):
    write(f"run/{name}", "{}")
    code, printed = cli(*MAP, "hydra.run.dir=run")
    assert (code, name in printed, "choose another folder" in printed) == (1, True, True)
    assert [path.name for path in Path("run").glob("[!.]*")] == [name]


def test_a_clash_that_shows_only_at_the_end_costs_neither_file(cli):
    write("run/figures/map.png")
    code, printed = cli(*MAP, "hydra.run.dir=run")
    assert (code, Path("run/figures/map.png").read_text()) == (0, "mine")
    assert "run-1/report.html" in printed
    assert Path("run/run-1/figures/map.png").exists()


def test_a_run_of_the_first_release_moves_aside_without_the_users_files(cli):
    shutil.copytree(ROOT / "tests/fixtures/run-v1", "run")
    before = {path.relative_to("run") for path in contents("run")}
    write("run/tables/mine.csv")
    assert cli(*MAP, "hydra.run.dir=run")[0] == 0
    assert {path.relative_to("run/earlier-1") for path in contents("run/earlier-1")} == before


def test_a_failed_rerun_leaves_the_good_detector(cli, monkeypatch):
    mixed_table().to_csv("t.csv", index=False)
    assert cli(*AUDIT, "dataset.target=label", "hydra.run.dir=run")[0] == 0
    before = contents("run")
    code, printed = cli(*AUDIT, "dataset.target=lable", "hydra.run.dir=run")
    assert (code, "no column 'lable'" in printed) == (1, True)
    assert cli("reproduce", "likelihood.variance=-1", "experiments=[fig3]", "hydra.run.dir=run")[0] == 1
    assert contents("run") == before
    monkeypatch.setattr(outputs, "_save", None)
    assert cli(*AUDIT, "dataset.target=mass", "hydra.run.dir=run")[0] == 1
    assert before.items() <= contents("run").items()
    assert "Traceback" in Path("run/failed-1/run.log").read_text()


@pytest.mark.parametrize("words", [["hydra.run.dir=run"], ["-m", "hydra.sweep.dir=run"]])
def test_a_second_writer_is_refused(cli, words):
    with sole_writer(Path("run")):
        code, printed = cli(*MAP, *words)
    assert (code, "another run is writing" in printed) == (1, True)
    assert list(Path("run").glob("[!.]*")) == []


def test_paths_hold_after_a_change_of_folder_and_know_the_home_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    mixed_table().to_csv("t.csv", index=False)
    assert cli(*AUDIT, "hydra.job.chdir=true", "hydra.run.dir=~/audit")[0] == 0
    assert cli(*MAP, "-m", "seed=0,1", "hydra.job.chdir=true")[0] == 0
    assert cli(*MAP, "paths.outputs=~/res")[0] == 0
    assert sorted(str(path.parent) for path in Path().rglob("mlflow.db")) == ["home/res", "outputs"]
    assert len(all_runs(mlflow_client(tmp_path / "outputs"))) == 4
    assert [len(list(Path("home").glob(f"{name}/run.json"))) for name in ("audit", "res/runs/*")] == [1, 1]
    assert list(Path().rglob("~")) == []


def test_scores_are_written_through_pipes_and_links_and_never_over_an_input(cli):
    mixed_table().to_csv("t.csv", index=False)
    bo.OODDetector("knn").fit(mixed_table()[["mass"]]).save("saved")

    def score(out):
        return cli("score", "saved", "t.csv", "--out", out)

    write("private.csv")
    Path("private.csv").chmod(0o600)
    assert (score("private.csv")[0], stat.S_IMODE(Path("private.csv").stat().st_mode)) == (0, 0o600)
    expected = Path("private.csv").read_text()
    for link in (Path.symlink_to, Path.hardlink_to):
        write(f"{link.__name__}.csv")
        link(Path(link.__name__), f"{link.__name__}.csv")
        assert (score(link.__name__)[0], Path(f"{link.__name__}.csv").read_text()) == (0, expected)
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    assert score("pipe")[0] == 0
    reader.join(30)
    assert (received, Path("pipe").is_fifo()) == ([expected], True)
    Path("alias").hardlink_to("saved")
    for out in ("saved", "alias", "t.csv"):
        assert "would overwrite" in score(out)[1]
