"""Where a reproduction's experiments run: in this process, in others on this machine, or through submitit."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import psutil
import torch
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from pipeline.run.failures import explain, raise_interrupt
from pipeline.run.jobs.experiment import Found, run_experiment
from pipeline.run.jobs.lifecycle import silent_console
from pipeline.run.jobs.plan import Request, make_plan
from pipeline.run.results.folder import Record
from pipeline.support.memory import keep_freed_memory, release_memory
from pipeline.support.progress import hidden_bars

log = logging.getLogger(__name__)

_SECONDS_TO_STOP = 10


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    try:
        with threadpool_limits(threads):
            torch.set_num_threads(threads)
            yield
    finally:
        torch.set_num_threads(before)


@dataclass(frozen=True)
class Task:
    """One experiment, or one `part` of it. It says nothing: the parent speaks for all.

    An experiment's outcome is in its folder, and a part's in the cache. `seconds` is a rough estimate.
    """

    request: Request
    folder: Path
    parent: Record | None
    threads: int
    seconds: float
    part: int | None = None
    waits_for: tuple[str, ...] = ()

    def _work(self, found: Found | None) -> None:
        if self.part is None:
            run_experiment(self.request, self.folder, self.parent, found)
            return
        keep_freed_memory()
        plan = make_plan(self.request)
        plan.parts[self.part](plan.context)

    def __call__(self, found: Found | None = None) -> str:
        """Returns why an experiment could not start, or why a part has failed."""
        try:
            with limited_threads(self.threads), silent_console(), hidden_bars():
                self._work(found)
        except Exception as error:
            return explain(error)
        if found is None:
            release_memory()
        return ""

    def checkpoint(self) -> Any:
        """Submitit calls this at the time limit. The job that it requeues goes on from the cache."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


class Started(Protocol):
    def done(self) -> bool: ...

    def result(self) -> str: ...


class Workers:
    """This process alone. `slots` tasks may run at once."""

    slots = 1
    seconds_between_polls = 0.05

    def start(self, task: Task) -> Started:
        finished: Future[str] = Future()
        finished.set_result(task())
        return finished

    def close(self) -> None:
        """Stop all that still runs."""


def _serve(parent: int) -> None:
    """The parent relays Ctrl-C as SIGTERM. If it is killed outright, its workers follow."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
            with suppress(psutil.Error):
                process.kill()

    # loky would take a large experiment for a leak, and start a new worker, which costs its imports again.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    # Its own lock is a semaphore of the system, which a worker that is killed would leak.
    tqdm.set_lock(threading.RLock())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, raise_interrupt)
    threading.Thread(target=watch, daemon=True).start()


class LocalWorkers(Workers):
    """A joblib executor for each slot. In one pool, the death of a worker would end all the others."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._latest: dict[ProcessPoolExecutor, Future[str]] = {}

    def start(self, task: Task) -> Started:
        for executor in [executor for executor, future in self._latest.items() if future.done()]:
            try:
                self._latest[executor] = executor.submit(task)
                return self._latest[executor]
            except BrokenProcessPool:
                del self._latest[executor]
        threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], str(task.threads))
        executor = ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=threads)
        self._latest[executor] = executor.submit(task)
        return self._latest[executor]

    def close(self) -> None:
        busy = {executor: future for executor, future in self._latest.items() if not future.done()}
        try:
            # A moment to close their runs as KILLED.
            for process in (process for executor in busy for process in list(executor._processes.values())):
                process.terminate()
            wait(busy.values(), _SECONDS_TO_STOP)
        finally:
            for executor in self._latest:
                executor.shutdown(kill_workers=True)
