"""Checked downloads from a list of mirrors."""

import logging
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pooch

from pipeline.errors import DataUnavailableError
from pipeline.files import atomic_write

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 8


@dataclass(frozen=True)
class Remote:
    """A file on the web. If it is an archive, `members` names the files to take from it."""

    mirrors: tuple[str, ...]
    name: str
    md5: str
    members: tuple[str, ...] = ()


def is_offline() -> bool:
    return os.environ.get("BAYES_OOD_OFFLINE", "").lower() not in ("", "0", "false", "no")


def download(remotes: list[Remote], folder: Path) -> None:
    """Put the files in `folder`. Nothing is written there until all have passed their checksums."""
    if is_offline():
        raise DataUnavailableError("downloads are off (BAYES_OOD_OFFLINE)")
    with tempfile.TemporaryDirectory() as scratch:
        files = [file for remote in remotes for file in _unpack(remote, _fetch(remote, Path(scratch)))]
        for file in files:
            with atomic_write(folder / file.name) as target:
                shutil.copyfile(file, target)


def _fetch(remote: Remote, scratch: Path) -> Path:
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, progressbar=sys.stderr.isatty())
    failures = []
    for mirror in remote.mirrors:
        url = mirror + remote.name
        log.info("Downloading %s", url)
        try:
            return Path(pooch.retrieve(url, f"md5:{remote.md5}", remote.name, scratch, downloader=downloader))
        except OSError as error:
            failures.append(f"{url}: {type(error).__name__}")
        except ValueError:
            failures.append(f"{url}: wrong checksum")
    raise DataUnavailableError(f"the download failed ({'; '.join(failures)})")


def _unpack(remote: Remote, archive: Path) -> list[Path]:
    if not remote.members:
        return [archive]
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(archive.parent, remote.members)
    else:
        with tarfile.open(archive) as tarred:
            tarred.extractall(archive.parent, [tarred.getmember(name) for name in remote.members], filter="data")
    return [archive.parent / member for member in remote.members]
