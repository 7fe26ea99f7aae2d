"""A user's own experiment, with claims of its own."""

import pytest

import pipeline as bo
from tests.helpers import write_config

CLAIMS = """
plain: &plain {source: Mine, statement: It detects, select: {metric: auroc, ood_set: far}, at_least: 0.6}
of_a_scale: {<<: *plain, settings: [model.lengthscale]}
of_a_budget: {<<: *plain, budgets: [cpu]}
"""
MINE = ["--config-dir", "mine", "experiment=mine", "stage.grid=5"]


@pytest.fixture
def configs(tmp_path):
    write_config(tmp_path / "mine", "experiment/mine", "# @package _global_\ntitle: Mine\n")
    write_config(tmp_path / "mine", "claims/mine", CLAIMS)
    return tmp_path / "mine"


@pytest.mark.parametrize(
    ("override", "unjudged"),
    [
        ("likelihood.variance=0.1", []),
        ("model.lengthscale=2", ["of_a_scale"]),
        ("model=matern", ["of_a_scale"]),
        ("budget=smoke", ["of_a_budget"]),
    ],
)
def test_an_override_leaves_a_claim_judged_unless_it_names_that_setting(run, configs, override, unjudged):
    verdicts = run(*MINE, override).claims.set_index("claim")["verdict"].to_dict()
    assert verdicts == {name: "not comparable" if name in unjudged else "agrees" for name in verdicts}
    assert len(verdicts) == 3


def test_a_claim_that_is_added_to_a_built_in_experiment_is_judged_alone(run):
    claim = "+claims.mine={source:Mine,statement:Detects,select:{model:rbf,metric:auroc},at_least:0.6}"
    claims = run("experiment=fig1", "repeats=1", "likelihood.variance=0.1", claim).claims
    assert list(claims["verdict"]) == ["not comparable", "not comparable", "agrees"]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("at_least", "atleast", r"claim plain in \S+claims/mine.yaml has the unknown key 'atleast'.* 'at_least'"),
        ("ood_set", "odd_set", r"selector of claim plain in \S+mine.yaml .*'odd_set'; the nearest is 'ood_set'"),
        ("source: Mine,", "", r"claim plain in \S+mine.yaml needs the key source"),
        ("[cpu]", "cpu", r"claim of_a_budget in \S+mine.yaml needs a list under budgets"),
    ],
)
def test_a_mistake_names_the_file_the_claim_and_the_key(run, configs, right, wrong, message):
    write_config(configs, "claims/mine", CLAIMS.replace(right, wrong))
    with pytest.raises(bo.InputError, match=message):
        run(*MINE)
