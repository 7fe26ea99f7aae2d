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

    def lasting(self, version: int, function: Callable[..., Tensors], *arguments: Any) -> Tensors:
        """The same for a resumable function whose result outlasts changes to our code, until its `version` rises."""
        ...

    def seed(self, *identity: Any) -> int:
        """A seed that depends on the run's seed and on these values alone."""
        ...

    def fingerprint(self, data: Any) -> str:
        """A hash of all the values that it holds."""
        ...
