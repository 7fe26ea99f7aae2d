"""The patches of many pictures. They are ten times the rest of a reading, so those of a whole data set lie on disk."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.support.errors import InputError


class Shelf:
    """A temporary file without a name, which goes with the last patches that lie on it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, grid: np.ndarray) -> "_Shelved":
        start = self._file.tell()
        try:
            grid.tofile(self._file)
        except OSError as error:
            raise InputError(
                f"the pictures' patches do not fit in {tempfile.gettempdir()}; set TMPDIR to a folder with more room"
            ) from error
        return _Shelved(self, start, grid.shape, grid.nbytes)

    def get(self, place: "_Shelved") -> np.ndarray:
        return np.frombuffer(os.pread(self._file.fileno(), place.size, place.start), np.float16).reshape(place.shape)


class _Shelved(NamedTuple):
    shelf: Shelf
    start: int
    shape: tuple[int, ...]
    size: int


@dataclass(frozen=True)
class Patches:
    """For each picture, a grid of directions of shape (rows, columns, channels). They are stored in float16."""

    grids: Sequence[np.ndarray | _Shelved]

    @classmethod
    def joined(cls, parts: Sequence["Patches"]) -> "Patches":
        return cls([grid for part in parts for grid in part.grids])

    def at(self, rows: np.ndarray) -> "Patches":
        return Patches([self.grids[row] for row in np.arange(len(self))[rows]])

    def put_on(self, shelf: Shelf) -> "Patches":
        return Patches([shelf.put(grid) if isinstance(grid, np.ndarray) else grid for grid in self.grids])

    def __len__(self) -> int:
        return len(self.grids)

    def __iter__(self) -> Iterator[Tensor]:
        for grid in self.grids:
            yield torch.tensor(grid if isinstance(grid, np.ndarray) else grid.shelf.get(grid)).float()
