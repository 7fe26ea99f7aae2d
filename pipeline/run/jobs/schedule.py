"""Run tasks, longest first, under one display of what is running and of the time left."""

import logging
import time
from contextlib import closing

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from pipeline.run.jobs.workers import Started, Task, Workers
from pipeline.run.results.folder import Record
from pipeline.support.errors import InputError
from pipeline.support.progress import about

log = logging.getLogger(__name__)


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


def run_tasks(tasks: dict[str, Task], workers: Workers) -> dict[str, Record]:
    """One's failure, or the death of its process, stops no other."""
    clock = _Clock({name: task.request.seconds for name, task in tasks.items()}, workers.slots)
    waiting, records, told = sorted(tasks, key=clock.expected.__getitem__, reverse=True), {}, set()
    running: dict[str, Started] = {}
    log.info("Running %d experiment(s), %d at a time, in %s.", len(tasks), workers.slots, about(clock.left))
    bar = tqdm(total=len(tasks), bar_format="{n}/{total} |{bar:20}| {elapsed}, {desc}", leave=False, disable=None)

    def show() -> None:
        bar.set_description_str(f"{about(clock.left)} left; running {', '.join(clock.began)}")

    with closing(workers), bar, logging_redirect_tqdm([logging.getLogger("pipeline")] * (not bar.disable)):
        while waiting or running:
            while waiting and len(running) < workers.slots:
                clock.began[name := waiting.pop(0)] = time.monotonic()
                show()
                running[name] = workers.start(tasks[name])
            if not (finished := [name for name, started in running.items() if started.done()]):
                time.sleep(0.05)
                show()
            for name in finished:
                records[name] = record = outcome(tasks[name], _trouble(running.pop(name)))
                seconds = clock.finish(name)
                state = f"failed: {record.failure}" if record.failure else record.status.lower()
                rest = f"; {about(clock.left)} left" if clock.expected else ""
                log.info("[%d/%d] %s %s (%.0f s)%s", len(records), len(tasks), name, state, seconds, rest)
                for note in (note for note in record.notes if note not in told):
                    log.warning("%s", note)
                    told.add(note)
                bar.update()
    return records
