"""Repeat a run from the config that it saved, whatever has become of the files that composed it."""

import shlex
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from pipeline.run.jobs.lifecycle import Run, log_to_console
from pipeline.run.jobs.plan import Request, resolve_paths, style_of
from pipeline.run.jobs.reproduction import composed_child, run_alone, run_reproduction
from pipeline.run.jobs.sweep import open_sweep, run_in_sweep
from pipeline.run.results.folder import Record
from pipeline.support.errors import InputError
from pipeline.support.files import packaged

# The saved config has no references left, so a change to any other key would not reach all that it should.
_MAY_CHANGE = [
    "seed",
    "repeats",
    "device",
    "jobs",
    "reuse",
    "track",
    "upload_model",
    "paths.data",
    "paths.outputs",
    "style.width",
    "style.font_size",
]


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    return value.replace("${", r"\${") if isinstance(value, str) else value


def _typed(key: str, text: str) -> Any:
    """The value that Hydra would take it for."""
    try:
        override = OverridesParser.create().parse_override(f"{key}={text}")
    except HydraException as error:
        raise InputError(f"{key}={text} cannot be read: {str(error).splitlines()[0]}") from error
    if override.is_sweep_override():
        raise InputError(f"a rerun takes one value for {key}, not {text}")
    return override.value()


def _first_releases_choices(record: Record) -> dict[str, str]:
    """It saved none. They only name things, so those of an experiment that is not built in may be the defaults."""
    name = record.given("experiment") or "single"
    words = [f"experiment={name}"] if (packaged("conf") / f"experiment/{name}.yaml").exists() else []
    choices = dict(compose("config", words, return_hydra_config=True).hydra.runtime.choices)
    return choices | {group: record.given(group) for group in choices if record.given(group)}


@dataclass(frozen=True)
class _Rerun:
    changes: dict[str, str]
    command: str

    def request(self, folder: Path) -> Request:
        record = Record.read(folder)
        try:
            saved: Any = _literal(OmegaConf.to_container(OmegaConf.load(folder / "config.yaml")))
            missing: Any = OmegaConf.to_container(compose("config"))
            config: DictConfig = OmegaConf.create(missing | saved | {"reuse": False})
        except Exception as error:
            raise InputError(f"{folder} has no config.yaml that can be read: {error}") from error
        # The first release saved no links, and these were all that it had.
        links = record.links if record.choices else {"dataset.seed": "seed", "dataset.root": "paths.data"}
        for key, source in links.items():
            if OmegaConf.select(config, key) == OmegaConf.select(config, source):
                OmegaConf.update(config, key, f"${{{source}}}")
        # The folder may have come from another machine.
        for key in (key for key in ("data", "outputs") if not Path(config.paths[key]).exists()):
            config.paths[key] = missing["paths"][key]
        for key, value in self.changes.items():
            OmegaConf.update(config, key, _literal(value) if key.startswith("paths.") else _typed(key, value))
        overrides = [*record.overrides, *(f"{key}={value}" for key, value in self.changes.items())]
        choices = record.choices or _first_releases_choices(record)
        earlier: Any = {"earlier_hashes": record.data_hashes, "has_new_seed": "seed" in self.changes}
        return Request(resolve_paths(config, Path.cwd()), choices, overrides, [], typed=self.command, **earlier)

    def child(self, parent: Request, experiment: str, folder: Path) -> Request:
        """One that the reproduction left out has saved nothing."""
        if (folder / experiment / "config.yaml").exists():
            return self.request(folder / experiment)
        return composed_child(parent, experiment)

    def sweep(self, folder: Path, record: Record, target: Path) -> Run:
        requests = [self.request(folder / name) for name in record.children]
        jobs = pd.read_csv(folder / "jobs.csv", dtype=str, keep_default_na=False).drop(
            columns=["job", "status", "error"]
        )
        swept = {str(key).removeprefix("swept "): list(values.unique()) for key, values in jobs.items()}
        if fixed := [key for key in swept if key in self.changes]:
            raise InputError(
                f"this sweep varies {fixed[0]}, so one value would make its jobs alike. "
                f"Change the values in its own command: {record.command}"
            )
        again = Record(record.name, record.title, self.command, kind="sweep", overrides=record.overrides)
        with open_sweep(target, again, requests[0].place, swept, len(requests), style_of(requests[0].config)) as run:
            for number, request in enumerate(requests):
                run_in_sweep(request, target / str(number), target, number)
        return run


def rerun(folder: Path, words: list[str]) -> Run:
    changes = {key: value.strip("'\"") for key, _, value in (word.partition("=") for word in words)}
    place = changes.pop("hydra.run.dir", None)
    if fixed := [key for key in changes if key not in _MAY_CHANGE]:
        raise InputError(
            f"a rerun keeps {fixed[0]} as it was saved; it can change hydra.run.dir, {', '.join(_MAY_CHANGE)}. "
            f"For anything else, add to the run's own command: {Record.read(folder).command}"
        )
    log_to_console()
    record, again = Record.read(folder), _Rerun(changes, shlex.join(["bayes-ood", "rerun", str(folder), *words]))
    if record.kind == "sweep" and not record.children:
        raise InputError(f"the sweep in {folder} has no jobs on record; run its command: {record.command}")
    with initialize_config_dir(str(packaged("conf")), version_base="1.3"):
        request = again.request(folder / record.children[0] if record.kind == "sweep" else folder)
        name = f"runs/{datetime.now():%Y-%m-%d_%H-%M-%S_%f}_{record.name}"
        target = Path(place).expanduser().absolute() if place else request.outputs / name
        if record.kind == "sweep":
            return again.sweep(folder, record, target)
        if record.kind == "reproduction":
            return run_reproduction(request, target, None, None, partial(again.child, folder=folder))
        return run_alone(request, target)
