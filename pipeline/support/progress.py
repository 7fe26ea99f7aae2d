"""Progress bars and estimates of time, for work that lasts."""

import logging
import math
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self, TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)

Item = TypeVar("Item")
_ARE_HIDDEN = ContextVar("bars are hidden", default=False)
_SECONDS_WORTH_A_WORD = 120
_SECONDS_TO_FIRST_LINE = 5
_MOST_SECONDS_BETWEEN_LINES = 120


def tell(text: str) -> None:
    """Into a run's log and console. Outside a run, to the standard error."""
    if log.isEnabledFor(logging.INFO):
        log.info("%s", text)
    else:
        print(text, file=sys.stderr, flush=True)


class Clock:
    """Counts the steps of some work. A terminal gets a bar, and a log or a notebook a line now and then."""

    def __init__(self, description: str, total: int | None) -> None:
        self._description = description
        self._total = total
        self._done = 0
        self._began = time.monotonic()
        self._next_line: float = _SECONDS_TO_FIRST_LINE
        has_bar = not _ARE_HIDDEN.get() and sys.stderr is not None and sys.stderr.isatty()
        self._bar = tqdm(desc=description, total=total, delay=2, leave=False) if has_bar else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def extend(self, steps: int) -> None:
        self._total = (self._total or 0) + steps
        if self._bar is not None:
            self._bar.total = self._total

    def tick(self) -> None:
        self._done += 1
        if self._bar is not None:
            self._bar.update()
            return
        seconds = time.monotonic() - self._began
        left = seconds / self._done * (self._total - self._done) if self._total else math.inf
        if seconds < self._next_line or left < _SECONDS_TO_FIRST_LINE:
            return
        self._next_line = seconds + min(2 * seconds, _MOST_SECONDS_BETWEEN_LINES)
        how_far = f"of {self._total:,}, {about(left)} left" if self._total else "done"
        tell(f"{self._description}: {self._done:,} {how_far}")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    with Clock(description, len(items) if total is None and isinstance(items, Sized) else total) as clock:
        for item in items:
            yield item
            clock.tick()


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
        tell(f"{work} should take {about(seconds)} {caveat}".strip() + ".")
