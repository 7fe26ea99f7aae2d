"""From the words of a command to its finished run. `bo.run` and the command both go through here.

Heavy imports wait until there is work, so that --help is instant.
"""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.run.failures import explain
from pipeline.run.overrides import override_key, quoted
from pipeline.run.sweep_hook import OPEN_SWEEP, OPENED_RUNS, SweepRefused
from pipeline.run.tracking import store
from pipeline.support.errors import InputError
from pipeline.support.files import packaged

if TYPE_CHECKING:
    from pipeline.run.jobs.lifecycle import Run

_OPTIONS_WITH_A_VALUE = ("--config-dir", "-cd", "--cfg", "-c", "--package", "-p")


def _task(config: DictConfig) -> float | None:
    """Returns the objective of a search's job, which is all that Hydra takes back."""
    from pipeline.run.jobs.job import run_job

    outcome = run_job(config)
    if outcome is None or isinstance(outcome, float):
        return outcome
    OPENED_RUNS.append(outcome)
    return None


def prepare() -> None:
    OmegaConf.register_new_resolver("expand_home", os.path.expanduser, replace=True)
    store.fix_uri()


def _overrides_and_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Hydra takes its overrides only as one unbroken group."""
    if words and words[0] == "reproduce":
        words = ["experiment=reproduce", *words[1:]]
    is_sweep = "-m" in words or "--multirun" in words
    overrides, options = [], []
    for previous, word in pairwise(["", *words]):
        if word.startswith("-") or previous in _OPTIONS_WITH_A_VALUE:
            options.append(word)
        elif "=" in word or word.startswith("~"):
            overrides.append(quoted(word, is_sweep))
        else:
            raise InputError(f"{word!r} is neither a command nor a KEY=VALUE override; see bayes-ood --help")
    is_classification = "likelihood=bernoulli" in overrides or "likelihood=softmax" in overrides
    chooses_inference = any(override_key(word) in ("inference", "experiment") for word in overrides)
    if is_classification and not chooses_inference:
        # The default is the model's GP, which has no closed form under this likelihood.
        overrides.append("inference=gp_hmc")
    return overrides, options


@contextmanager
def _callers_hydra_set_aside() -> Iterator[None]:
    """The caller may be a Hydra program itself, and a process has only one Hydra."""
    hydra_instance = GlobalHydra.instance().hydra
    hydra_config = HydraConfig.instance().cfg
    GlobalHydra.instance().clear()
    HydraConfig.instance().cfg = None
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = hydra_instance
        HydraConfig.instance().cfg = hydra_config


@contextmanager
def _as_command(words: list[str]) -> Iterator[None]:
    """Hydra's launchers can be reached only through its command line."""
    log = logging.getLogger("pipeline")
    handlers = list(log.handlers)
    propagates = log.propagate
    argv = sys.argv
    sys.argv = ["bayes-ood", *words]
    try:
        # Errors are then raised, and not printed.
        with _callers_hydra_set_aside(), env_override({"HYDRA_FULL_ERROR": "1"}):
            yield
    finally:
        sys.argv = argv
        log.handlers = handlers
        log.propagate = propagates


def execute(words: Sequence[str]) -> "Run | None":
    """None if Hydra has only printed something, as for --help. A run that has failed is returned too."""
    overrides, options = _overrides_and_options(words)
    prepare()
    OPENED_RUNS.clear()
    try:
        with _as_command([*overrides, *options]), OPEN_SWEEP:
            hydra.main(str(packaged("conf")), "config", version_base="1.3")(_task)()
    except SweepRefused as refusal:
        raise InputError(explain(refusal.__cause__ or refusal)) from refusal.__cause__
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(explain(error)) from error
    return OPENED_RUNS.pop() if OPENED_RUNS else None
