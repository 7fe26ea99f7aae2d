"""From a composed config to live objects. All that can be refused without data is refused here."""

import inspect
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from gpytorch.kernels import Kernel
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from pipeline.detection.scorers.scikit import as_scorer
from pipeline.inference.method import as_method
from pipeline.kernels.configured import configured_kernel
from pipeline.models.kernel_models import as_model
from pipeline.models.model import Model
from pipeline.plots.style import Style
from pipeline.run.jobs.cache import DiskCache
from pipeline.run.jobs.place import Place
from pipeline.run.jobs.user_configs import claim_files, has_built_in_claims
from pipeline.run.overrides import PATH_KEYS, command_line, override_key
from pipeline.run.results.claims import Claim, parse_claims
from pipeline.run.results.papers import parse_papers
from pipeline.stages.common.context import Context
from pipeline.stages.common.stage import Part, Stage, as_stage
from pipeline.support.errors import InputError, require_count
from pipeline.support.text import flattened

_SEED_STEP = 1000
_NEUTRAL_KEYS = {
    "experiment",
    "experiments",
    "unhurried",
    "shortened",
    "seed",
    "repeats",
    "style",
    "notes",
    "jobs",
    "threads",
    "reuse",
    "track",
    "upload_model",
    "objective",
    "device",
    "budget",
    "paths",
    "require_full_data",
    "claims",
    "paper",
    "papers",
    "hydra",
}
# Fewer experiments, or fewer networks, leave the others as they are.
_COUNTS = ("budget.skip", "budget.convnet.members", "stage.members")


def _alters_results(key: str) -> bool:
    if key in _COUNTS:
        return False
    if key.startswith("budget."):
        return True
    group = key.split(".")[0].split("/")[0]
    return group not in _NEUTRAL_KEYS


def resolve_paths(config: DictConfig, start: Path) -> DictConfig:
    """Make its paths absolute, from the folder that the command was started in."""
    for key in PATH_KEYS:
        given = OmegaConf.select(config, key)
        if given is not None:
            path = str(start / Path(str(given)).expanduser())
            OmegaConf.update(config, key, path.replace("${", r"\${"))
    return config


@dataclass(frozen=True)
class Request:
    """A composed config, with the group choices, overrides and config folders that gave it.

    `typed` is its command, if that is not its overrides. A rerun has the `earlier_hashes` of its data.
    """

    config: DictConfig
    choices: dict[str, str]
    overrides: list[str]
    config_folders: list[str]
    start: Path = field(default_factory=Path.cwd)
    typed: str = ""
    earlier_hashes: dict[str, str] = field(default_factory=dict)
    has_new_seed: bool = False

    @property
    def name(self) -> str:
        if self.choices["experiment"] != "single":
            return self.choices["experiment"]
        return "-".join(self.choices[group] for group in ("dataset", "model", "inference"))

    @property
    def command(self) -> str:
        folders = [word for folder in self.config_folders for word in ("--config-dir", folder)]
        return self.typed or command_line([*self.overrides, *folders])

    @property
    def outputs(self) -> Path:
        return Path(self.config.paths.outputs).resolve()

    @property
    def place(self) -> Place:
        return Place.of(self.config)

    @property
    def seconds(self) -> float:
        """A rough estimate on one core. A user's own budget need not have one."""
        known = self.config.budget.get("seconds", {})
        of_one_seed = known.get(self.name, known.get("other", 5)) * self.config.budget.get("time_factor", 1)
        return of_one_seed * len(self.seeds)

    @property
    def seeds(self) -> range:
        """So far apart that runs from neighbouring seeds share none."""
        require_count("seed", self.config.seed, 0)
        require_count("repeats", self.config.repeats)
        return range(self.config.seed, self.config.seed + self.config.repeats * _SEED_STEP, _SEED_STEP)

    def with_seed(self, seed: int) -> "Request":
        return self._with({"seed": seed})

    def _with(self, changes: dict[str, Any]) -> "Request":
        return replace(self, config=cast(DictConfig, OmegaConf.merge(self.config, changes)))

    @property
    def variants(self) -> list[str]:
        """They are of the experiment's own data, and so are left out once the user has changed those."""
        is_changed = any(override_key(word).split(".")[0] == "dataset" for word in self.overrides)
        return [] if is_changed else list(self.config.variants)

    def with_variant(self, name: str) -> "Request":
        return self._with({"dataset": self.config.variants[name]})

    @property
    def links(self) -> dict[str, str]:
        """The keys that repeat one which a rerun may change."""
        written = flattened(OmegaConf.to_container(self.config))
        return {key: text[2:-1] for key, text in written.items() if text in ("${seed}", "${paths.data}", "${device}")}

    @property
    def altered(self) -> list[str]:
        """The overrides that change what is computed."""
        return [word for word in dict.fromkeys(self.overrides) if _alters_results(override_key(word))]

    @cached_property
    def resolved(self) -> dict[str, Any]:
        try:
            return OmegaConf.to_container(self.config, resolve=True, throw_on_missing=True)  # type: ignore[return-value]
        except MissingMandatoryValue as error:
            raise InputError(f"{error.full_key} needs a value: add {error.full_key}=… to the command") from error
        except OmegaConfBaseException as error:
            raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error

    def claims(self) -> list[Claim]:
        config = self.resolved.get("claims") or {}
        users_files = claim_files(self.config_folders, self.choices)
        added = {override_key(word).split(".")[1] for word in self.overrides if word.startswith("+claims.")}
        built_in = config.keys() - users_files.keys() - added if has_built_in_claims(self.choices) else ()
        return parse_claims(config, self.resolved["paper"] or "", self.papers(), built_in, users_files)

    def papers(self) -> dict[str, dict[str, Any]]:
        return parse_papers(self.resolved["papers"])


