"""Where a picture or a text is unusual."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.detection.detector import Detector
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.inputs.item import Item
from pipeline.inputs.pictures.picture import Picture
from pipeline.inputs.texts.passages import passages_of
from pipeline.inputs.texts.text import MOST_LETTERS
from pipeline.support.errors import InputError


class Passage(NamedTuple):
    """The `score` is the detector's for this `text` alone."""

    text: str
    score: float


def patch_scorer(detector: Detector) -> Any:
    """The part of a detector of pictures that scores patches."""
    pretrained = detector.representation
    if not (isinstance(pretrained, Pretrained) and pretrained.kind is Picture):
        raise InputError("maps are of pictures, through an encoder that is given by its name")
    if detector.map_scorer is None:
        raise InputError(
            "this detector holds no patches, as it is from an earlier release or has another scorer; fit it again with "
            "the default scorer, or repeat its audit. An encoder whose blocks have no places gives none"
        )
    return detector.map_scorer


def enlarged(grid: Tensor, size: tuple[int, int]) -> np.ndarray:
    """Bilinear, to this width and height. An encoder sees a picture whole, so the grid covers all of it."""
    return torch.nn.functional.interpolate(grid[None, None].float(), size[::-1], mode="bilinear")[0, 0].numpy()


def _maps(detector: Detector, pictures: Sequence[Item]) -> Iterator[np.ndarray]:
    scorer = patch_scorer(detector)
    pretrained: Any = detector.representation
    waiting = map(pretrained.encoder.with_preparation, pictures)
    for reading in pretrained.readings(pictures):
        for grid, is_faulty, picture in zip(scorer.patch_scores(reading), reading.is_faulty, waiting, strict=False):
            yield np.empty((0, 0), np.float32) if is_faulty else enlarged(grid, picture.content().size)


def _passages(text: Item) -> list[str]:
    with suppress(InputError):
        content = text.content()
        return passages_of(content) if len(content) <= MOST_LETTERS else []
    return []


def scored_passages(detector: Detector, texts: Sequence[Item]) -> list[list[Passage]]:
    by_text = list(map(_passages, texts))
    items = [
        replace(text, source=passage) for text, passages in zip(texts, by_text, strict=True) for passage in passages
    ]
    scores = iter(detector.assess(items)["score"].tolist())
    return [[Passage(passage, next(scores)) for passage in passages] for passages in by_text]


def where_unusual(detector: Detector, inputs: Any) -> list[Any]:
    """A map for each picture, or each text's passages. Either is empty for an input that cannot be read."""
    pretrained = detector.representation
    if not isinstance(pretrained, Pretrained):
        raise InputError("locate is for pictures and texts, through an encoder that is given by its name")
    items: Iterable[Item] = pretrained.given(inputs)
    if pretrained.kind is Picture:
        return list(_maps(detector, list(items)))
    return scored_passages(detector, list(items))
