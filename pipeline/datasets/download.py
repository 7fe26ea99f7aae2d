"""Checked downloads from a list of mirrors."""

import gzip
import logging
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import pooch

from pipeline.support.errors import DataUnavailableError, InputError
from pipeline.support.files import atomic_write
from pipeline.support.offline import is_offline

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 8
# For each mirror. Behind a firewall every try waits for its time-out, so there are few.
_RETRIES = 1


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
    with tempfile.TemporaryDirectory() as scratch_name:
        scratch = Path(scratch_name)
        files = []
        for remote in remotes:
            if remote.members:
                archive = _placed_archive(remote, folder) or _fetch(remote, scratch)
                files += _unpack(archive, remote.members, scratch)
            else:
                files.append(_fetch(remote, scratch))
        for file in files:
            if not (folder / file.name).exists():
                with atomic_write(folder / file.name) as target:
                    shutil.copyfile(file, target)


def _placed_archive(remote: Remote, folder: Path) -> Path | None:
    for path in (folder / remote.name, folder.parent / remote.name):
        if path.is_file():
            return path
    return None


def _fetch(remote: Remote, scratch: Path) -> Path:
    """From the first mirror that gives it whole. pooch knows one address for a file, so the mirrors are tried here."""
    if is_offline():
        raise DataUnavailableError("downloads are off (BAYES_OOD_OFFLINE)")
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, progressbar=sys.stderr.isatty())
    registry = {remote.name: f"md5:{remote.md5}" if remote.md5 else None}
    failures = []
    for mirror in remote.mirrors:
        url = mirror + remote.name
        log.info("Downloading %s", url)
        store = pooch.create(scratch, mirror, registry=registry, retry_if_failed=_RETRIES)
        try:
            return Path(store.fetch(remote.name, downloader=downloader))
        except OSError as error:
            failures.append(f"{url}: {type(error).__name__}")
        except ValueError:
            failures.append(f"{url}: wrong checksum")
    raise DataUnavailableError(f"the download failed ({'; '.join(failures)})")


def _refuse_links(archive: Path) -> None:
    """Before Python 3.12, pooch would make a tar file's links, which may lead out of the scratch folder."""
    with tarfile.open(archive) as opened:
        for entry in opened:
            if not (entry.isfile() or entry.isdir()):
                raise tarfile.TarError(f"{entry.name} is no plain file")


def _unpack(archive: Path, members: tuple[str, ...], scratch: Path) -> list[Path]:
    # pooch unpacks beside the file that it is given, and the user's folder must stay as it is.
    alias = Path(tempfile.mkdtemp(dir=scratch)) / "archive"
    alias.symlink_to(archive.resolve())
    files = [alias.parent / "unpacked" / member for member in members]
    try:
        if zipfile.is_zipfile(archive):
            unpack = pooch.Unzip(list(members), extract_dir="unpacked")
        else:
            _refuse_links(archive)
            unpack = pooch.Untar(list(members), extract_dir="unpacked")
        unpack(str(alias), "download", None)
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError) as error:
        raise _wrong_archive(archive, str(error)) from error
    for member, file in zip(members, files, strict=True):
        if not file.is_file():
            raise _wrong_archive(archive, f"it lacks {member}")
    return files


def _wrong_archive(archive: Path, cause: str) -> InputError:
    return InputError(f"{archive} is damaged, or is another archive ({cause}); delete it and fetch it again")
