"""Progress bars and estimates of time, for work that lasts."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)

Item = TypeVar("Item")
_ARE_HIDDEN = ContextVar("bars are hidden", default=False)
_SECONDS_WORTH_A_WORD = 120


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Shown on a terminal alone."""
    # None leaves it to tqdm, which asks whether it writes to a terminal.
    disable = True if _ARE_HIDDEN.get() else None
    return tqdm(items, desc=description, total=total, delay=2, leave=False, disable=disable)


@contextmanager
def hidden_bars() -> Iterator[None]:
    token = _ARE_HIDDEN.set(True)
    try:
        yield
    finally:
        _ARE_HIDDEN.reset(token)


def about(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return f"about {seconds / 60:.0f} min" if seconds < 7200 else f"about {seconds / 3600:,.0f} h"


def announce_time(work: str, seconds: float, caveat: str = "") -> None:
    if seconds > _SECONDS_WORTH_A_WORD:
        log.info("%s should take %s.", work, f"{about(seconds)} {caveat}".strip())
