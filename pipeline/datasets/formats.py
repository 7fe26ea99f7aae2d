"""Readers of image files. Each checks the structure, and returns uint8 images (count, channels, height, width)."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from pipeline.support.errors import InputError

Labelled = tuple[np.ndarray, np.ndarray]
_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp"}


def read_idx(path: Path, dimensions: int) -> np.ndarray:
    """An IDX file of unsigned bytes. Its content tells whether it is gzipped: browsers unpack without renaming."""
    content = path.read_bytes()
    if content[:2] == b"\x1f\x8b":
        try:
            content = gzip.decompress(content)
        except (EOFError, OSError, zlib.error) as error:
            raise InputError(f"{path} is truncated or damaged ({error}); delete it and fetch it again") from error
    header = 4 + 4 * dimensions
    if content[:4] != bytes([0, 0, 8, dimensions]):
        raise InputError(f"{path} is not an IDX file of bytes in {dimensions} dimension(s)")
    if len(content) < header:
        raise InputError(f"{path} is truncated inside its header")
    shape = np.frombuffer(content, ">u4", dimensions, 4).tolist()
    if (found := len(content) - header) != math.prod(shape):
        fault = "truncated" if found < math.prod(shape) else "too long"
        raise InputError(f"{path} is {fault}: its header promises {math.prod(shape)} bytes, and {found} follow")
    return np.frombuffer(content, np.uint8, offset=header).reshape(shape)


def read_idx_pair(images_path: Path, labels_path: Path) -> Labelled:
    images, labels = read_idx(images_path, 3), read_idx(labels_path, 1)
    if images.shape[1:] != (28, 28) or len(images) == 0:
        raise InputError(f"{images_path} has shape {images.shape}; expected images of 28 × 28 pixels")
    if len(images) != len(labels):
        raise InputError(f"{images_path} has {len(images)} images, but {labels_path} has {len(labels)} labels")
    return images[:, None], labels


def read_cifar(path: Path, label_bytes: int) -> Labelled:
    """Each row is its label bytes, the finest last, and then 3,072 pixels, channel by channel."""
    content, row = np.fromfile(path, np.uint8), label_bytes + 3072
    if len(content) == 0 or len(content) % row:
        raise InputError(f"{path} is truncated or not a CIFAR binary file: its size is no multiple of {row}")
    rows = content.reshape(-1, row)
    return rows[:, label_bytes:].reshape(-1, 3, 32, 32), rows[:, label_bytes - 1]


def read_svhn(path: Path) -> Labelled:
    """A MATLAB file with X of shape (32, 32, 3, count) and y, in which 10 stands for the digit 0."""
    try:
        content = loadmat(path)
        images, labels = content["X"], content["y"].ravel()
    except (MatReadError, OSError, ValueError, KeyError, IndexError, TypeError, zlib.error) as error:
        raise InputError(f"{path} is truncated or not an SVHN file with X and y: {error!r}") from error
    if images.shape != (32, 32, 3, len(labels)) or images.dtype != np.uint8:
        raise InputError(f"{path}: X is {images.dtype} {images.shape}; expected uint8 (32, 32, 3, {len(labels)})")
    return images.transpose(3, 2, 0, 1), np.where(labels == 10, 0, labels)


def list_images(folder: Path) -> list[Path]:
    files = (path for path in folder.rglob("*") if not path.name.startswith("."))
    return sorted(path for path in files if path.suffix.lower() in _IMAGE_SUFFIXES)


def read_picture(path: Path) -> Labelled:
    """One picture of any size, scaled and cropped to 32 × 32, with a dummy label."""
    try:
        with Image.open(path) as image:
            pixels = np.asarray(ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), (32, 32)))
    except OSError as error:
        raise InputError(f"{path} is not a readable image: {error}") from error
    return pixels.transpose(2, 0, 1)[None], np.zeros(1, np.uint8)
