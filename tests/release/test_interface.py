"""What the releases offered to programs and configs still works."""

import inspect
import json
import pkgutil

import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import get_object
from omegaconf import OmegaConf

import pipeline as bo
from pipeline.run.migrations import MOVED_TARGETS
from tests.helpers import ROOT
from tests.release.record import keys

RELEASES = {
    name: json.loads((ROOT / f"tests/fixtures/{name}/interface.json").read_text())
    for name in ("release-0.1", "release-2", "release-3")
}
LATEST = RELEASES["release-3"]
# Each has its step in the changelog.
WITHDRAWN = {"Reading": ["alarms", "rows", "blocks", "logits", "outputs", "head", "latent"]}


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
def test_public_names_keep_their_arguments_and_gain_only_optional_ones(release):
    assert set(release["names"]) <= set(bo.__all__)
    for name, arguments in release["arguments"].items():
        parameters = inspect.signature(getattr(bo, name)).parameters
        arguments = [argument for argument in arguments if argument not in WITHDRAWN.get(name, ())]
        assert [argument for argument in parameters if argument in arguments] == arguments, name
        for parameter in parameters.values():
            if parameter.name not in arguments:
                assert parameter.kind == parameter.KEYWORD_ONLY, (name, parameter)
                assert parameter.default is not parameter.empty, (name, parameter)


def test_no_package_hides_a_public_name():
    packages = {module.name for module in pkgutil.iter_modules(bo.__path__)}
    # That one can be called.
    assert packages & set(bo.__all__) == {"run"}


@pytest.mark.parametrize("name", LATEST["members"])
def test_the_detectors_keep_their_methods(name):
    assert set(LATEST["members"][name]) <= set(dir(getattr(bo, name)))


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


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
def test_each_target_that_a_run_may_have_saved_leads_to_a_callable_once_migrated(release):
    # A run saves no references and no missing values.
    targets = [target for target in release["targets"] if "${" not in target and target != "???"]
    # These are named by a reference, and by the budget.
    targets += ["pipeline.models.classifiers.ResNet18", "pipeline.models.classifiers.SixConvolutions"]
    assert [target for target in targets if not callable(get_object(MOVED_TARGETS.get(target, target)))] == []


def todays_keys(name):
    """Of the config file of this name, once it is composed."""
    group, _, option = name.rpartition("/")
    if not group:
        words = []
    elif group == "scorer":
        words = [f"+scorer@scorer={option}"]
    elif group == "study":
        words = [f"experiment={option}"]
    else:
        words = [f"{group}={option}"]
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        config = compose("config", words, return_hydra_config=True)
    if group not in ("", "experiment", "sampled_size", "short", "study"):
        config = OmegaConf.select(config, group.replace("/", "."))
    return keys(OmegaConf.to_container(config))


@pytest.mark.parametrize("name", LATEST["keys"])
def test_config_options_keep_their_keys(name):
    # The releases' keys are listed with spaces between them, so one that holds a space is in two pieces.
    present = [f"{key}." for key in " ".join(todays_keys(name)).split()]
    for release in RELEASES.values():
        for key in release["keys"].get(name, "").split():
            # A key that held nothing may hold others now.
            assert any(present_key.startswith(f"{key}.") for present_key in present), key


def test_the_latest_release_has_all_options_of_the_earlier_ones():
    for release in RELEASES.values():
        assert set(release["keys"]) <= set(LATEST["keys"])


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("score", "--out --false-alarm-rate --keep --model --array --decimal --delimiter --encoding --sheet"),
        ("score", "--header-row --explain --import --column --bad-cells --false-discovery-rate --maps"),
        ("drift", "--out --model --import --array --decimal --delimiter --encoding --sheet --header-row"),
        ("drift", "--column --bad-cells --json --fail-on-drift --min-effect"),
        ("compare", "RUN_FOLDER --all"),
        ("rerun", "RUN_FOLDER KEY=VALUE"),
        ("dashboard", "--port paths.outputs"),
        ("report", "RUN_FOLDER paths.outputs"),
    ],
)
def test_commands_keep_their_options(cli, command, options):
    code, printed = cli(command, "--help")
    assert code == 0
    assert [option for option in options.split() if option not in printed] == []
