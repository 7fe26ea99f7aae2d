"""Huang, Qiu and Yuan's photographs of magnetic tiles, with masks of their defects."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pipeline.core.types import Provenance
from pipeline.support.errors import DataUnavailableError, InputError, require_choice, require_count
from pipeline.support.files import file_hash

GOOD = "good"
KINDS = ("blowhole", "break", "crack", "fray", "uneven")
# Most tiles were taken at six exposures. The number in a file's name jumps by more than this between tiles.
_JUMP = 150
# Of the good tiles of a part, a split tests on this share.
_TESTED_SHARE = 0.5


class Photograph(NamedTuple):
    """`tile` is a number that the exposures of one tile share."""

    path: Path
    kind: str
    mask_path: Path | None
    tile: int = -1

    def mask(self) -> np.ndarray:
        """Which pixels are defective."""
        with Image.open(self.mask_path or self.path) as picture:
            is_bright = np.asarray(picture.convert("L")) > 127
        return is_bright if self.mask_path else np.zeros_like(is_bright)


@dataclass(frozen=True)
class Tiles:
    """Good photographs to `train` on, and of other tiles the `good` and the `defective` ones to test on."""

    train: list[Photograph]
    good: list[Photograph]
    defective: list[Photograph]
    provenance: Provenance


def _of_kind(folder: Path, kind: str) -> list[Photograph]:
    """In the makers' layout, or with the folders good, defects and masks."""
    makers = folder / f"MT_{'Free' if kind == GOOD else kind.capitalize()}" / "Imgs"
    pictures, masks = makers, makers
    if not makers.is_dir():
        pictures = folder / GOOD if kind == GOOD else folder / "defects" / kind
        masks = folder / "masks" / kind
    paths = sorted(pictures.glob("*.jpg"))
    if not paths:
        raise DataUnavailableError(
            "the magnetic tiles are not on disk, and have no download. Put the folders MT_Free, MT_Blowhole and so on "
            f"of the GitHub repository abin24/Magnetic-tile-defect-datasets. in {folder}."
        )
    return [Photograph(path, kind, None if kind == GOOD else masks / f"{path.stem}.png") for path in paths]


def _number(path: Path) -> int:
    match = re.search(r"num_(\d+)", path.name)
    if match is None:
        raise InputError(f"{path} is not named as the tiles' photographs are, with num_ and a number")
    return int(match[1])


def _photographs(folder: Path) -> list[Photograph]:
    photographs = [photograph for kind in (GOOD, *KINDS) for photograph in _of_kind(folder, kind)]
    photographs.sort(key=lambda photograph: _number(photograph.path))
    numbers = np.array([_number(photograph.path) for photograph in photographs])
    tiles = np.cumsum(np.diff(numbers, prepend=numbers[0]) > _JUMP)
    return [photograph._replace(tile=int(tile)) for photograph, tile in zip(photographs, tiles, strict=True)]


def tiles(root: str | Path, part: str = "test", seed: int = 0) -> Tiles:
    """Every second tile is of the `part` validation, which our choices rest on, and the others of the part test.

    All defects of the part are tested on, and a random half of its good tiles. The other good tiles train, but the
    part test has no say in a split of validation.
    """
    require_choice("part", part, ["validation", "test"])
    require_count("seed", seed, 0)
    photographs = _photographs(Path(root).expanduser() / "tiles")
    hashes = "".join(file_hash(path) for each in photographs for path in (each.path, each.mask_path) if path)
    in_part = [each for each in photographs if each.tile % 2 == (part == "test")]
    good_tiles = sorted({each.tile for each in in_part if each.kind == GOOD})
    tested = np.random.default_rng(seed).permutation(good_tiles)[: round(_TESTED_SHARE * len(good_tiles))]
    defective = [each for each in in_part if each.kind != GOOD]
    held_out = {*tested, *(each.tile for each in defective)}
    available = photographs if part == "test" else in_part
    return Tiles(
        train=[each for each in available if each.kind == GOOD and each.tile not in held_out],
        good=[each for each in in_part if each.kind == GOOD and each.tile in tested],
        defective=defective,
        provenance=Provenance({"tiles": hashlib.sha256(hashes.encode()).hexdigest()}),
    )
