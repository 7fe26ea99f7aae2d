"""Let a stage give its numbers without the cost of its figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_ARE_DRAWN = ContextVar("figures are drawn", default=True)


class Undrawn:
    """Stands for a figure, an axes or any part of one. It takes every call, and does nothing."""

    def __getattr__(self, name: str) -> "Undrawn":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: Any, **options: Any) -> "Undrawn":
        return self

    def __getitem__(self, key: Any) -> "Undrawn":
        return self

    # Else a loop over it would index it for ever.
    __iter__ = None


def are_drawn() -> bool:
    """A stage asks this before it computes what only a figure shows."""
    return _ARE_DRAWN.get()


@contextmanager
def without_figures() -> Iterator[None]:
    token = _ARE_DRAWN.set(False)
    try:
        yield
    finally:
        _ARE_DRAWN.reset(token)
