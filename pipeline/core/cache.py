"""The contract of a run's cache, which also gives its seeds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from pipeline.core.storage import Tensors


class Cache(Protocol):
    @property
    def folder(self) -> Path: ...

    def call(self, function: Callable[..., Tensors], *arguments: Any, resumable: bool = False) -> Tensors:
        """function(*arguments), computed once. A resumable function also gets a `checkpoint` path."""
        ...

    def seed(self, *identity: Any) -> int:
        """A seed that depends on the run's seed and on these values alone."""
        ...

    def fingerprint(self, data: Any) -> str:
        """A hash of all the values that it holds."""
        ...