@dataclass(frozen=True)
class Plan:
    context: Context
    stages: list[Stage]
    claims: list[Claim]
    style: Style

    @property
    def parts(self) -> list[Part]:
        """Calls that take the context, can run side by side, and leave their work in the cache for the stages."""
        return [part for stage in self.stages for part in stage.parts()]

    @property
    def has_built_in_stages(self) -> bool:
        return all(stage.module.startswith("pipeline.") for stage in self.stages)


def _with_checked_kernels(node: Any) -> Any:
    """The same config, with each of GPyTorch's kernel classes built by `configured_kernel`."""
    if isinstance(node, list):
        return list(map(_with_checked_kernels, node))
    if not isinstance(node, dict):
        return node
    node = {key: _with_checked_kernels(value) for key, value in node.items()}
    # Hydra has the better message for a target that does not exist.
    with suppress(ImportError, AttributeError, ValueError, KeyError, TypeError):
        target = pkgutil.resolve_name(node["_target_"])
        if issubclass(target, Kernel):
            return node | {"_target_": configured_kernel, "_args_": [target, *node.get("_args_", [])]}
    return node


def _build(
    key: str,
    node: DictConfig,
    convert: Callable[[Any], Any] = lambda built: built,
    *,
    as_function: bool = False,
    checks_kernels: bool = False,
) -> Any:
    if not isinstance(node, DictConfig) or "_target_" not in node:
        raise InputError(f"{key} needs a _target_")
    options = {"_partial_": True} if as_function else {}
    try:
        if checks_kernels:
            node = _with_checked_kernels(OmegaConf.to_container(node, resolve=True))
        built = instantiate(node, _convert_="all", **options)
        if as_function:
            inspect.signature(built.func).bind_partial(**built.keywords)
        return convert(built)
    except (InstantiationException, TypeError, InputError) as error:
        raise InputError(f"{key}: {str(error.__cause__ or error).splitlines()[0]}") from error


def style_of(config: DictConfig) -> Style:
    try:
        return Style(**config.style)
    except (TypeError, InputError) as error:
        raise InputError(f"style: {error}") from error


def _models(request: Request) -> dict[str, Model]:
    """Those that the experiment names, or else the one that was chosen."""
    config = request.config
    if not config.models:
        return {request.choices["model"]: _build("model", config.model, as_model, checks_kernels=True)}
    if any(override_key(word).split(".")[0] == "model" for word in request.overrides):
        example = f"models.{next(iter(config.models))}"
        raise InputError(
            f"{request.name} names its own models ({', '.join(config.models)}): override {example}.KEY, not model"
        )
    return {
        str(name): _build(f"models.{name}", node, as_model, checks_kernels=True) for name, node in config.models.items()
    }


def make_plan(request: Request) -> Plan:
    config, choices = request.config, request.choices
    claims = request.claims()
    seed = request.seeds[0]
    models = _models(request)
    inferences = {choices["inference"]: config.inference, **config.inferences}
    make_dataset = _build("dataset", config.dataset, as_function=True)
    context = Context(
        make_dataset=make_dataset,
        dataset_keys=list(inspect.signature(make_dataset).parameters),
        models=models,
        inferences={
            name: _build(f"inference {name}", node, as_method, as_function=True) for name, node in inferences.items()
        },
        inference=choices["inference"],
        scorers={str(name): _build(f"scorers.{name}", node, as_scorer) for name, node in config.scorers.items()},
        likelihood=_build("likelihood", config.likelihood),
        seed=seed,
        device=config.device,
        cache=DiskCache(request.outputs / "cache", seed),
        given_keys=[
            key for key in dict.fromkeys(map(override_key, request.overrides)) if _alters_results(key) or key in _COUNTS
        ],
    )
    stages = [
        _build("stage", node, as_stage, as_function=True) for node in (config.stage, *config.more_stages.values())
    ]
    return Plan(context, stages, claims, style_of(config))
