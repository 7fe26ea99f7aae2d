"""Readers of the image sets' files. Each checks the structure of what it reads."""

import gzip
import math
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from pipeline.support.errors import InputError

# The images are uint8, of shape (count, channels, height, width).
ImagesAndLabels = tuple[np.ndarray, np.ndarray]

_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp"}
_GZIP_MAGIC = b"\x1f\x8b"


def _concatenate(batches: Iterable[ImagesAndLabels]) -> ImagesAndLabels:
    images, labels = zip(*batches, strict=True)
    return np.concatenate(images), np.concatenate(labels)


def _read_idx(path: Path, dimensions: int) -> np.ndarray:
    """An IDX file of unsigned bytes. Its content tells whether it is gzipped: browsers unpack without renaming."""
    content = path.read_bytes()
    if content.startswith(_GZIP_MAGIC):
        try:
            content = gzip.decompress(content)
        except (EOFError, OSError, zlib.error) as error:
            raise InputError(f"{path} is truncated or damaged ({error}); delete it and fetch it again") from error
    header_size = 4 + 4 * dimensions
    if content[:4] != bytes([0, 0, 8, dimensions]):
        raise InputError(f"{path} is not an IDX file of bytes in {dimensions} dimension(s)")
    if len(content) < header_size:
        raise InputError(f"{path} is truncated inside its header")
    shape = np.frombuffer(content, ">u4", count=dimensions, offset=4).tolist()
    promised = math.prod(shape)
    present = len(content) - header_size
    if present != promised:
        fault = "truncated" if present < promised else "too long"
        raise InputError(f"{path} is {fault}: its header promises {promised} bytes, and {present} follow")
    return np.frombuffer(content, np.uint8, offset=header_size).reshape(shape)


def read_idx_pair(paths: list[Path]) -> ImagesAndLabels:
    """A file of images and one of labels, as MNIST has them."""
    images_path, labels_path = paths
    images = _read_idx(images_path, 3)
    labels = _read_idx(labels_path, 1)
    if images.shape[1:] != (28, 28) or len(images) == 0:
        raise InputError(f"{images_path} has shape {images.shape}; expected images of 28 × 28 pixels")
    if len(images) != len(labels):
        raise InputError(f"{images_path} has {len(images)} images, but {labels_path} has {len(labels)} labels")
    return images[:, None], labels


def read_emnist_letters(paths: list[Path]) -> ImagesAndLabels:
    """EMNIST stores its images transposed, and counts its letters from 1."""
    images, labels = read_idx_pair(paths)
    return images.swapaxes(-1, -2), labels - 1


def _read_cifar_batch(path: Path, label_bytes: int) -> ImagesAndLabels:
    content = np.fromfile(path, np.uint8)
    row_size = label_bytes + 3 * 32 * 32
    if len(content) == 0 or len(content) % row_size:
        raise InputError(f"{path} is truncated or not a CIFAR binary file: its size is no multiple of {row_size}")
    rows = content.reshape(-1, row_size)
    return rows[:, label_bytes:].reshape(-1, 3, 32, 32), rows[:, label_bytes - 1]


def read_cifar(paths: list[Path], label_bytes: int) -> ImagesAndLabels:
    """Each row is its label bytes, the finest last, and then its pixels, channel by channel."""
    return _concatenate(_read_cifar_batch(path, label_bytes) for path in paths)


def read_svhn(paths: list[Path]) -> ImagesAndLabels:
    """A MATLAB file with X of shape (32, 32, 3, count) and y, in which 10 stands for the digit 0."""
    [path] = paths
    try:
        content = loadmat(path)
        images, labels = content["X"], content["y"].ravel()
    except (MatReadError, OSError, ValueError, KeyError, IndexError, TypeError, zlib.error) as error:
        raise InputError(f"{path} is truncated or not an SVHN file with X and y: {error!r}") from error
    if images.shape != (32, 32, 3, len(labels)) or images.dtype != np.uint8:
        raise InputError(f"{path}: X is {images.dtype} {images.shape}; expected uint8 (32, 32, 3, {len(labels)})")
    return images.transpose(3, 2, 0, 1), np.where(labels == 10, 0, labels)


def read_unlabelled_arrays(paths: list[Path]) -> ImagesAndLabels:
    """An NPZ file with `images` of shape (count, 32, 32, 3). All get the label 0."""
    [path] = paths
    try:
        images = np.load(path, allow_pickle=False)["images"]
    except (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated or not an NPZ file with images: {error!r}") from error
    if images.shape[1:] != (32, 32, 3) or images.dtype != np.uint8 or len(images) == 0:
        raise InputError(f"{path}: images is {images.dtype} {images.shape}; expected uint8 (count, 32, 32, 3)")
    return images.transpose(0, 3, 1, 2), np.zeros(len(images), np.uint8)


def list_pictures(folder: Path) -> list[Path]:
    visible = (path for path in folder.rglob("*") if not path.name.startswith("."))
    return sorted(path for path in visible if path.suffix.lower() in _PICTURE_SUFFIXES)


def _read_picture(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as picture:
            upright = ImageOps.exif_transpose(picture).convert("RGB")
            return np.asarray(upright.resize((32, 32), Image.Resampling.BILINEAR)).transpose(2, 0, 1)
    except OSError as error:
        raise InputError(f"{path} is not a readable image: {error}") from error


def read_pictures(paths: list[Path]) -> ImagesAndLabels:
    """Pictures of any size, resized whole to 32 × 32. They have no classes, so all get the label 0."""
    return np.stack([_read_picture(path) for path in paths]), np.zeros(len(paths), np.uint8)
