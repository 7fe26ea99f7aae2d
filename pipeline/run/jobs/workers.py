"""Where a reproduction's experiments run: in this process, in others on this machine, or through submitit."""

import os
import signal
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import psutil
import torch
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from pipeline.run.failures import explain, raise_interrupt
from pipeline.run.jobs.experiment import Found, run_experiment
from pipeline.run.jobs.lifecycle import silent_console
from pipeline.run.jobs.plan import Request, make_plan
from pipeline.run.results.folder import Record
from pipeline.support.memory import keep_freed_memory, release_memory
from pipeline.support.progress import hidden_bars

_SECONDS_TO_STOP = 10
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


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

    def _work(self, cache_entry: Found | None) -> None:
        if self.part is None:
            run_experiment(self.request, self.folder, self.parent, cache_entry)
            return
        keep_freed_memory()
        plan = make_plan(self.request)
        plan.parts[self.part](plan.context)

    def __call__(self, cache_entry: Found | None = None) -> str:
        """Returns why an experiment could not start, or why a part has failed."""
        try:
            with limited_threads(self.threads), silent_console(), hidden_bars():
                self._work(cache_entry)
        except Exception as error:
            return explain(error)
        if cache_entry is None:
            release_memory()
        return ""

    def checkpoint(self) -> Any:
        """Submitit calls this at the time limit. The job that it requeues goes on from the cache."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


class Started(Protocol):
    """What a future and a job of submitit have in common."""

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


def _follow_parent(parent: Connection) -> None:
    """Take each signal that the parent sends. The pipe closes if it is killed outright, and its workers follow."""
    with suppress(EOFError):
        while True:
            os.kill(os.getpid(), parent.recv())
    for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
        with suppress(psutil.Error):
            process.kill()


def _set_up_worker(parent: Connection) -> None:
    # Its own lock is a semaphore of the system, which a worker that is killed would leak.
    tqdm.set_lock(threading.RLock())
    # The parent relays Ctrl-C as SIGTERM.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, raise_interrupt)
    threading.Thread(target=_follow_parent, args=(parent,), daemon=True).start()


class _Worker:
    """Another process, which runs one task after another.

    The standard library's executor would run the caller's script again in it, and loky's does not. Neither can
    interrupt a running task, or ends a worker whose parent was killed. The pipe does both.
    """

    def __init__(self, task: Task) -> None:
        receiver, self._signals = Pipe(duplex=False)
        threads = dict.fromkeys(_THREAD_VARIABLES, str(task.threads))
        self._executor = ProcessPoolExecutor(1, initializer=_set_up_worker, initargs=(receiver,), env=threads)
        self.start(task)

    def start(self, task: Task) -> None:
        self.latest: Future[str] = self._executor.submit(task)

    def interrupt(self) -> None:
        self._signals.send(signal.SIGTERM)

    def kill(self) -> None:
        self._executor.shutdown(kill_workers=True)
        self._signals.close()


class LocalWorkers(Workers):
    """An executor for each slot. In one pool, the death of a worker would end all the others."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._workers: list[_Worker] = []
        # Between two tasks, loky replaces a worker whose memory has grown. Nothing is lost, but it warns.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")

    def start(self, task: Task) -> Started:
        idle = [worker for worker in self._workers if worker.latest.done()]
        for worker in idle:
            try:
                worker.start(task)
                return worker.latest
            except BrokenProcessPool:
                self._workers.remove(worker)
        self._workers.append(_Worker(task))
        return self._workers[-1].latest

    def close(self) -> None:
        busy = [worker for worker in self._workers if not worker.latest.done()]
        try:
            for worker in busy:
                worker.interrupt()
            # A moment to close their runs as KILLED.
            wait([worker.latest for worker in busy], _SECONDS_TO_STOP)
        finally:
            for worker in self._workers:
                worker.kill()
