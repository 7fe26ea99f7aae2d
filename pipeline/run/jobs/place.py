"""Where a run goes, and what of a user's data may go there with it."""

import re
from pathlib import Path
from typing import NamedTuple

from omegaconf import DictConfig, OmegaConf

from pipeline.run.results.folder import Record
from pipeline.run.tracking import store
from pipeline.support.errors import require_choice

# The modules whose data sets are a user's own.
_USERS_DATA = (
    "pipeline.inputs.user_data.",
    "pipeline.auditing.network_data.",
    "pipeline.stages.classifier_table.users_data.",
)
_PATH_KEYS = ("path", "ood_path", "encoder", "groups", "time")
# They name the data by their whole paths.
_FILES_WITH_PATHS = ("config.yaml", "run.log")
ELSEWHERE = "…/"


class Place(NamedTuple):
    """The folder of all runs, with the cache and MLflow's local store, and whether MLflow hears of this run.

    A run on a user's own data keeps the `private_paths` out of its record, and out of MLflow.
    """

    outputs: Path
    is_tracked: bool
    uploads_model: bool = False
    private_paths: tuple[Path, ...] = ()

    @classmethod
    def of(cls, config: DictConfig) -> "Place":
        require_choice("track", config.track, [True, False])
        require_choice("upload_model", config.upload_model, [True, False])
        outputs = Path(str(config.paths.outputs)).expanduser().resolve()
        if not str(OmegaConf.select(config, "dataset._target_")).startswith(_USERS_DATA):
            return cls(outputs, config.track, config.upload_model)
        dataset_values = [OmegaConf.select(config, f"dataset.{key}") for key in _PATH_KEYS]
        paths = [Path(str(value)) for value in [outputs, *dataset_values, *config.paths.values()]]
        return cls(outputs, config.track, config.upload_model, tuple(path for path in paths if path.is_absolute()))

    def with_folder(self, folder: Path) -> "Place":
        """The folder of a private run is private too."""
        if not self.private_paths:
            return self
        return self._replace(private_paths=(*self.private_paths, folder.absolute()))

    def discreet(self, text: str) -> str:
        """The text, with each private path relative to the working folder, or else cut to its last name."""
        for path in sorted(self.private_paths, key=lambda path: -len(path.parts)):
            is_near = path.is_relative_to(Path.cwd())
            short = str(path.relative_to(Path.cwd())) if is_near else ELSEWHERE + path.name
            text = re.sub(rf"(?<![\w…/]){re.escape(str(path))}(?![\w.-])", short.replace("\\", r"\\"), text)
        return text

    def tracked_files(self, folder: Path, record: Record) -> list[Path]:
        """MLflow gets nothing of the data beyond the report. Only a store on this machine gets the model unasked."""
        withheld = set(record.private)
        if self.private_paths:
            withheld.update(_FILES_WITH_PATHS)
        if store.is_server(store.tracking_uri(self.outputs)) and not self.uploads_model:
            withheld |= {name for name in record.files if name.startswith("model/")}
        return [path for path in record.paths(folder) if path.relative_to(folder).as_posix() not in withheld]
