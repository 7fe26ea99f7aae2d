"""Read the config that a run of any release has saved, in today's terms."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra import compose
from omegaconf import OmegaConf

from pipeline.run.results.folder import Record
from pipeline.run.results.version1 import with_papers
from pipeline.support.errors import InputError
from pipeline.support.files import packaged

# Each `_target_` of a release whose code has moved, and where that code is now.
MOVED_TARGETS = {
    "pipeline.analysis.classifier_methods.Settings": "pipeline.stages.classifier_table.contenders.ComparisonSettings",
    "pipeline.datasets.raw.audited.from_python": "pipeline.auditing.network_data.from_python",
    "pipeline.datasets.raw.audited.images": "pipeline.auditing.network_data.images",
    "pipeline.datasets.raw.audited.texts": "pipeline.auditing.network_data.texts",
    "pipeline.datasets.user_data.arrays": "pipeline.inputs.user_data.arrays",
    "pipeline.datasets.user_data.inputs": "pipeline.inputs.user_data.inputs",
    "pipeline.datasets.user_data.table": "pipeline.inputs.user_data.table",
    "pipeline.detection.contenders.ComparisonSettings": (
        "pipeline.stages.classifier_table.contenders.ComparisonSettings"
    ),
    "pipeline.inference.trained_laplace.trained_laplace": "pipeline.inference.trained.trained_laplace.trained_laplace",
    "pipeline.inference.training.Recipe": "pipeline.inference.trained.training.Recipe",
    "pipeline.stages.audit.stage.audit": "pipeline.stages.audit.audit",
    "pipeline.stages.ridgelet.ridgelet": "pipeline.stages.ridgelet_draws.ridgelet",
}


def moved_nodes(node: Any) -> Iterator[dict[str, Any]]:
    """The parts of a config, in plain dicts and lists, whose `_target_` has moved."""
    if isinstance(node, list):
        for child in node:
            yield from moved_nodes(child)
    elif isinstance(node, dict):
        if str(node.get("_target_")) in MOVED_TARGETS:
            yield node
        yield from moved_nodes(list(node.values()))


def saved_config(folder: Path) -> dict[str, Any]:
    try:
        config: Any = OmegaConf.to_container(OmegaConf.load(folder / "config.yaml"))
    except Exception as error:
        raise InputError(f"{folder} has no config.yaml that can be read: {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"{folder / 'config.yaml'} is not the config of a run")
    for node in moved_nodes(config):
        node["_target_"] = MOVED_TARGETS[node["_target_"]]
    return with_papers(config)


def _is_of_first_release(record: Record) -> bool:
    """That release saved neither choices nor links."""
    return not record.choices


def saved_links(record: Record) -> dict[str, str]:
    """The keys that repeated another key's value, before the config was resolved."""
    if _is_of_first_release(record):
        return {"dataset.seed": "seed", "dataset.root": "paths.data"}
    return record.links


def saved_choices(record: Record) -> dict[str, str]:
    """The option of each config group. Hydra must have been initialised."""
    if not _is_of_first_release(record):
        return record.choices
    # Choices only name things, so the defaults may stand in for those of an experiment that is not built in.
    experiment = record.given("experiment") or "single"
    is_built_in = (packaged("conf") / "experiment" / f"{experiment}.yaml").exists()
    config = compose("config", [f"experiment={experiment}"] if is_built_in else [], return_hydra_config=True)
    return {group: record.given(group) or option for group, option in config.hydra.runtime.choices.items()}
