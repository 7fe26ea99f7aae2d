import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from omegaconf import OmegaConf

import pipeline as bo
from pipeline.run.jobs.place import Place
from pipeline.run.migrations import saved_config
from pipeline.run.results.folder import Record, read_frame
from tests.helpers import ROOT, all_runs, mixed_table, mlflow_client, write_config
from tests.release import record

SMALL = ["budget=smoke", "stage=scores", "stage.repeats=1"]


def metrics(folder):
    return read_frame(Path(folder, "metrics.csv"))


def unpack(fixture, folder):
    with tarfile.open(ROOT / "tests/fixtures" / fixture) as archive:
        archive.extractall(folder, filter="data")


def test_a_rerun_needs_no_file_but_its_saved_config(cli, tmp_path):
    write_config(tmp_path / "mine", "model/wide", "_target_: pipeline.rbf_kernel\nlengthscale: 3")
    words = ["--config-dir", "mine", "model=wide", "budget=smoke", "repeats=2", "track=false"]
    assert cli(*words, "hydra.run.dir=first")[0] == 0
    assert cli(*words, "seed=5", "hydra.run.dir=other")[0] == 0
    shutil.rmtree("mine")
    assert cli("rerun", "first")[0] == 0
    (again,) = Path("outputs/runs").iterdir()
    pd.testing.assert_frame_equal(metrics(again), metrics("first"))
    assert Record.read(again).name == "gmm-wide-exact"
    assert not Record.read(again).reused_from
    assert cli("rerun", again, "seed=5", "hydra.run.dir=changed")[0] == 0
    pd.testing.assert_frame_equal(metrics("changed"), metrics("other"))
    for words, message in ((["first", "model=relu"], "keeps model as it was"), (["outputs"], "not a readable run")):
        code, printed = cli("rerun", *words)
        assert code == 1
        assert message in printed


@pytest.mark.parametrize(
    "words",
    [
        ["-m", *SMALL, "model=rbf,relu", "hydra.sweep.dir=first"],
        ["reproduce", "budget=smoke", "experiments=[table1]", "likelihood.variance=1", "hydra.run.dir=first"],
    ],
)
def test_a_sweep_or_a_reproduction_is_rerun_with_all_its_runs(cli, words):
    assert cli(*words)[0] == 0
    assert cli("rerun", "first", "hydra.run.dir=again")[0] == 0
    pd.testing.assert_frame_equal(metrics("again"), metrics("first"))
    assert Record.read(Path("again")).tables == Record.read(Path("first")).tables


def test_a_run_of_the_first_release_is_rerun_to_its_numbers(cli):
    unpack("release-0.1/mlflow-store.tar.xz", "store")
    (old,) = (path.parent for path in Path("store").rglob("run.json"))
    assert cli("rerun", old, "paths.outputs=outputs", "hydra.run.dir=again")[0] == 0
    pd.testing.assert_frame_equal(metrics("again")[list(metrics(old))], metrics(old), rtol=1e-7)


def test_a_search_is_rerun_over_its_swept_keys_alone(cli):
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "objective=near/auroc", "track=false"]
    assert cli("-m", *SMALL, *search, "model.lengthscale=interval(1,2)", "hydra.sweep.dir=first")[0] == 0
    assert cli("rerun", "first", "hydra.run.dir=again")[0] == 0
    assert Record.read(Path("again")).swept == ["model.lengthscale"]


@pytest.mark.parametrize(
    ("fixture", "name", "rows"),
    [("release-2/outputs.tar.xz", "audit", record.table(110, 0)), ("release-3/run.tar.xz", "run", mixed_table())],
    ids=["second", "third"],
)
def test_an_audit_of_an_earlier_release_is_rerun_as_privately_as_a_new_one(
    cli, tmp_path, tmp_path_factory, fixture, name, rows
):
    secret = tmp_path_factory.mktemp("secret")
    unpack(fixture, secret)
    # The audited file was in a folder that is gone, so it is written again.
    config = OmegaConf.load(secret / name / "config.yaml")
    config.dataset.path = str(secret / Path(config.dataset.path).name)
    OmegaConf.save(config, secret / name / "config.yaml")
    rows.to_csv(config.dataset.path, index=False)
    earlier = Record.read(secret / name)
    earlier.overrides.append(f"paths.outputs={config.paths.outputs}")
    earlier.write(secret / name)

    code, printed = cli("rerun", secret / name, "track=true", "hydra.run.dir=again")
    assert code == 0, printed
    assert Record.read(Path("again")).data_hashes == earlier.data_hashes
    assert "_target_" not in cli("compare", secret / name, "again")[1]
    assert len(bo.load_detector("again").assess(rows)) == len(rows)
    client = mlflow_client(tmp_path / "outputs")
    (tracked,) = all_runs(client)
    for text in (Path("again/run.json").read_text(), str(tracked.data.tags), str(tracked.data.params)):
        assert str(secret) not in text
        assert config.paths.outputs not in text
    uploaded = {file.path for file in client.list_artifacts(tracked.info.run_id)}
    assert "report.html" in uploaded
    assert uploaded.isdisjoint({"config.yaml", "run.log", "detector"})


def test_a_moved_target_is_migrated_at_any_depth_and_other_text_is_not(tmp_path):
    old, new = "pipeline.inference.training.Recipe", "pipeline.inference.trained.training.Recipe"

    def config(target):
        return {"title": old, "stage": {"_target_": "mine.stage", "recipes": [{"_target_": target}]}}

    OmegaConf.save(config(old), tmp_path / "config.yaml")
    assert saved_config(tmp_path) == config(new)


@pytest.mark.parametrize("dataset", ["table", "arrays", "inputs", "images", "texts", "from_python"])
def test_each_data_set_of_a_users_own_makes_a_run_private(dataset):
    target = OmegaConf.load(ROOT / f"conf/dataset/{dataset}.yaml")._target_
    config = OmegaConf.create({"track": True, "upload_model": False, "paths": {"outputs": "outputs"}})
    config.dataset = {"_target_": target, "path": "/ward/patients"}
    assert Place.of(config).discreet("read /ward/patients") == "read …/patients"


def test_a_rerun_warns_if_the_data_have_changed_and_not_if_only_the_seed_has(cli, run):
    mixed_table().to_csv("t.csv", index=False)
    words = ["experiment=audit", "dataset.path=t.csv", "stage.baselines=[]", "stage.resamples=20", "budget=smoke"]
    audit = run(*words, "~models.relu", "~models.erf", "~models.cosine").folder
    mixed_table(seed=1).to_csv("t.csv", index=False)
    assert "data have changed since the run that this one repeats: 'data: t.csv'" in cli("rerun", audit, "seed=1")[1]
    toy = run(*SMALL).folder
    for changes in ([], ["seed=1"]):
        code, printed = cli("rerun", toy, *changes)
        assert code == 0
        assert "have changed" not in printed


@pytest.mark.parametrize(("change", "message"), [("seed=7", "this sweep varies seed"), ("repeats=[", "cannot be read")])
def test_a_change_that_a_rerun_cannot_take_is_refused(cli, run, change, message):
    code, printed = cli("rerun", run("-m", *SMALL, "seed=0,1").folder, change)
    assert code == 1
    assert message in printed
