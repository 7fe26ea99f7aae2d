"""From the words of a command to its finished run. `bo.run` and the command both go through here.

Heavy imports wait until there is work, so that --help is instant.
"""

import argparse
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from hydra.core.utils import env_override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.run.config_folder import built_in_configs
from pipeline.run.failures import explain
from pipeline.run.overrides import override_key, quoted
from pipeline.run.sweep_hook import OPEN_SWEEP, OPENED_RUNS, SweepRefused
from pipeline.run.tracking import store
from pipeline.support.errors import InputError

if TYPE_CHECKING:
    from pipeline.run.jobs.lifecycle import Run

_OPTIONS_WITH_A_VALUE = ("--config-dir", "-cd", "--cfg", "-c", "--package", "-p")


def _task(config: DictConfig) -> float | None:
    """A number is a search's objective."""
    from pipeline.run.jobs.job import run_job

    found = run_job(config)
    if found is None or isinstance(found, float):
        return found
    OPENED_RUNS.append(found)
    return None


def prepare() -> None:
    OmegaConf.register_new_resolver("expand_home", os.path.expanduser, replace=True)
    store.fix_uri()


def _overrides_and_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Hydra takes its overrides only as one unbroken group."""
    words = ["experiment=reproduce", *words[1:]] if list(words[:1]) == ["reproduce"] else words
    is_sweep, overrides, options = bool({"-m", "--multirun"} & set(words)), [], []
    for previous, word in zip(["", *words], words, strict=False):
        if word.startswith("-") or previous in _OPTIONS_WITH_A_VALUE:
            options.append(word)
        else:
            overrides.append(quoted(word, is_sweep))
    if stray := [word for word in overrides if "=" not in word and not word.startswith("~")]:
        raise InputError(f"{stray[0]!r} is neither a command nor a KEY=VALUE override; see bayes-ood --help")
    is_of_classes = bool({"likelihood=bernoulli", "likelihood=softmax"} & set(overrides))
    if is_of_classes and not {"inference", "experiment"} & set(map(override_key, overrides)):
        # The default is the model's GP, which has no closed form under this likelihood.
        overrides.append("inference=gp_hmc")
    return overrides, options


@contextmanager
def _as_command(words: list[str]) -> Iterator[None]:
    """Hydra's launchers can be reached only through its command line. The caller may be a Hydra program itself."""
    log, singletons = logging.getLogger("pipeline"), Singleton._instances
    argv, handlers, propagates = sys.argv, list(log.handlers), log.propagate
    callers: dict[type, Singleton] = {
        kind: singletons.pop(kind) for kind in (GlobalHydra, HydraConfig) if kind in singletons
    }
    sys.argv = ["bayes-ood", *words]
    try:
        # Errors are then raised, and not printed.
        with env_override({"HYDRA_FULL_ERROR": "1"}):
            yield
    finally:
        sys.argv, log.handlers, log.propagate = argv, handlers, propagates
        singletons.update(callers)


def execute(words: Sequence[str]) -> "Run | None":
    """None if Hydra has only printed something, as for --help. A run that has failed is returned too."""
    overrides, options = _overrides_and_options(words)
    folders = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    folders.add_argument("--config-dir", "-cd", action="append", default=[])
    own_folders = folders.parse_known_args([word for word in options if word != "-c"])[0].config_dir
    prepare()
    OPENED_RUNS.clear()
    try:
        with _as_command([*overrides, *options]), OPEN_SWEEP, built_in_configs(own_folders) as configs:
            hydra.main(str(configs), "config", version_base="1.3")(_task)()
    except SweepRefused as refusal:
        raise InputError(explain(refusal.__cause__ or refusal)) from refusal.__cause__
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(explain(error)) from error
    return OPENED_RUNS.pop() if OPENED_RUNS else None
