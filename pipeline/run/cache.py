"""Costly results on disk, under a hash of their arguments and code."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from pipeline.errors import InputError
from pipeline.run.identity import value_and_code_hash, value_hash
from pipeline.storage import Tensors, load_tensors, save_tensors

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DiskCache:
    folder: Path
    run_seed: int

    def seed(self, *identity: Any) -> int:
        return int(value_hash([self.run_seed, identity])[:7], 16)

    def path(self, *identity: Any) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / f"{value_and_code_hash(identity)[:32]}.safetensors"

    def call(self, function: Callable[..., Tensors], *arguments: Any) -> Tensors:
        path = self.path(function, arguments)
        # Of two workers that need one entry, the second waits and then reads it.
        with FileLock(path.with_suffix(".lock")):
            if path.exists():
                try:
                    return load_tensors(path, "cache entry")[0]
                except InputError as error:
                    log.warning("Recomputing a damaged cache entry: %s", error)
            tensors = function(*arguments)
            save_tensors(path, "cache entry", tensors)
            return tensors
