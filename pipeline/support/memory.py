"""Refuse work that cannot fit in memory, before the system kills it, and tune the allocator."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from pipeline.support.errors import InputError


def available_bytes() -> float:
    """The machine's free memory, or what a container's or a batch job's limit leaves of it."""
    limits = [psutil.virtual_memory().available]
    root = Path("/sys/fs/cgroup")
    files = [root / "memory/memory.limit_in_bytes"]
    with suppress(OSError):
        cgroup = Path(Path("/proc/self/cgroup").read_text().split()[-1].partition("::/")[2])
        files += [root / group / "memory.max" for group in (cgroup, *cgroup.parents)]
    for file in files:
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()) - psutil.Process().memory_info().rss)
    return min(limits)


def require_memory(size: float, work: str, way_out: str) -> None:
    # Small jobs are many, and not worth a look at the system.
    if size <= 2**26:
        return
    available = available_bytes()
    if size > available:
        raise InputError(f"{work} needs about {size / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB are free. {way_out}")


def keep_freed_memory() -> None:
    """Have glibc reuse blocks of up to 32 MB. Handing them back costs a third of a training step in page faults."""
    mmap_threshold = -3
    trim_threshold = -1
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(mmap_threshold, 2**25)
        mallopt(trim_threshold, 2**29)


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For large imports. The collector would search their objects again and again, for a fifth of the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def release_memory() -> None:
    """Between experiments, hand back what the last one has freed."""
    gc.collect()
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim:
        trim(0)
