"""Whole experiments in the cache, for when their config, data and code have not changed."""

import json
import logging
import zipfile
import zlib
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from pipeline.run.jobs.identity import UnidentifiableError, value_and_code_hash
from pipeline.run.jobs.plan import Plan, Request
from pipeline.run.results.folder import Record
from pipeline.support.errors import InputError
from pipeline.support.files import atomic_write

log = logging.getLogger(__name__)

_INDEX = "index.json"
_RESULT_FIELDS = (
    "summary",
    "data_hashes",
    "embedded_sample",
    "notes",
    "figures",
    "panels",
    "tables",
    "files",
    "private",
    "quantities",
    "labels",
)
# What does not decide a result. The data are compared by their content.
_IDLE_KEYS = ("paths", "jobs", "threads", "reuse", "track", "upload_model", "experiments", "unhurried", "shortened")
# The data sets that hold a user's own modules.
_USERS_NETWORKS = ("from_python", "classifiers", "classifiers_from_python")


@dataclass(frozen=True)
class KeptRun:
    """A zip file of a run's results, with an index of how it loaded its data and what it got."""

    path: Path

    @classmethod
    def of(cls, request: Request, plan: Plan, threads: int | None = None) -> "KeptRun | None":
        """None if something may decide the result that cannot be identified, as may a stage of the user's own."""
        context = plan.context
        methods_are_known = all(method.is_cached or method.is_closed_form for method in context.inferences.values())
        if not methods_are_known or not plan.has_built_in_stages or request.choices.get("dataset") in _USERS_NETWORKS:
            return None
        config = {key: value for key, value in request.resolved.items() if key not in _IDLE_KEYS}
        built = [context.make_dataset, context.models, context.inferences, context.scorers, context.likelihood]
        setting = [request.name, request.altered, threads or torch.get_num_threads(), version("matplotlib")]
        try:
            key = value_and_code_hash([config, built, plan.stages, setting], "pipeline")
        except UnidentifiableError:
            return None
        return cls(request.outputs / "cache" / f"{key[:32]}.zip")

    def keep(self, folder: Path, record: Record, plan: Plan, series: dict[str, list[float]]) -> None:
        index = {"record": asdict(record), "loads": plan.context.loads, "series": series}
        with atomic_write(self.path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(_INDEX, json.dumps(index))
            for name in ("metrics.csv", "claims.csv", *record.files):
                archive.write(folder / name, name)

    def index(self, plan: Plan) -> dict[str, Any] | None:
        """If the entry is whole, and loading the data again gives what it gave."""
        if not self.path.exists():
            return None
        try:
            with zipfile.ZipFile(self.path) as archive:
                damaged = archive.testzip()
                if damaged:
                    raise zipfile.BadZipFile(f"{damaged} does not match its checksum")
                index = json.loads(archive.read(_INDEX))
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
            log.warning("Recomputing a damaged cache entry: %s", error)
            return None
        try:
            for overrides, fingerprint in index["loads"]:
                if plan.context.cache.fingerprint(plan.context.make_dataset(**overrides)) != fingerprint:
                    return None
        except InputError:
            return None
        return index

    def restore(self, index: dict[str, Any], folder: Path, record: Record) -> None:
        for name in _RESULT_FIELDS:
            setattr(record, name, index["record"][name])
        record.reused_from = index["record"]["started"]
        record.write(folder)
        with zipfile.ZipFile(self.path) as archive:
            archive.extractall(folder, [name for name in archive.namelist() if name != _INDEX])
