"""Write the overlays of `score --maps`. They replace nothing but earlier overlays, and stay within their folder."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from pipeline.detection.detector import Detector, Visit
from pipeline.detection.locating import enlarged, patch_scorer
from pipeline.inputs.pictures.picture import Picture
from pipeline.plots.overlays import overlay
from pipeline.support.errors import InputError
from pipeline.support.files import atomic_write

_MARK = ("Software", "bayes-ood overlay")


def _is_overlay(file: Path) -> bool:
    with suppress(OSError, Image.DecompressionBombError), Image.open(file) as picture:
        return picture.info.get(_MARK[0]) == _MARK[1]
    return False


def _identity(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino


class MapFiles:
    """For the pictures at `path`, which are among these `files`. All is checked before anything is written.

    An overlay has its picture's path within `folder`, and .png added unless it ends so.
    """

    def __init__(self, detector: Detector, folder: Path, path: Path, files: Sequence[Path]) -> None:
        self._scorer = patch_scorer(detector)
        self._encoder: Any = detector.representation.encoder  # type: ignore[attr-defined]
        self.folder = folder.expanduser()
        self.count = 0
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"--maps takes a folder, and {folder} is a file")
        if self.folder.resolve().is_relative_to(path.resolve()):
            raise InputError(f"--maps {folder} lies within the pictures' folder, where overlays would become inputs")
        root = path if path.is_dir() else path.parent
        pictures = {file for file in files if file.is_relative_to(root)}
        inputs = {_identity(file) for file in files if file.exists()}
        self._targets = {file: self._target(file, root, pictures) for file in pictures}
        for target in self._targets.values():
            self._require_free(target, inputs)

    def _target(self, file: Path, root: Path, pictures: set[Path]) -> Path:
        named = file
        while named.suffix.lower() != ".png" or (named != file and named in pictures):
            named = named.with_name(f"{named.name}.png")
        return self.folder / named.relative_to(root)

    def _require_free(self, target: Path, inputs: set[tuple[int, int]]) -> None:
        if not target.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"--maps: a link would lead {target} out of {self.folder}; choose another folder")
        if not target.exists():
            return
        if _identity(target) in inputs:
            raise InputError(f"--maps would overwrite {target}, which is one of the inputs")
        if not _is_overlay(target) or target.stat().st_nlink > 1:
            raise InputError(f"--maps would overwrite {target}, which is no overlay of its own; choose another folder")

    def writer(self, pictures: Sequence[Picture]) -> Visit:
        """It takes their readings in order, as `assess` makes them."""
        waiting = iter(pictures)
        return lambda reading, flags: self._write(list(islice(waiting, len(reading))), reading, flags)

    def _write(self, pictures: Sequence[Picture], reading: Any, flags: np.ndarray) -> None:
        """For those of the `pictures` that are flagged and can be read, from their `reading`."""
        rows = np.flatnonzero(flags & ~reading.is_faulty)
        marked = PngInfo()
        marked.add_text(*_MARK)
        for row, grid in zip(rows.tolist(), self._scorer.patch_scores(reading.at(rows)), strict=True):
            content = self._encoder.with_preparation(pictures[row]).content()
            with atomic_write(self._targets[pictures[row].source]) as scratch:
                overlay(content, enlarged(grid, content.size)).save(scratch, "PNG", pnginfo=marked, compress_level=1)
            self.count += 1
