"""Encoded inputs on disk, each under a hash of its content and of all that has read it."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from pipeline.support.files import atomic_write

log = logging.getLogger(__name__)


def _checksum(path: Path, encoding: np.ndarray) -> np.ndarray:
    """safetensors does not notice a changed byte."""
    layout = f"{path.name}{encoding.dtype}{encoding.shape}".encode()
    return np.frombuffer(hashlib.sha256(layout + encoding.tobytes()).digest(), np.uint8)


def _read(path: Path) -> np.ndarray:
    """Not through `core.storage`, whose header and torch tensors make a hit several times as slow."""
    entry = safetensors.numpy.load(path.read_bytes())
    if not np.array_equal(entry["checksum"], _checksum(path, entry["encoding"])):
        raise ValueError("its content does not match its checksum")
    return entry["encoding"]


def _write(path: Path, encoding: np.ndarray) -> None:
    content = safetensors.numpy.save({"encoding": encoding, "checksum": _checksum(path, encoding)})
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)


@dataclass(frozen=True)
class EncodingCache:
    """One safetensors file for each input and `reader`, which names an encoder, its revision and its layers.

    A file is whole or absent, so processes share the `folder` without a lock. A damaged or unwritable cache costs
    time, and never a run.
    """

    folder: Path
    reader: str

    def _path(self, digest: str) -> Path:
        key = hashlib.sha256(ascii((self.reader, digest)).encode()).hexdigest()[:32]
        # Subfolders keep any one folder from holding very many files.
        return self.folder / key[:2] / f"{key}.safetensors"

    def get(self, digests: Sequence[str]) -> dict[str, np.ndarray]:
        """The encodings that it has whole, by the digests of their inputs."""
        encodings = {}
        errors = []
        for digest in digests:
            path = self._path(digest)
            try:
                encodings[digest] = _read(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except (OSError, SafetensorError, KeyError, ValueError) as error:
                errors.append(f"{path}: {error}")
        if errors:
            log.warning("Encoding %d input(s) anew, as their cache entries cannot be used: %s", len(errors), errors[0])
        return encodings

    def put(self, encodings: dict[str, np.ndarray]) -> None:
        try:
            for digest, encoding in encodings.items():
                _write(self._path(digest), np.ascontiguousarray(encoding))
        except OSError as error:
            log.warning("The encoded inputs cannot be cached in %s: %s", self.folder, error)
