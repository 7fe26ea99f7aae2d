"""Run tasks side by side, under one display of what is running and of the time left."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import product

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from pipeline.run.jobs.plan import Plan
from pipeline.run.jobs.workers import Started, Task, Workers
from pipeline.run.results.folder import Record
from pipeline.support.errors import InputError
from pipeline.support.progress import about

log = logging.getLogger(__name__)

# Of an experiment's time, what is left for it once its parts are in the cache.
_SHARE_AFTER_PARTS = 0.02


class _Clock:
    """Expected seconds of each unfinished task, corrected by how the finished ones compared."""

    def __init__(self, expected: dict[str, float], slots: int) -> None:
        self.expected = dict(expected)
        self.slots = slots
        self.began: dict[str, float] = {}
        # A minute's worth of trust in the estimates, until there is more to go by.
        self.planned = self.taken = 60.0

    def start(self, name: str) -> None:
        self.began[name] = time.monotonic()

    def finish(self, name: str) -> float:
        seconds = time.monotonic() - self.began.pop(name)
        self.planned += self.expected.pop(name)
        self.taken += seconds
        return seconds

    @property
    def seconds_left(self) -> float:
        now = time.monotonic()
        pace = self.taken / self.planned
        remaining = []
        for name, expected in self.expected.items():
            elapsed = now - self.began.get(name, now)
            remaining.append(max(pace * expected - elapsed, 1))
        return max([sum(remaining) / self.slots, *remaining])


class _Progress:
    """A bar on a terminal, and a line in the log for each task that ends."""

    def __init__(self, tasks: dict[str, Task], slots: int) -> None:
        self._total = len(tasks)
        self._clock = _Clock({name: task.seconds for name, task in tasks.items()}, slots)
        self._logged_notes: set[str] = set()
        log.info("Running %d job(s), %d at a time, in %s.", self._total, slots, about(self._clock.seconds_left))
        layout = "{n}/{total} |{bar:20}| {elapsed}, {desc}"
        self._bar = tqdm(total=self._total, bar_format=layout, leave=False, disable=None)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Messages go above the bar, if there is one."""
        loggers = [] if self._bar.disable else [logging.getLogger("pipeline")]
        with self._bar, logging_redirect_tqdm(loggers):
            yield

    def refresh(self) -> None:
        running = ", ".join(self._clock.began)
        self._bar.set_description_str(f"{about(self._clock.seconds_left)} left; running {running}")

    def start(self, name: str) -> None:
        self._clock.start(name)
        self.refresh()

    def finish(self, name: str, state: str, notes: Iterable[str] = ()) -> None:
        seconds = self._clock.finish(name)
        unfinished = len(self._clock.expected)
        time_left = f"; {about(self._clock.seconds_left)} left" if unfinished else ""
        log.info("[%d/%d] %s %s (%.0f s)%s", self._total - unfinished, self._total, name, state, seconds, time_left)
        for note in notes:
            if note not in self._logged_notes:
                log.warning("%s", note)
                self._logged_notes.add(note)
        self._bar.update()


def outcome(task: Task, trouble: str) -> Record:
    """A task that never got to write its record has failed."""
    try:
        return Record.read(task.folder)
    except InputError:
        return Record(task.request.name, task.request.config.title, "", error=trouble or "killed before it started")


def _trouble(started: Started) -> str:
    try:
        return started.result()
    except (Exception, KeyboardInterrupt) as error:
        return f"its process ended early ({type(error).__name__})"


def part_tasks(name: str, task: Task, plan: Plan) -> dict[str, Task]:
    """One for each part of the experiment, under each of its seeds."""
    seeds = task.request.seeds
    count = len(plan.parts)
    tasks = {}
    for seed, part in product(seeds, range(count)):
        label = f"{name} part {part + 1}"
        if len(seeds) > 1:
            label += f" of seed {seed}"
        seconds = task.seconds / (count * len(seeds))
        tasks[label] = replace(task, request=task.request.with_seed(seed), seconds=seconds, part=part)
    return tasks


def with_parts(name: str, task: Task, plan: Plan) -> dict[str, Task]:
    """The experiment, after its parts."""
    parts = part_tasks(name, task, plan)
    if not parts:
        return {name: task}
    return parts | {name: replace(task, seconds=_SHARE_AFTER_PARTS * task.seconds, waits_for=tuple(parts))}


def _next_task(waiting: dict[str, Task], running: Collection[str], early: Collection[str]) -> str | None:
    """One slot takes the `early` tasks, the shortest first. The others take the longest, so that all end together.

    An experiment whose parts are done goes before all, since little is left of it.
    """
    unfinished = {*waiting, *running}
    ready = [name for name, task in waiting.items() if unfinished.isdisjoint(task.waits_for)]
    for name in ready:
        if waiting[name].waits_for:
            return name
    ready_early = [name for name in ready if name in early]
    if ready_early and not any(name in early for name in running):
        return min(ready_early, key=lambda name: waiting[name].seconds)
    return max(ready, key=lambda name: waiting[name].seconds, default=None)


def run_tasks(
    tasks: dict[str, Task],
    workers: Workers,
    early: Collection[str] = (),
    on_finish: Callable[[], object] | None = None,
) -> dict[str, Record]:
    """The records of the experiments. One's failure, or the death of its process, stops no other.

    Where a part fails, its experiment does that work again, and so records the cause.
    `on_finish` is called whenever some tasks have ended and others have not.
    """
    waiting = dict(tasks)
    running: dict[str, Started] = {}
    records = {}
    progress = _Progress(tasks, workers.slots)

    def fill_slots() -> None:
        while len(running) < workers.slots:
            name = _next_task(waiting, running, early)
            if name is None:
                return
            progress.start(name)
            running[name] = workers.start(waiting.pop(name))

    def finish(name: str) -> None:
        trouble = _trouble(running.pop(name))
        if tasks[name].part is not None:
            progress.finish(name, f"stopped: {trouble}" if trouble else "finished")
            return
        record = outcome(tasks[name], trouble)
        records[name] = record
        progress.finish(name, f"failed: {record.failure}" if record.failure else record.status.lower(), record.notes)

    with closing(workers), progress.shown():
        while waiting or running:
            fill_slots()
            finished = [name for name, started in running.items() if started.done()]
            for name in finished:
                finish(name)
            if not finished:
                time.sleep(workers.seconds_between_polls)
                progress.refresh()
            elif on_finish and (waiting or running):
                on_finish()
    return records
