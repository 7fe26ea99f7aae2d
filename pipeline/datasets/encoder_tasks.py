"""Real tasks for detectors on networks: queries and pictures of known classes, against others."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.core.types import Provenance
from pipeline.datasets.download import Remote, download
from pipeline.datasets.image_task import conform
from pipeline.datasets.images import load_images
from pipeline.support.errors import DataUnavailableError, InputError, require_count
from pipeline.support.files import file_hash

_CLINC = Remote(
    ("https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/",),
    "data_full.json",
    "30c29dc6ab78edf3b5dfa640be204cde",
)
_BANKING_FOLDER = (
    "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/"
    "banking_data/"
)
_BANKING = [
    Remote((_BANKING_FOLDER,), "train.csv", "cec64185f4197906aabce0781ef9a19b"),
    Remote((_BANKING_FOLDER,), "test.csv", "8dcd9dc31b686c75ec1f24bf23c140cb"),
]


class Labelled(NamedTuple):
    """`x` holds texts, or pixels in [0, 1] of shape (images, channels, height, width)."""

    x: Any
    y: Tensor

    def at(self, rows: np.ndarray) -> "Labelled":
        return Labelled(self.x[rows], self.y[rows])

    def where(self, is_kept: np.ndarray) -> "Labelled":
        return self.at(np.flatnonzero(is_kept))

    def shuffled(self, random: np.random.Generator) -> "Labelled":
        return self.at(random.permutation(len(self.y)))


@dataclass(frozen=True)
class EncoderTask:
    """One draw. `whole` is all the training data, for a network that is trained here."""

    train: Labelled
    validation: Labelled
    test: Labelled
    ood: Any
    whole: Labelled
    provenance: Provenance


def _on_disk(label: str, remote: Remote, folder: Path) -> Path:
    if not (folder / remote.name).is_file():
        try:
            download([remote], folder)
        except DataUnavailableError as error:
            raise DataUnavailableError(f"{label} is not on disk and {error}. Put {remote.name} in {folder}.") from error
    return folder / remote.name


def _questions(path: Path) -> np.ndarray:
    """Each row is a question and its intent."""
    try:
        rows = pd.read_csv(path)[["text", "category"]].dropna(how="all")
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is damaged, or is not Banking77's file as it was published ({error!r})") from error
    if rows.empty or rows.isna().any(axis=None):
        raise InputError(f"{path} is damaged: it lacks questions or their intents")
    return rows.to_numpy(object)


def _banking(root: Path, provenance: Provenance) -> list[Labelled]:
    """The training questions, and the test questions twice: held-out intents will take the second place."""
    paths = [_on_disk("Banking77", remote, root / "banking77") for remote in _BANKING]
    splits = list(map(_questions, paths))
    provenance.hashes |= {f"banking77_{path.stem}": file_hash(path) for path in paths}
    intents = np.unique(splits[0][:, 1])
    if unknown := set(splits[1][:, 1]) - set(intents):
        raise InputError(f"{paths[0]} is damaged: it lacks the intent {min(unknown)!r}, which {paths[1].name} has")
    train, test = (Labelled(rows[:, 0], torch.from_numpy(intents.searchsorted(rows[:, 1]))) for rows in splits)
    return [train, test, test]


def _clinc(root: Path, provenance: Provenance) -> list[Labelled]:
    """The training queries, the test queries, and the out-of-scope ones."""
    path = _on_disk("CLINC", _CLINC, root / "clinc")
    try:
        content = json.loads(path.read_bytes())
        # Each row is a query and its intent.
        splits = [np.array(content[name], object) for name in ("train", "test", "oos_test")]
        intents = np.unique(splits[0][:, 1])
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not CLINC's file ({error!r})") from error
    provenance.hashes["clinc"] = file_hash(path)
    return [Labelled(rows[:, 0], torch.from_numpy(intents.searchsorted(rows[:, 1]))) for rows in splits]


def _images(
    name: str,
    ood_sets: Sequence[str],
    root: Path,
    train_limit: int | None,
    test_limit: int | None,
    provenance: Provenance,
) -> list[Labelled]:
    """The training images, the test images, and those of all OOD sets together."""
    loaded = [load_images(name, "train", root, limit=train_limit)]
    loaded += [load_images(image_set, "test", root, limit=test_limit) for image_set in (name, *ood_sets)]
    for images in loaded:
        provenance.add(images.provenance)
    shape = loaded[0].pixels.shape[1:]
    train, test, *ood = (Labelled(conform(images.pixels, shape), images.labels) for images in loaded)
    if not ood:
        # Held-out classes will take their place.
        return [train, test, test]
    return [train, test, Labelled(torch.cat([part.x for part in ood]), torch.cat([part.y for part in ood]))]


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
    provenance = Provenance()
    folder = Path(root).expanduser()
    if name == "clinc":
        whole, test, ood = _clinc(folder, provenance)
    elif name == "banking77":
        whole, test, ood = _banking(folder, provenance)
    else:
        whole, test, ood = _images(name, ood_sets, folder, train_limit, test_limit, provenance)

    random = np.random.default_rng(seed)
    if held_out:
        unknown_classes = random.permutation(whole.y.unique().numpy())[:held_out]
        whole = whole.where(~np.isin(whole.y, unknown_classes))
        is_unknown = np.isin(test.y, unknown_classes)
        ood = test.where(is_unknown)
        test = test.where(~is_unknown)
    train = whole.shuffled(random)
    ood = ood.shuffled(random)
    test = test.shuffled(random)

    validation_size = min(sizes["validation"], len(test.y) // 4)
    validation_rows, test_rows = np.split(np.arange(len(test.y)), [validation_size])
    return EncoderTask(
        train=train.at(np.arange(len(train.y))[: sizes["train"]]),
        validation=test.at(validation_rows),
        test=test.at(test_rows[: sizes["test"]]),
        ood=ood.x[: sizes["test"]],
        whole=whole,
        provenance=provenance,
    )
