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
from pipeline.datasets.formats import ImagesAndLabels, list_pictures
from pipeline.datasets.sources import IMAGE_SETS, ImageSet, Split
from pipeline.support.errors import DataUnavailableError, InputError, require_choice, require_count
from pipeline.support.files import packaged


@dataclass(frozen=True)
class Images:
    """`pixels` are uint8, of shape (count, channels, height, width)."""

    pixels: Tensor
    labels: Tensor
    classes: int
    provenance: Provenance


def _find_file(name: str, folders: list[Path]) -> Path | None:
    unpacked = name.removesuffix(".gz")
    # Some archive tools turn "images-idx3" into "images.idx3".
    spellings = (unpacked, name, unpacked.replace("-idx", ".idx"))
    for folder in folders:
        for spelling in spellings:
            if (folder / spelling).is_file():
                return folder / spelling
    return None


def _find_files(image_set: ImageSet, split: Split, root: Path) -> list[Path]:
    """The split's files, or none if any is missing."""
    if not split.files:
        return list_pictures(root / image_set.folder)
    folders = [root / folder for folder in (image_set.folder, *image_set.other_folders)]
    paths = []
    for name in split.files:
        path = _find_file(name, folders)
        if path is None:
            return []
        paths.append(path)
    return paths


def _find_or_download(name: str, split: Split, root: Path) -> list[Path]:
    image_set = IMAGE_SETS[name]
    paths = _find_files(image_set, split, root)
    if paths:
        return paths
    folder = root / image_set.folder
    try:
        if not split.remotes:
            raise DataUnavailableError("it has no download")
        # Of two experiments that need one set, the second waits and then finds it.
        with FileLock(Path(tempfile.gettempdir()) / f"bayes-ood-{os.getuid()}-{name}.lock"):
            if not _find_files(image_set, split, root):
                missing = [
                    remote for remote in split.remotes if remote.members or not _find_file(remote.name, [folder])
                ]
                download(missing, folder)
    except DataUnavailableError as error:
        wanted = " and ".join(split.files) if split.files else "its pictures"
        message = f"{name} is not on disk and {error}. Put {wanted} in {folder}. {image_set.advice}"
        raise DataUnavailableError(message.strip()) from error
    return _find_files(image_set, split, root)


def _file_state(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=3)
def _read_cached(
    read: Callable[[list[Path]], ImagesAndLabels], paths: tuple[Path, ...], states: tuple[tuple[int, ...], ...]
) -> ImagesAndLabels:
    """Experiments in one process read the same files many times. A file whose state has changed is read anew."""
    return read(list(paths))


def load_images(
    name: str, split: str, root: str | Path, *, limit: int | None = None, require_full: bool = False
) -> Images:
    """The first `limit` images of a split. `require_full` forbids falling back on the embedded sample."""
    require_choice("image set", name, IMAGE_SETS)
    image_set = IMAGE_SETS[name]
    require_choice(f"split of {name}", split, image_set.splits)
    needed = image_set.splits[split]
    if limit is not None:
        require_count("the number of images", limit)
        if needed.images_per_file:
            needed = replace(needed, files=needed.files[: math.ceil(limit / needed.images_per_file)])

    provenance = Provenance()
    try:
        paths = _find_or_download(name, needed, Path(root).expanduser())
    except DataUnavailableError as error:
        paths = _find_files(image_set, needed, packaged("data/sample"))
        if require_full or not paths:
            raise
        provenance = Provenance(is_sample=True, notes=[f"Using the embedded sample: {error}"])

    images, labels = _read_cached(image_set.read, tuple(paths), tuple(map(_file_state, paths)))
    images, labels = images[:limit], labels[:limit]
    if labels.min() < 0 or labels.max() >= image_set.classes:
        raise InputError(f"{paths[-1]} has label {labels.max()}, but {name} has {image_set.classes} classes")
    # Copies, so that a caller cannot change what is cached.
    pixels = torch.from_numpy(np.array(images, order="C"))
    targets = torch.from_numpy(labels.astype(np.int64))
    provenance.hashes[f"{name}_{split}"] = content_hash(pixels, targets)
    return Images(pixels, targets, image_set.classes, provenance)
