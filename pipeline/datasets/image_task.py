"""An image classification task with its OOD sets: one column of RGPR's table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from pipeline.core.tensors import seeded
from pipeline.core.types import Provenance
from pipeline.datasets.images import load_images
from pipeline.datasets.sources import label_of
from pipeline.support.errors import DataUnavailableError, InputError, require_count

FAR_AWAY = "far_away"
_FAR_SCALE = 2000
_FAR_IMAGES = 2000
_NOISE_LABELS = {"uniform": "uniform noise", FAR_AWAY: "far-away noise"}


@dataclass(frozen=True)
class ImageTask:
    """Pixels lie in [0, 1]. `published_sets` are those of `ood` that the published table averages over."""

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


def conform(pixels: Tensor, shape: torch.Size) -> Tensor:
    """Scale to [0, 1], and match the task's channels (grey by ITU-R 601) and size."""
    x = pixels / 255
    if x.shape[1] == 3 and shape[0] == 1:
        x = torch.einsum("nchw,c->nhw", x, torch.tensor([0.299, 0.587, 0.114]))[:, None]
    if x.shape[2:] != shape[1:]:
        x = torch.nn.functional.interpolate(x, shape[1:], mode="bilinear", antialias=True)
    return x.clamp_(0, 1).expand(-1, shape[0], -1, -1)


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
) -> ImageTask:
    """Validation takes random test images, a fifth at most. Uniform noise and far-away noise join the OOD sets."""
    require_count("validation_size", validation_size)
    train = load_images(name, "train", root, limit=train_limit, require_full=require_full)
    test = load_images(name, "test", root, limit=test_limit, require_full=require_full)
    if len(test.labels) < 5:
        raise InputError(f"{name} has only {len(test.labels)} test images, too few to split")
    provenance = Provenance()
    provenance.add(train.provenance)
    provenance.add(test.provenance)

    shape = train.pixels.shape[1:]
    ood = {}
    for ood_set in (*ood_sets, *extra_sets):
        try:
            images = load_images(ood_set, "test", root, limit=test_limit, require_full=require_full)
        except DataUnavailableError as error:
            if require_full and ood_set in ood_sets:
                raise
            absent = [ood_set] if ood_set in ood_sets else []
            provenance.add(Provenance(absent=absent, notes=[f"Absent OOD set: {error}"]))
            continue
        provenance.add(images.provenance)
        ood[ood_set] = conform(images.pixels, shape)
    generator = seeded(seed)
    ood["uniform"] = torch.rand(len(test.labels), *shape, generator=generator)
    ood[FAR_AWAY] = _FAR_SCALE * ood["uniform"][:_FAR_IMAGES]

    order = torch.randperm(len(test.labels), generator=generator)
    validation_rows, test_rows = order.tensor_split([min(validation_size, len(order) // 5)])
    return ImageTask(
        name=name,
        classes=train.classes,
        train=(train.pixels / 255, train.labels),
        validation=(test.pixels[validation_rows] / 255, test.labels[validation_rows]),
        test=(test.pixels[test_rows] / 255, test.labels[test_rows]),
        ood=ood,
        published_sets=[ood_set for ood_set in (*ood_sets, "uniform") if ood_set in ood],
        provenance=provenance,
        labels={image_set: label_of(image_set) for image_set in (name, *ood_sets, *extra_sets)} | _NOISE_LABELS,
    )
