"""Files that ship with the package, the hash of a file, and writes that are whole or absent."""

import hashlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def packaged(folder: str) -> Path:
    """A wheel holds `conf` and `data/sample` inside the package; a checkout holds them beside it."""
    package = Path(__file__).resolve().parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has succeeded.

    A file keeps its mode and its links. A pipe or a device is written to as it is.
    """
    if path.exists() and not path.is_file():
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex}.part")
    try:
        existed = path.exists()
        if existed:
            scratch.touch(0o600)
        yield scratch
        if existed and path.stat().st_nlink > 1:
            shutil.copyfile(scratch, path)
        else:
            if existed:
                shutil.copymode(path, scratch)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
