"""A user's config files that Hydra would pass over, or whose code has moved."""

from pathlib import Path

import pytest

from tests.helpers import write_config

SMALL = ["--config-dir", "mine", "budget=smoke", "stage=scores", "stage.repeats=1"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("model/matern", ["model=matern"]),
        ("model/rbf", []),
        ("model/rbf", ["-m", "seed=0,1"]),
        ("experiment/fig7", ["experiment=reproduce", "experiments=[fig7]"]),
    ],
)
def test_a_config_with_a_built_in_name_is_refused(cli, name, words):
    write_config(Path("mine"), name, "_target_: pipeline.linear_kernel")
    code, printed = cli(*SMALL, *words, "track=false")
    assert code == 1
    assert f"mine/{name}.yaml has the name of a built-in config, which hides it; rename it" in printed


def test_a_config_with_a_name_of_its_own_runs_beside_one_that_is_not_chosen(run):
    for name in ("seasonal", "rbf"):
        write_config(Path("mine"), f"model/{name}", "_target_: pipeline.periodic_kernel")
    assert "periodic kernel" in run(*SMALL, "model=seasonal")._repr_html_()


@pytest.mark.parametrize("mode", [[], ["-m", "seed=0,1"]], ids=["run", "sweep"])
def test_a_moved_target_is_refused_with_its_new_path_before_mlflow_hears_of_the_data(cli, mode):
    write_config(Path("mine"), "dataset/patients", "_target_: pipeline.datasets.user_data.table\npath: /ward/a.csv")
    code, printed = cli(*SMALL, *mode, "dataset=patients")
    assert code == 1
    assert "pipeline.datasets.user_data.table has moved" in printed
    assert "write _target_: pipeline.inputs.user_data.table" in printed
    assert not Path("outputs/mlflow.db").exists()
