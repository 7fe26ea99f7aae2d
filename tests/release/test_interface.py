"""What the releases offered to programs and configs still works."""

import inspect
import json

import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import get_object
from omegaconf import OmegaConf

import pipeline as bo
from pipeline.run.config_folder import FIRST_OPTIONS
from tests.helpers import ROOT, write_config
from tests.release.record import keys

FIRST, SECOND = (
    json.loads((ROOT / f"tests/fixtures/{name}/interface.json").read_text()) for name in ("release-0.1", "release-2")
)
TARGETS = sorted({target for release in (FIRST, SECOND) for target in release["targets"] if "${" not in target})


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=["first", "second"])
def test_public_names_keep_their_arguments_and_gain_only_optional_ones(release):
    assert set(release["names"]) <= set(bo.__all__)
    for name, arguments in release["arguments"].items():
        parameters = inspect.signature(getattr(bo, name)).parameters
        assert [argument for argument in parameters if argument in arguments] == arguments
        for added in (parameter for key, parameter in parameters.items() if key not in arguments):
            assert (added.kind, added.default is added.empty) == (added.KEYWORD_ONLY, False)


@pytest.mark.parametrize("name", SECOND["members"])
def test_the_detectors_keep_their_methods(name):
    assert set(SECOND["members"][name]) <= set(dir(getattr(bo, name)))


@pytest.mark.parametrize(
    ("name", "required"),
    [
        ("Model", {"label", "kernel"}),
        ("Scorer", {"learn", "score"}),
        ("InferenceMethod", {"check", "fit"}),
        ("Posterior", {"predict", "state", "restored"}),
    ],
)
def test_the_contracts_ask_no_more_of_a_subclass(name, required):
    assert getattr(bo, name).__abstractmethods__ <= required


def test_target_paths_lead_to_callables():
    assert [target for target in TARGETS if not callable(get_object(target))] == []


@pytest.mark.parametrize("name", SECOND["keys"])
def test_config_options_keep_their_keys(name):
    group, _, option = name.rpartition("/")
    words = {"": [], "scorer": [f"+scorer@scorer={option}"]}.get(group, [f"{group}={option}"])
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        config = compose("config", words, return_hydra_config=True)
    node = config if group in ("", "experiment", "sampled_size") else OmegaConf.select(config, group.replace("/", "."))
    present = [f"{key}." for key in keys(OmegaConf.to_container(node))]
    released = f"{FIRST['keys'].get(name, '')} {SECOND['keys'][name]}".split()
    assert [key for key in released if not any(own.startswith(f"{key}.") for own in present)] == []


def test_the_second_release_has_all_options_of_the_first():
    assert set(FIRST["keys"]) <= set(SECOND["keys"])


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("score", "--out --false-alarm-rate --keep --model --array --decimal --delimiter --encoding --sheet"),
        ("score", "--header-row --explain --import"),
        ("drift", "--out --model --import --array --decimal --delimiter --encoding --sheet --header-row"),
        ("rerun", "RUN_FOLDER KEY=VALUE"),
        ("dashboard", "--port paths.outputs"),
        ("report", "RUN_FOLDER paths.outputs"),
    ],
)
def test_commands_keep_their_options(cli, command, options):
    code, printed = cli(command, "--help")
    assert code == 0
    assert [option for option in options.split() if option not in printed] == []


def test_a_users_config_keeps_a_name_that_a_newer_option_has_too(cli, tmp_path):
    for name in ("matern", "rbf"):
        write_config(tmp_path / "mine", f"model/{name}", "_target_: pipeline.periodic_kernel")
    assert "periodic kernel" in cli("--config-dir", "mine", "model=matern", "budget=smoke")[1]
    assert "name of a built-in" in cli("--config-dir=mine", "model=rbf", "budget=smoke")[1]
    listed = {f"{group}/{name}" for group, names in FIRST_OPTIONS.items() for name in names.split()}
    assert listed == set(FIRST["keys"]) - {"config", "hydra/launcher/slurm"}
