"""Checked downloads from a list of mirrors."""

import logging
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch

from pipeline.support.errors import DataUnavailableError, InputError
from pipeline.support.files import atomic_write
from pipeline.support.offline import is_offline

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 8


@dataclass(frozen=True)
class Remote:
    """A file on the web. If it is an archive, `members` names the files to take from it."""

    mirrors: tuple[str, ...]
    name: str
    md5: str | None
    members: tuple[str, ...] = ()


def download(remotes: list[Remote], folder: Path) -> None:
    """Put the files in `folder`, beside those that it has. Nothing is written there until all have passed their checks.

    An archive that the user has put there, or beside it, is unpacked in place of a download.
    """
    with tempfile.TemporaryDirectory() as name:
        scratch, files = Path(name), []
        for remote in remotes:
            placed = [
                path for place in (folder, folder.parent) if remote.members and (path := place / remote.name).is_file()
            ]
            if not placed and is_offline():
                raise DataUnavailableError("downloads are off (BAYES_OOD_OFFLINE)")
            files += _unpack(remote, placed[0] if placed else _fetch(remote, scratch), scratch)
        for file in (file for file in files if not (folder / file.name).exists()):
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
            return Path(
                pooch.retrieve(url, remote.md5 and f"md5:{remote.md5}", remote.name, scratch, downloader=downloader)
            )
        except OSError as error:
            failures.append(f"{url}: {type(error).__name__}")
        except ValueError:
            failures.append(f"{url}: wrong checksum")
    raise DataUnavailableError(f"the download failed ({'; '.join(failures)})")


def _unpack(remote: Remote, archive: Path, scratch: Path) -> list[Path]:
    """Members are copied out under names of ours, so no path in an archive is ever followed."""
    if not remote.members:
        return [archive]
    files, is_zip = [scratch / Path(member).name for member in remote.members], zipfile.is_zipfile(archive)
    try:
        with zipfile.ZipFile(archive) if is_zip else tarfile.open(archive) as opened:
            read: Any = getattr(opened, "open" if is_zip else "extractfile")
            for member, file in zip(remote.members, files, strict=True):
                with read(member) as source, file.open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (KeyError, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError) as error:
        raise InputError(
            f"{archive} is damaged, or is another archive ({error}); delete it and fetch it again"
        ) from error
    return files
