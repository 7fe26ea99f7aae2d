"""Costly results on disk, under a hash of their arguments and code."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from pipeline.errors import InputError
from pipeline.run.jobs.identity import value_and_code_hash, value_hash
from pipeline.storage import Tensors, load_tensors, save_tensors

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DiskCache:
    folder: Path
    run_seed: int

    def seed(self, *identity: Any) -> int:
        return int(value_hash([self.run_seed, identity])[:7], 16)

    def call(self, function: Callable[..., Tensors], *arguments: Any, resumable: bool = False) -> Tensors:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{value_and_code_hash([function, arguments])[:32]}.safetensors"
        checkpoint = path.with_suffix(".checkpoint")
        # Of two workers that need one entry, the second waits and then reads it.
        with FileLock(path.with_suffix(".lock")):
            if path.exists():
                try:
                    return load_tensors(path, "cache entry")[0]
                except InputError as error:
                    log.warning("Recomputing a damaged cache entry: %s", error)
            tensors = function(*arguments, checkpoint=checkpoint) if resumable else function(*arguments)
            save_tensors(path, "cache entry", tensors)
            checkpoint.unlink(missing_ok=True)
            return tensors
