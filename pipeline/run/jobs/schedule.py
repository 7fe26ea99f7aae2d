"""Run tasks side by side, under one display of what is running and of the time left."""

import logging
import time
from collections.abc import Callable, Collection
from contextlib import closing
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
    """Expected seconds of each task, corrected by how the finished ones compared."""

    def __init__(self, expected: dict[str, float], slots: int) -> None:
        self.expected, self.slots = dict(expected), slots
        self.began: dict[str, float] = {}
        # A minute's worth of trust in the estimates, until there is more to go by.
        self.planned = self.taken = 60.0

    def finish(self, name: str) -> float:
        seconds = time.monotonic() - self.began.pop(name)
        self.planned, self.taken = self.planned + self.expected.pop(name), self.taken + seconds
        return seconds

    @property
    def left(self) -> float:
        now, pace = time.monotonic(), self.taken / self.planned
        rests = [max(pace * own - (now - self.began.get(name, now)), 1) for name, own in self.expected.items()]
        return max([sum(rests) / self.slots, *rests])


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
    seeds, count = task.request.seeds, len(plan.parts)
    tasks = {}
    for seed, part in product(seeds, range(count)):
        label = f"{name} network {part + 1}" + (f" of seed {seed}" if len(seeds) > 1 else "")
        seconds = task.seconds / (count * len(seeds))
        tasks[label] = replace(task, request=task.request.with_seed(seed), seconds=seconds, part=part)
    return tasks


def with_parts(name: str, task: Task, plan: Plan) -> dict[str, Task]:
    """The experiment, after its parts."""
    if not (parts := part_tasks(name, task, plan)):
        return {name: task}
    return parts | {name: replace(task, seconds=_SHARE_AFTER_PARTS * task.seconds, waits_for=tuple(parts))}


def _next_task(waiting: dict[str, Task], running: Collection[str], early: Collection[str]) -> str | None:
    """One slot takes the `early` tasks, the shortest first. The others take the longest, so that all end together."""
    ready = [
        name for name, task in waiting.items() if not any(own in waiting or own in running for own in task.waits_for)
    ]
    if finishing := [name for name in ready if waiting[name].waits_for]:
        return finishing[0]
    if (hurried := [name for name in ready if name in early]) and not any(name in early for name in running):
        return min(hurried, key=lambda name: waiting[name].seconds)
    return max(ready, key=lambda name: waiting[name].seconds, default=None)


def run_tasks(
    tasks: dict[str, Task],
    workers: Workers,
    early: Collection[str] = (),
    on_finish: Callable[[], object] = lambda: None,
) -> dict[str, Record]:
    """The records of the experiments. One's failure, or the death of its process, stops no other.

    Where a part fails, its experiment does that work again, and so records the cause.
    """
    clock = _Clock({name: task.seconds for name, task in tasks.items()}, workers.slots)
    waiting, records, told = dict(tasks), {}, set()
    running: dict[str, Started] = {}
    log.info("Running %d job(s), %d at a time, in %s.", len(tasks), workers.slots, about(clock.left))
    bar = tqdm(total=len(tasks), bar_format="{n}/{total} |{bar:20}| {elapsed}, {desc}", leave=False, disable=None)

    def show() -> None:
        bar.set_description_str(f"{about(clock.left)} left; running {', '.join(clock.began)}")

    def finish(name: str) -> None:
        trouble, seconds, notes = _trouble(running.pop(name)), clock.finish(name), []
        state = f"stopped: {trouble}" if trouble else "finished"
        if tasks[name].part is None:
            records[name] = record = outcome(tasks[name], trouble)
            state, notes = f"failed: {record.failure}" if record.failure else record.status.lower(), record.notes
        done, rest = len(tasks) - len(clock.expected), f"; {about(clock.left)} left" if clock.expected else ""
        log.info("[%d/%d] %s %s (%.0f s)%s", done, len(tasks), name, state, seconds, rest)
        for note in (note for note in notes if note not in told):
            log.warning("%s", note)
            told.add(note)
        bar.update()

    with closing(workers), bar, logging_redirect_tqdm([logging.getLogger("pipeline")] * (not bar.disable)):
        while waiting or running:
            while len(running) < workers.slots and (name := _next_task(waiting, running, early)):
                clock.began[name] = time.monotonic()
                show()
                running[name] = workers.start(waiting.pop(name))
            if not (finished := [name for name, started in running.items() if started.done()]):
                time.sleep(workers.seconds_between_polls)
                show()
            for name in finished:
                finish(name)
            if finished and (waiting or running):
                on_finish()
    return records
