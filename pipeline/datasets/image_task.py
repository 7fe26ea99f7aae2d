"""An image classification task with its OOD sets: a column of RGPR's table, or plain vectors for any posterior."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import Tensor

from pipeline.core.naming import ADDED_LATER
from pipeline.core.tensors import at_most, random_rows, seeded
from pipeline.core.types import Dataset, Provenance
from pipeline.datasets.checkpoints import TRAINED_ON, checkpoint_file
from pipeline.datasets.images import load_images
from pipeline.datasets.sources import IMAGE_SETS, label_of
from pipeline.support.errors import DataUnavailableError, InputError, require_count

FAR_AWAY = "far_away"
_FAR_SCALE = 2000
_FAR_IMAGES = 2000
NOISE_LABELS = {"uniform": "uniform noise", FAR_AWAY: "far-away noise"}


class ClassDataset(Dataset):
    """Its targets are the numbers of classes."""

    @property
    def regression_targets(self) -> Tensor:
        """As in Lee et al.: an output for each class, which is 0.9 for its images and −0.1 for the others."""
        return torch.nn.functional.one_hot(self.y_train.unique(return_inverse=True)[1]).double() - 0.1


@dataclass(frozen=True)
class ImageTask:
    """Pixels lie in [0, 1]. `published_sets` are those of `ood` that are the published table's, or stand in for one."""

    name: str
    classes: int
    train: tuple[Tensor, Tensor]
    validation: tuple[Tensor, Tensor]
    test: tuple[Tensor, Tensor]
    ood: dict[str, Tensor]
    published_sets: list[str]
    provenance: Provenance
    # What a reader sees for the task's name and for those of its OOD sets, absent ones included.
    labels: dict[str, str]
    # The files of public networks, by their depth. The hashes of the provenance stand for them in the cache.
    checkpoints: dict[int, Path] = field(default_factory=dict, compare=False)
    # Whether `as_dataset` scales each input to the squared norm d.
    same_norm: bool = field(default=False, metadata=ADDED_LATER)

    def _vectors(self, images: Tensor) -> Tensor:
        x = images.flatten(1).double()
        return torch.nn.functional.normalize(x, out=x).mul_(x.shape[1] ** 0.5) if self.same_norm else x

    def as_dataset(self) -> Dataset:
        """Flattened. Nothing is tuned on it, so all test images test. Scaled, far-away noise would be uniform noise."""
        x_test, y_test = map(torch.cat, zip(self.validation, self.test, strict=True))
        ood = {name: self._vectors(x) for name, x in self.ood.items() if not (self.same_norm and name == FAR_AWAY)}
        x_train, y_train = self.train
        return ClassDataset(
            self.name, self._vectors(x_train), y_train, self._vectors(x_test), y_test, ood, provenance=self.provenance
        )


def conform(pixels: Tensor, shape: torch.Size) -> Tensor:
    """Scale to [0, 1], and match the task's channels and size. As in the authors' code, grey is the channels' mean."""
    x = pixels / 255
    if x.shape[1] == 3 and shape[0] == 1:
        x = x.mean(1, keepdim=True)
    if x.shape[2:] != shape[1:]:
        x = torch.nn.functional.interpolate(x, shape[1:], mode="bilinear", antialias=True)
    return x.clamp_(0, 1).expand(-1, shape[0], -1, -1)


