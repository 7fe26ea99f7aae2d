"""Repeat a run from the config that it saved, whatever has become of the files that composed it."""

import shlex
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from pipeline.run.jobs.lifecycle import Run, log_to_console
from pipeline.run.jobs.place import Place
from pipeline.run.jobs.plan import Request, resolve_paths, style_of
from pipeline.run.jobs.reproduction import composed_child, run_alone, run_reproduction
from pipeline.run.jobs.sweep import open_sweep, run_in_sweep
from pipeline.run.migrations import saved_choices, saved_config, saved_links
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


def _escaped(value: Any) -> Any:
    """The same value, in which OmegaConf takes no text for a reference."""
    if isinstance(value, dict):
        return {key: _escaped(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_escaped(child) for child in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value


def _parsed(key: str, text: str) -> Any:
    """The value that Hydra would take the text for. A path stays as it was typed."""
    if key.startswith("paths."):
        return _escaped(text)
    try:
        override = OverridesParser.create().parse_override(f"{key}={text}")
    except HydraException as error:
        raise InputError(f"{key}={text} cannot be read: {str(error).splitlines()[0]}") from error
    if override.is_sweep_override():
        raise InputError(f"a rerun takes one value for {key}, not {text}")
    return override.value()


@dataclass(frozen=True)
class _Rerun:
    """The `command` that repeats the run in the folder `source`, with some `changes` to its keys."""

    source: Path
    changes: dict[str, str]
    command: str

    def request(self, folder: Path) -> Request:
        """Of the source itself, or of a run under it."""
        record = Record.read(folder)
        defaults: Any = OmegaConf.to_container(compose("config"))
        config: DictConfig = OmegaConf.create(defaults | _escaped(saved_config(folder)) | {"reuse": False})
        earlier_place = Place.of(config).with_folder(self.source)
        for key, linked_key in saved_links(record).items():
            if OmegaConf.select(config, key) == OmegaConf.select(config, linked_key):
                OmegaConf.update(config, key, f"${{{linked_key}}}")
        # The folder may have come from another machine.
        for key in ("data", "outputs"):
            if not Path(config.paths[key]).exists():
                config.paths[key] = defaults["paths"][key]
        # The new run keeps its own paths private, but knows nothing of those that it has replaced.
        overrides = [earlier_place.discreet(word) if word.startswith("paths.") else word for word in record.overrides]
        for key, text in self.changes.items():
            OmegaConf.update(config, key, _parsed(key, text))
            overrides.append(f"{key}={text}")
        return Request(
            resolve_paths(config, Path.cwd()),
            saved_choices(record),
            overrides,
            config_folders=[],
            typed=earlier_place.discreet(self.command),
            earlier_hashes=record.data_hashes,
            has_new_seed="seed" in self.changes,
        )

    def child(self, parent: Request, experiment: str) -> Request:
        """An experiment that the reproduction left out has saved nothing."""
        if (self.source / experiment / "config.yaml").exists():
            return self.request(self.source / experiment)
        return composed_child(parent, experiment)

    def sweep(self, earlier: Record, target: Path) -> Run:
        requests = [self.request(self.source / name) for name in earlier.children]
        jobs = pd.read_csv(self.source / "jobs.csv", dtype=str, keep_default_na=False)
        # Only a search has the last of these.
        settings = jobs.drop(columns=["job", "status", "error", "objective"], errors="ignore")
        swept = {str(key).removeprefix("swept "): list(values.unique()) for key, values in settings.items()}
        for key in swept:
            if key in self.changes:
                raise InputError(
                    f"this sweep varies {key}, so one value would make its jobs alike. "
                    f"Change the values in its own command: {earlier.command}"
                )
        first = requests[0]
        record = Record(earlier.name, earlier.title, first.command, kind="sweep", overrides=earlier.overrides)
        with open_sweep(target, record, first.place, swept, len(requests), style_of(first.config)) as run:
            for number, request in enumerate(requests):
                run_in_sweep(request, target / str(number), target, number)
        return run


def rerun(folder: Path, words: list[str]) -> Run:
    """`words` are the changes, each as KEY=VALUE."""
    record = Record.read(folder)
    changes = {}
    for word in words:
        key, _, text = word.partition("=")
        changes[key] = text.strip("'\"")
    run_dir = changes.pop("hydra.run.dir", None)
    for key in changes:
        if key not in _MAY_CHANGE:
            raise InputError(
                f"a rerun keeps {key} as it was saved; it can change hydra.run.dir, {', '.join(_MAY_CHANGE)}. "
                f"For anything else, add to the run's own command: {record.command}"
            )
    if record.kind == "sweep" and not record.children:
        raise InputError(f"the sweep in {folder} has no jobs on record; run its command: {record.command}")

    log_to_console()
    again = _Rerun(folder, changes, shlex.join(["bayes-ood", "rerun", str(folder), *words]))
    with initialize_config_dir(str(packaged("conf")), version_base="1.3"):
        request = again.request(folder / record.children[0] if record.kind == "sweep" else folder)
        if run_dir:
            target = Path(run_dir).expanduser().absolute()
        else:
            target = request.outputs / "runs" / f"{datetime.now():%Y-%m-%d_%H-%M-%S_%f}_{record.name}"
        if record.kind == "sweep":
            return again.sweep(record, target)
        if record.kind == "reproduction":
            return run_reproduction(request, target, None, None, again.child)
        return run_alone(request, target)
