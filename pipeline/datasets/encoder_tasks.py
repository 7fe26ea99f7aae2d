"""Real tasks for detectors on networks: queries and pictures of known classes, against others."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.core.types import Provenance
from pipeline.datasets.download import Remote, download
from pipeline.datasets.image_task import conform
from pipeline.datasets.images import load_images
from pipeline.support.errors import DataUnavailableError, InputError, require_count

_CLINC = Remote(
    ("https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/",),
    "data_full.json",
    "30c29dc6ab78edf3b5dfa640be204cde",
)


class Labelled(NamedTuple):
    """`x` holds texts, or pixels in [0, 1] of shape (images, channels, height, width)."""

    x: Any
    y: Tensor

    def at(self, rows: np.ndarray) -> "Labelled":
        return Labelled(self.x[rows], self.y[rows])


@dataclass(frozen=True)
class EncoderTask:
    """One draw. `whole` is all the training data, for a network that is trained here."""

    train: Labelled
    validation: Labelled
    test: Labelled
    ood: Any
    whole: Labelled
    provenance: Provenance


def _clinc(root: Path, provenance: Provenance) -> list[Labelled]:
    """The training queries, the test queries, and the out-of-scope ones."""
    if not (path := root / "clinc" / _CLINC.name).is_file():
        try:
            download([_CLINC], path.parent)
        except DataUnavailableError as error:
            raise DataUnavailableError(
                f"CLINC is not on disk and {error}. Put {path.name} in {path.parent}."
            ) from error
    try:
        splits = [np.array(json.loads(path.read_bytes())[name], object) for name in ("train", "test", "oos_test")]
        intents = np.unique(splits[0][:, 1])
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not CLINC's file ({error!r})") from error
    provenance.hashes["clinc"] = hashlib.sha256(path.read_bytes()).hexdigest()
    return [Labelled(rows[:, 0], torch.from_numpy(intents.searchsorted(rows[:, 1]))) for rows in splits]


def _images(
    name: str, ood_sets: Sequence[str], root: Path, limits: Sequence[int | None], provenance: Provenance
) -> list[Labelled]:
    parts = [load_images(name, "train", root, limit=limits[0])]
    parts += [load_images(other, "test", root, limit=limits[1]) for other in (name, *ood_sets)]
    for part in parts:
        provenance.add(part.provenance)
    train, test, *others = (Labelled(conform(own.pixels, parts[0].pixels.shape[1:]), own.labels) for own in parts)
    return [train, test, Labelled(*map(torch.cat, zip(*others, strict=True))) if others else test]


def encoder_task(
    root: str | Path,
    name: str,
    ood_sets: Sequence[str],
    held_out: int,
    train_limit: int | None,
    test_limit: int | None,
    sizes: dict[str, int],
    seed: int,
) -> EncoderTask:
    """Random draws of these `sizes`, from the first images up to the limits. Validation takes test inputs.

    With `held_out`, that many random classes are OOD in place of the `ood_sets`, or of CLINC's out-of-scope queries.
    """
    for part, size in sizes.items():
        require_count(f"sizes.{part}", size, 2)
    provenance, random, folder = Provenance(), np.random.default_rng(seed), Path(root).expanduser()
    if name == "clinc":
        whole, test, outside = _clinc(folder, provenance)
    else:
        whole, test, outside = _images(name, ood_sets, folder, (train_limit, test_limit), provenance)
    if held_out:
        unknown = random.permutation(whole.y.unique().numpy())[:held_out]
        outside = test.at(np.flatnonzero(np.isin(test.y, unknown)))
        whole, test = (own.at(np.flatnonzero(~np.isin(own.y, unknown))) for own in (whole, test))
    train, outside, test = (own.at(random.permutation(len(own.y))) for own in (whole, outside, test))
    validation, rest = np.split(np.arange(len(test.y)), [min(sizes["validation"], len(test.y) // 4)])
    drawn = train.at(np.arange(len(train.y))[: sizes["train"]]), test.at(validation), test.at(rest[: sizes["test"]])
    return EncoderTask(*drawn, outside.x[: sizes["test"]], whole, provenance)