def validation_split(count: int, most: int, generator: torch.Generator) -> tuple[Tensor, ...]:
    """The places of the test inputs that serve for validation, a fifth at most, and those of the others."""
    return torch.randperm(count, generator=generator).tensor_split([min(most, count // 5)])


def _stand_in(absent: str, root: str | Path, provenance: Provenance) -> dict[str, Tensor]:
    name = IMAGE_SETS[absent].stand_in
    if name is None:
        return {}
    try:
        images = load_images(name, "test", root)
    except DataUnavailableError:
        return {}
    provenance.notes.append(f"In place of {label_of(absent)} stands another set: {label_of(name)}.")
    provenance.add(images.provenance)
    return {name: images.pixels}


def _ood_images(
    name: str, root: str | Path, is_published: bool, require_full: bool, provenance: Provenance
) -> dict[str, Tensor]:
    """The set's pixels under its name; else its stand-in's, under that one's name; else nothing."""
    try:
        images = load_images(name, "test", root, require_full=require_full)
    except DataUnavailableError as error:
        if require_full and is_published:
            raise
        provenance.add(Provenance(absent=[name] if is_published else [], notes=[f"Absent OOD set: {error}"]))
        return _stand_in(name, root, provenance)
    provenance.add(images.provenance)
    return {name: images.pixels}


def _checkpoints(name: str, depths: Sequence[int], root: str | Path, provenance: Provenance) -> dict[int, Path]:
    if depths and name != TRAINED_ON:
        raise InputError(f"the public ResNets know {label_of(TRAINED_ON)} alone; stage.checkpoints=[] trains networks")
    paths = {}
    for depth in depths:
        paths[depth], provenance.hashes[f"resnet{depth}"] = checkpoint_file(depth, root)
    return paths


def image_task(
    name: str,
    root: str | Path,
    ood_sets: Sequence[str],
    extra_sets: Sequence[str] = (),
    train_limit: int | None = None,
    test_limit: int | None = None,
    validation_size: int = 2000,
    seed: int = 0,
    require_full: bool = False,
    ood_limit: int | None = None,
    checkpoints: Sequence[int] = (),
    same_norm: bool = False,
    train_pool: int | None = None,
) -> ImageTask:
    """Validation takes random test images, a fifth at most. Uniform noise and far-away noise join the OOD sets.

    Each OOD set gives a random part of at most `ood_limit` and `test_limit` images, as some are sorted by class. The
    training images are the first `train_limit`, or as many at random among the first `train_pool`.
    """
    require_count("validation_size", validation_size)
    if ood_limit is not None:
        require_count("ood_limit", ood_limit)
    provenance = Provenance()
    paths = _checkpoints(name, checkpoints, root, provenance)
    train = load_images(name, "train", root, limit=train_pool or train_limit, require_full=require_full)
    if train_pool is not None and train_limit is not None:
        require_count("train_limit", train_limit)
        require_count("train_pool", train_pool, train_limit)
        chosen = random_rows(len(train.labels), train_limit, seed)
        train = replace(train, pixels=train.pixels[chosen], labels=train.labels[chosen])
    test = load_images(name, "test", root, limit=test_limit, require_full=require_full)
    if len(test.labels) < 5:
        raise InputError(f"{name} has only {len(test.labels)} test images, too few to split")
    provenance.add(train.provenance)
    provenance.add(test.provenance)

    shape = train.pixels.shape[1:]
    most = min(ood_limit or sys.maxsize, test_limit or sys.maxsize)
    ood = {}
    published_sets = []
    for wanted in (*ood_sets, *extra_sets):
        for found, pixels in _ood_images(wanted, root, wanted in ood_sets, require_full, provenance).items():
            ood[found] = conform(pixels[at_most(len(pixels), most)], shape)
            if wanted in ood_sets:
                published_sets.append(found)
    generator = seeded(seed)
    ood["uniform"] = torch.rand(len(test.labels), *shape, generator=generator)[:most].clone()
    ood[FAR_AWAY] = _FAR_SCALE * ood["uniform"][:_FAR_IMAGES]

    validation_rows, test_rows = validation_split(len(test.labels), validation_size, generator)
    return ImageTask(
        name=name,
        classes=train.classes,
        train=(train.pixels / 255, train.labels),
        validation=(test.pixels[validation_rows] / 255, test.labels[validation_rows]),
        test=(test.pixels[test_rows] / 255, test.labels[test_rows]),
        ood=ood,
        published_sets=[*published_sets, "uniform"],
        provenance=provenance,
        labels={image_set: label_of(image_set) for image_set in (name, *ood_sets, *ood)} | NOISE_LABELS,
        checkpoints=paths,
        same_norm=same_norm,
    )
