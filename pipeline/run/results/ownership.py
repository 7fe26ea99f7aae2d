"""A folder has one writer, and a run touches only what a run wrote."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.run.results.folder import RECORD, Record
from pipeline.support.errors import InputError

_LOCK = ".bayes-ood.lock"
_DRAFT = ".bayes-ood-draft"


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / _LOCK, timeout=0).acquire()
    except Timeout:
        raise InputError(f"another run is writing to {folder}; wait for it, or choose another folder") from None
    with held:
        yield


@contextmanager
def marked_as_live(folder: Path, record: Record, outputs: Path) -> Iterator[None]:
    """A marker under `outputs` names the run. The system frees its lock if the process dies."""
    marker = outputs / "active" / f"{uuid.uuid4().hex}.run"
    marker.parent.mkdir(parents=True, exist_ok=True)
    lock = marker.with_suffix(".lock")
    with FileLock(lock):
        marker.write_text(json.dumps({"folder": str(folder.resolve()), "started": record.started}), encoding="utf-8")
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)


def mark_killed_runs(outputs: Path) -> None:
    """A process that is killed outright leaves its record RUNNING."""
    for marker in (outputs / "active").glob("*.run"):
        lock = marker.with_suffix(".lock")
        with suppress(Timeout), FileLock(lock, timeout=0):
            # Its folder may be gone, or hold a later run by now.
            with suppress(OSError, ValueError):
                marked = json.loads(marker.read_text(encoding="utf-8"))
                folder = Path(marked["folder"])
                record = Record.read(folder)
                if (record.status, record.started) == ("RUNNING", marked["started"]):
                    replace(record, status="KILLED", error="its process was killed").write(folder)
            marker.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)


def _earlier_files(folder: Path) -> list[Path]:
    """Those of the run in this folder, and of the runs under it."""
    if not (folder / RECORD).exists():
        return []
    record = Record.read(folder)
    return [path for child in record.children for path in _earlier_files(folder / child)] + record.paths(folder)


def in_the_way(folder: Path, names: list[str]) -> list[Path]:
    """The user's own files among those of these names."""
    ours = set(_earlier_files(folder))
    paths = [folder / name for name in names]
    return [path for path in paths if (path.exists() or path.is_symlink()) and path not in ours]


def _unused(folder: Path, stem: str) -> Path:
    candidates = (folder / f"{stem}-{number}" for number in count(1))
    return next(path for path in candidates if not path.exists())


def _move(paths: list[Path], source: Path, target: Path) -> None:
    for path in paths:
        destination = target / path.relative_to(source)
        destination.parent.mkdir(parents=True, exist_ok=True)
        path.rename(destination)
    # The subfolders that are empty now go too, the deepest first.
    subfolders = {parent for path in paths for parent in path.parents if source in parent.parents}
    for parent in sorted(subfolders, reverse=True):
        with suppress(OSError):
            parent.rmdir()


def archive_earlier(folder: Path) -> None:
    """Move an earlier run's results to `earlier-N`, so that nothing is overwritten."""
    children = Record.read(folder).children if (folder / RECORD).exists() else []
    with ExitStack() as held:
        # On a cluster, its jobs may have outlived it.
        for child in children:
            if (folder / child).is_dir():
                held.enter_context(sole_writer(folder / child))
        _move(_earlier_files(folder), folder, _unused(folder, "earlier"))


def draft_folder(folder: Path) -> Path:
    """Where to write until the run has succeeded: the folder itself if that is empty."""
    shutil.rmtree(folder / _DRAFT, ignore_errors=True)
    if all(path.name == _LOCK for path in folder.iterdir()):
        return folder
    (folder / _DRAFT).mkdir()
    return folder / _DRAFT


def publish(draft: Path, folder: Path, record: Record, *, was_refused: bool) -> Path | None:
    """Returns where the draft's files are now. It replaces no user's file, and no finished run if it failed."""
    paths = record.paths(draft)
    is_kept = bool(record.failure) and (folder / RECORD).exists() and not Record.read(folder).failure
    if is_kept and was_refused:
        shutil.rmtree(draft)
        return None
    if is_kept or in_the_way(folder, [str(path.relative_to(draft)) for path in paths]):
        return draft.rename(_unused(folder, "failed" if record.failure else "run"))
    archive_earlier(folder)
    _move(paths[::-1], draft, folder)
    shutil.rmtree(draft)
    return folder
