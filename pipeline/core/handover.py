"""Objects cannot pass through a config, so a program's call leaves them here for its run's data set."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

from pipeline.support.errors import InputError

Given = TypeVar("Given")


class Handover(Generic[Given]):
    """`caller` is the public function that gives them."""

    def __init__(self, caller: str) -> None:
        self._caller = caller
        self._given: ContextVar[Given] = ContextVar(caller)

    @contextmanager
    def giving(self, given: Given) -> Iterator[None]:
        token = self._given.set(given)
        try:
            yield
        finally:
            self._given.reset(token)

    def received(self) -> Given:
        given = self._given.get(None)
        if given is None:
            raise InputError(f"this run's network and inputs came from a program; call {self._caller} with them again")
        return given
