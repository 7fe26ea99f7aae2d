"""Measure time and memory, and report a result against its target."""

import multiprocessing
import threading
import time
from dataclasses import dataclass
from typing import NamedTuple

import psutil


@dataclass
class Finding:
    what: str
    detail: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self):
        result = f"{self.what}: {self.value:.3g}"
        if self.at_least is not None:
            is_met = self.value >= self.at_least
            target = f"≥ {self.at_least:g}"
        elif self.at_most is not None:
            is_met = self.value <= self.at_most
            target = f"≤ {self.at_most:g}"
        else:
            return f"{'':6} {result} (no target; {self.detail})"
        verdict = "met" if is_met else "MISSED"
        return f"{verdict:6} {result} (target {target}; {self.detail})"


class Usage(NamedTuple):
    seconds: float
    added_mb: float
    peak_mb: float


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
    work = prepare(*arguments)
    process = psutil.Process()
    done = threading.Event()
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
    return Usage(time.perf_counter() - start, (peak - before) / 2**20, peak / 2**20)


def in_new_process(prepare, *arguments):
    """The `Usage` of the function that `prepare` returns."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_watch, (prepare, arguments))
