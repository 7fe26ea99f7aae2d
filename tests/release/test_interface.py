"""What release 0.1 offered to programs and configs still works."""

import inspect
import json

import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import get_object
from omegaconf import OmegaConf

import pipeline as bo
from pipeline.run.config_folder import NEWER
from tests.helpers import ROOT, write_config
from tests.release.record import keys

RELEASED = json.loads((ROOT / "tests/fixtures/release-0.1/interface.json").read_text())


def test_public_names_keep_their_arguments_and_gain_only_optional_ones():
    assert set(RELEASED["names"]) <= set(bo.__all__)
    for name, arguments in RELEASED["arguments"].items():
        parameters = inspect.signature(getattr(bo, name)).parameters
        assert [argument for argument in parameters if argument in arguments] == arguments
        for added in (parameter for key, parameter in parameters.items() if key not in arguments):
            assert (added.kind, added.default is added.empty) == (added.KEYWORD_ONLY, False)


@pytest.mark.parametrize("target", RELEASED["targets"])
def test_target_paths_lead_to_callables(target):
    assert callable(get_object(target))


@pytest.mark.parametrize("name", RELEASED["keys"])
def test_config_options_keep_their_keys(name):
    group, _, option = name.rpartition("/")
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        config = compose("config", [f"{group}={option}"] if group else [], return_hydra_config=True)
    node = config if group in ("", "experiment") else OmegaConf.select(config, group.replace("/", "."))
    present = [f"{key}." for key in keys(OmegaConf.to_container(node))]
    assert [key for key in RELEASED["keys"][name].split() if not any(p.startswith(f"{key}.") for p in present)] == []


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("score", "--out --false-alarm-rate --keep --model --array --decimal --delimiter --encoding --sheet"),
        ("score", "--header-row"),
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
    for group in NEWER.keys() - {"claims"}:
        options = {path.stem for path in (ROOT / "conf" / group).glob("*.yaml")}
        assert {name for name in options if f"{group}/{name}" not in RELEASED["keys"]} == set(NEWER[group].split())
