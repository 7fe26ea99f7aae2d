"""Costly results on disk, under a hash of their arguments and code."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from pipeline.core.storage import Tensors, load_tensors, save_tensors
from pipeline.run.jobs.identity import UnidentifiableError, value_and_code_hash, value_hash
from pipeline.run.jobs.source_code import is_users
from pipeline.support.errors import InputError

log = logging.getLogger(__name__)

_LASTING = "networks"


def _once(path: Path, compute: Callable[..., Tensors], resumable: bool) -> Tensors:
    path.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = path.with_suffix(".checkpoint")
    # Of two workers that need one entry, the second waits and then reads it.
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            try:
                return load_tensors(path, "cache entry")[0]
            except InputError as error:
                log.warning("Recomputing a damaged cache entry: %s", error)
        tensors = compute(checkpoint=checkpoint) if resumable else compute()
        save_tensors(path, "cache entry", tensors)
        checkpoint.unlink(missing_ok=True)
        # In the order of a saved entry, or a call that takes these tensors would have two keys.
        return dict(sorted(tensors.items()))


@dataclass(frozen=True)
class DiskCache:
    folder: Path
    run_seed: int

    def seed(self, *identity: Any) -> int:
        return int(value_hash([self.run_seed, identity])[:7], 16)

    def fingerprint(self, data: Any) -> str:
        return value_hash(data)

    def call(self, function: Callable[..., Tensors], *arguments: Any, resumable: bool = False) -> Tensors:
        """The function's result, from the cache if it is there. A `resumable` one is given a `checkpoint` path."""
        # What can be resumed is training, which amplifies the rounding that the number of threads decides.
        threads = torch.get_num_threads() if resumable else None
        try:
            key = value_and_code_hash([function, arguments, threads])
        except UnidentifiableError as error:
            log.info("Not cached: %s.", error)
            return function(*arguments)
        return _once(self.folder / f"{key[:32]}.safetensors", partial(function, *arguments), resumable)

    def lasting(self, version: int, function: Callable[..., Tensors], *arguments: Any) -> Tensors:
        """Kept beside the cache, under the values of the arguments. The code of a user's own classes counts too."""
        of_users = [argument for argument in arguments if is_users(type(argument).__module__)]
        try:
            key = value_hash([version, arguments, value_and_code_hash(of_users) if of_users else None])
        except UnidentifiableError as error:
            log.info("Not kept: %s.", error)
            return function(*arguments)
        path = self.folder.with_name(_LASTING) / f"{key[:32]}.safetensors"
        return _once(path, partial(function, *arguments), resumable=True)
