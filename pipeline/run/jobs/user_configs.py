"""A user's config files: which claims they state, and whether they would do what they say."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from pipeline.run.migrations import MOVED_TARGETS, moved_nodes
from pipeline.support.errors import InputError
from pipeline.support.files import packaged


def config_folders(hydra: DictConfig) -> list[str]:
    """Those that --config-dir has named."""
    return [source.path for source in hydra.runtime.config_sources if source.provider == "command-line"]


def check_user_configs(config: DictConfig, choices: Mapping[str, str], folders: Iterable[str]) -> None:
    """Call this before a run is opened. One on a user's data is kept private only if its `_target_` is known."""
    chosen_files = [f"{group.partition('@')[0]}/{option}.yaml" for group, option in choices.items()]
    for folder in folders:
        for file in chosen_files:
            # Hydra would take the built-in file and say nothing.
            if Path(folder, file).exists() and (packaged("conf") / file).exists():
                raise InputError(f"{Path(folder, file)} has the name of a built-in config, which hides it; rename it")
    for node in moved_nodes(OmegaConf.to_container(config)):
        target = node["_target_"]
        raise InputError(f"{target} has moved; in your config, write _target_: {MOVED_TARGETS[target]}")


def _names_in(file: Path, key: str | None = None) -> list[str]:
    """The keys at the top of a config file, or under one of them."""
    content: Any = OmegaConf.to_container(OmegaConf.load(file)) if file.is_file() else {}
    content = content.get(key) if key else content
    return [name for name in content if name != "defaults"] if isinstance(content, dict) else []


def claim_files(folders: Iterable[str], choices: Mapping[str, str]) -> dict[str, str]:
    """For each claim that the user's chosen configs state, its file."""
    files: dict[str, str] = {}
    for folder in folders:
        experiment = Path(folder, "experiment", f"{choices.get('experiment')}.yaml")
        claims = Path(folder, "claims", f"{choices.get('claims')}.yaml")
        files |= dict.fromkeys(_names_in(claims), str(claims))
        files |= dict.fromkeys(_names_in(experiment, "claims"), str(experiment))
    return files


def has_built_in_claims(choices: Mapping[str, str]) -> bool:
    return (packaged("conf") / "claims" / f"{choices.get('claims') or choices.get('experiment')}.yaml").is_file()
