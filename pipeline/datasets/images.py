"""Load an image set from the data folder, from the web, or else from the embedded sample."""

import math
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from pipeline.core.tensors import content_hash
from pipeline.core.types import Provenance
from pipeline.datasets.download import download
from pipeline.datasets.formats import Labelled, list_images
from pipeline.datasets.sources import SOURCES, Source
from pipeline.support.errors import DataUnavailableError, InputError, require_choice, require_count
from pipeline.support.files import packaged

_IMAGES_PER_BATCH_FILE = 10_000


@dataclass(frozen=True)
class Images:
    """`pixels` are uint8, of shape (count, channels, height, width)."""

    pixels: Tensor
    labels: Tensor
    classes: int
    provenance: Provenance


def _locate(folder: Path, name: str) -> Path | None:
    unpacked = name.removesuffix(".gz")
    # Some archive tools turn "images-idx3" into "images.idx3".
    spellings = (unpacked, name, unpacked.replace("-idx", ".idx"))
    return next((folder / spelling for spelling in spellings if (folder / spelling).is_file()), None)


def _find(source: Source, root: Path) -> list[Path]:
    """The source's files, or none if any is missing."""
    if not source.files:
        return list_images(root / source.folder)
    # torchvision puts SVHN's files in the root itself, whose names no other set has.
    folders = [root / source.folder, *[root] * (source.folder == "SVHN")]
    paths = [path for name in source.files if (path := next(filter(None, (_locate(at, name) for at in folders)), None))]
    return paths if len(paths) == len(source.files) else []


def _obtain(name: str, source: Source, root: Path) -> list[Path]:
    if paths := _find(source, root):
        return paths
    folder = root / source.folder
    try:
        if not source.remotes:
            raise DataUnavailableError("it has no download")
        # Of two experiments that need one set, the second waits and then finds it.
        with FileLock(Path(tempfile.gettempdir()) / f"bayes-ood-{os.getuid()}-{name}.lock"):
            missing = [remote for remote in source.remotes if remote.members or not _locate(folder, remote.name)]
            download([] if _find(source, root) else missing, folder)
    except DataUnavailableError as error:
        wanted = " and ".join(source.files) or "its pictures"
        raise DataUnavailableError(f"{name} is not on disk and {error}. Put {wanted} in {folder}.") from error
    return _find(source, root)


@lru_cache(maxsize=3)
def _read(read: Callable[[list[Path]], Labelled], files: tuple[tuple[Path, tuple[int, ...]], ...]) -> Labelled:
    """Experiments in one process read the same files many times."""
    return read([path for path, _ in files])


def _stamped(path: Path) -> tuple[Path, tuple[int, ...]]:
    found = path.stat()
    return path, (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def load_images(
    name: str, split: str, root: str | Path, *, limit: int | None = None, require_full: bool = False
) -> Images:
    """The first `limit` images of a split. `require_full` forbids falling back on the embedded sample."""
    require_choice("image set", name, SOURCES)
    require_choice(f"split of {name}", split, SOURCES[name])
    source, provenance = SOURCES[name][split], Provenance()
    if limit is not None:
        require_count("the number of images", limit)
        if (name, split) == ("cifar10", "train"):
            source = replace(source, files=source.files[: math.ceil(limit / _IMAGES_PER_BATCH_FILE)])
    try:
        paths = _obtain(name, source, Path(root).expanduser())
    except DataUnavailableError as error:
        paths = _find(source, packaged("data/sample"))
        if require_full or not paths:
            raise
        provenance = Provenance(is_sample=True, notes=[f"Using the embedded sample: {error}"])
    images, labels = (array[:limit] for array in _read(source.read, tuple(map(_stamped, paths))))
    if labels.min() < 0 or labels.max() >= source.classes:
        raise InputError(f"{paths[-1]} has label {labels.max()}, but {name} has {source.classes} classes")
    pixels, targets = torch.from_numpy(np.array(images, order="C")), torch.from_numpy(labels.astype(np.int64))
    provenance.hashes[f"{name}_{split}"] = content_hash(pixels, targets)
    return Images(pixels, targets, source.classes, provenance)
