"""Timing and memory, always against a peer in the same run."""

import multiprocessing
import threading
import time
from dataclasses import dataclass

import psutil


@dataclass
class Finding:
    what: str
    detail: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self):
        is_floor = self.at_least is not None
        met = self.value >= self.at_least if is_floor else self.value <= self.at_most
        target = f"≥ {self.at_least:g}" if is_floor else f"≤ {self.at_most:g}"
        return f"{'met   ' if met else 'MISSED'} {self.what}: {self.value:.3g} (target {target}; {self.detail})"


def best_seconds(*functions, repeats=3):
    """Each function's fastest time. They take turns, so that a busy spell hits them alike."""
    times = [[] for _ in functions]
    for _ in range(repeats):
        for function, taken in zip(functions, times, strict=True):
            start = time.perf_counter()
            function()
            taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def _watch(prepare, arguments):
    work, process, done = prepare(*arguments), psutil.Process(), threading.Event()
    before = peak = process.memory_info().rss

    def poll():
        nonlocal peak
        while not done.wait(0.005):
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=poll)
    watcher.start()
    start = time.perf_counter()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return time.perf_counter() - start, (peak - before) / 2**20, peak / 2**20


def in_new_process(prepare, *arguments):
    """Seconds, added MB and peak MB of the function that `prepare` returns."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_watch, (prepare, arguments))
