import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from pipeline.run.results.folder import Record, read_frame
from tests.helpers import ROOT, mixed_table, write_config

SMALL = ["budget=smoke", "stage=scores", "stage.repeats=1"]


def metrics(folder):
    return read_frame(Path(folder, "metrics.csv"))


def test_a_rerun_needs_no_file_but_its_saved_config(cli, tmp_path):
    write_config(tmp_path / "mine", "model/wide", "_target_: pipeline.rbf_kernel\nlengthscale: 3")
    words = ["--config-dir", "mine", "model=wide", "budget=smoke", "repeats=2"]
    assert cli(*words, "hydra.run.dir=first")[0] == cli(*words, "seed=5", "hydra.run.dir=other")[0] == 0
    shutil.rmtree("mine")
    assert cli("rerun", "first")[0] == 0
    (again,) = Path("outputs/runs").iterdir()
    pd.testing.assert_frame_equal(metrics(again), metrics("first"))
    assert (Record.read(again).name, Record.read(again).reused_from) == ("gmm-wide-exact", "")
    assert cli("rerun", again, "seed=5", "hydra.run.dir=changed")[0] == 0
    pd.testing.assert_frame_equal(metrics("changed"), metrics("other"))
    for words, message in ((["first", "model=relu"], "keeps model as it was"), (["outputs"], "not a readable run")):
        code, printed = cli("rerun", *words)
        assert (code, message in printed) == (1, True)


@pytest.mark.parametrize(
    "words",
    [
        ["-m", *SMALL, "model=rbf,relu", "hydra.sweep.dir=first"],
        ["reproduce", "budget=smoke", "experiments=[table1]", "likelihood.variance=1", "hydra.run.dir=first"],
    ],
)
def test_a_sweep_or_a_reproduction_is_rerun_with_all_its_runs(cli, words):
    assert cli(*words)[0] == cli("rerun", "first", "hydra.run.dir=again")[0] == 0
    pd.testing.assert_frame_equal(metrics("again"), metrics("first"))
    assert Record.read(Path("again")).tables == Record.read(Path("first")).tables


def test_a_run_of_the_first_release_is_rerun_to_its_numbers(cli):
    with tarfile.open(ROOT / "tests/fixtures/release-0.1/mlflow-store.tar.xz") as archive:
        archive.extractall("store")
    (old,) = (path.parent for path in Path("store").rglob("run.json"))
    assert cli("rerun", old, "paths.outputs=outputs", "hydra.run.dir=again")[0] == 0
    pd.testing.assert_frame_equal(metrics("again")[list(metrics(old))], metrics(old), rtol=1e-7)


def test_a_rerun_warns_if_the_data_have_changed_and_not_if_only_the_seed_has(cli, run):
    mixed_table().to_csv("t.csv", index=False)
    words = ["experiment=audit", "dataset.path=t.csv", "stage.baselines=[]", "stage.resamples=20", "budget=smoke"]
    audit = run(*words, "~models.relu", "~models.erf", "~models.cosine").folder
    mixed_table(seed=1).to_csv("t.csv", index=False)
    assert "data have changed since the run that this one repeats: 'data: t.csv'" in cli("rerun", audit, "seed=1")[1]
    toy = run(*SMALL).folder
    assert "have changed" not in cli("rerun", toy)[1] + cli("rerun", toy, "seed=1")[1]


@pytest.mark.parametrize(("change", "message"), [("seed=7", "this sweep varies seed"), ("repeats=[", "cannot be read")])
def test_a_change_that_a_rerun_cannot_take_is_refused(cli, run, change, message):
    code, printed = cli("rerun", run("-m", *SMALL, "seed=0,1").folder, change)
    assert (code, message in printed) == (1, True)
