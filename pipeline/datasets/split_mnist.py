"""SplitMNIST: five tasks of two digits each, as regression on the labels ±1."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pipeline.core.tensors import random_rows
from pipeline.core.types import Dataset, Provenance
from pipeline.datasets.images import load_images
from pipeline.support.errors import DataUnavailableError, require_choice, require_count

TASKS = range(5)


def _flat(pixels: Tensor) -> Tensor:
    return pixels.flatten(1).double() / 255


def split_mnist(
    root: str | Path,
    task: int = 0,
    train_size: int = 1000,
    subset_seed: int = 42,
    test_limit: int | None = None,
    require_full: bool = False,
    seed: int = 0,
) -> Dataset:
    """Digits 2·task and 2·task + 1. The OOD sets are Fashion-MNIST and each other task's test images.

    `subset_seed` + `seed` picks the training images.
    """
    require_choice("task", task, TASKS)
    require_count("train_size", train_size, 2)
    train = load_images("mnist", "train", root, require_full=require_full)
    test = load_images("mnist", "test", root, limit=test_limit, require_full=require_full)
    fashion = load_images("fashion_mnist", "test", root, limit=test_limit, require_full=require_full)
    provenance = Provenance()
    for images in (train, test, fashion):
        provenance.add(images.provenance)

    candidates = np.flatnonzero(train.labels.numpy() // 2 == task)
    size = min(train_size, len(candidates))
    if size < train_size:
        provenance.notes.append(f"Task {task} has only {size} training images, not {train_size}.")
    random = np.random.RandomState(subset_seed + seed)
    chosen = torch.from_numpy(np.sort(random.choice(candidates, size, replace=False)))
    tasks = test.labels // 2
    ood = {f"split_mnist/{other}": _flat(test.pixels[tasks == other]) for other in TASKS if other != task}
    return Dataset(
        name=f"split_mnist_{task}",
        x_train=_flat(train.pixels[chosen]),
        y_train=2.0 * (train.labels[chosen] % 2) - 1,
        x_test=_flat(test.pixels[tasks == task]),
        y_test=2.0 * (test.labels[tasks == task] % 2) - 1,
        ood=ood | {"fashion_mnist": _flat(fashion.pixels)},
        provenance=provenance,
    )


def digit_tasks(
    root: str | Path,
    task: int | None = None,
    train_size: int = 1000,
    train_size_of_all: int = 2000,
    test_limit: int | None = None,
    require_full: bool = False,
    seed: int = 0,
) -> Dataset:
    """A task of SplitMNIST. Without one, the targets are all ten digits, and notMNIST is an OOD set too."""
    if task is not None:
        return split_mnist(root, task, train_size, test_limit=test_limit, require_full=require_full, seed=seed)
    require_count("train_size_of_all", train_size_of_all, 2)
    train = load_images("mnist", "train", root, require_full=require_full)
    test = load_images("mnist", "test", root, limit=test_limit, require_full=require_full)
    provenance = Provenance()
    ood = {}
    for name in ("fashion_mnist", "not_mnist"):
        try:
            ood[name] = load_images(name, "test", root, limit=test_limit, require_full=require_full)
        except DataUnavailableError as error:
            if require_full:
                raise
            provenance.add(Provenance(absent=[name], notes=[f"Absent OOD set: {error}"]))
    for images in (train, test, *ood.values()):
        provenance.add(images.provenance)
    chosen = random_rows(len(train.labels), train_size_of_all, seed)
    return Dataset(
        name="mnist",
        x_train=_flat(train.pixels[chosen]),
        y_train=train.labels[chosen],
        x_test=_flat(test.pixels),
        y_test=test.labels,
        ood={name: _flat(images.pixels) for name, images in ood.items()},
        provenance=provenance,
    )
