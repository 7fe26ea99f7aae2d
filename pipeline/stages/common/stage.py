"""What the runner asks of a stage."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pipeline.core.types import StageResult
from pipeline.stages.common.context import Context

# A share of a stage's work. It leaves what it computes in the context's cache.
Part = Callable[[Context], object]


class Stage(ABC):
    """A stage is a function of the context and its settings. One with parts is a subclass, built from its settings."""

    @abstractmethod
    def __call__(self, context: Context) -> StageResult: ...

    def parts(self) -> list[Part]:
        """What may run as jobs of their own beforehand. The stage gives the same result whether they have or not."""
        return []

    @property
    def module(self) -> str:
        """Where its code is."""
        return type(self).__module__


@dataclass(frozen=True)
class _FunctionStage(Stage):
    function: partial[StageResult]

    def __call__(self, context: Context) -> StageResult:
        return self.function(context)

    @property
    def module(self) -> str:
        return self.function.func.__module__


def as_stage(configured: partial[Any]) -> Stage:
    """From a function or a subclass of `Stage`, with its settings."""
    if inspect.isclass(configured.func) and issubclass(configured.func, Stage):
        return configured()
    return _FunctionStage(configured)
