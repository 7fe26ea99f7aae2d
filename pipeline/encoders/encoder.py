"""What encoders of pictures and of texts share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from torch import nn

from pipeline.encoders.hub import EncoderLocation
from pipeline.inputs.item import Item
from pipeline.networks.arguments import Inputs

SKETCH_SIZE = 256
# What the network takes in one row of a batch, but for padding.
Window = Mapping[str, Any]


@dataclass(frozen=True)
class Preparation:
    """How inputs are put before an encoder. A detector saves it, so that no settings file decides its scores.

    Detectors of format 3 did not read inputs `whole`: they cropped pictures, cut texts, and pooled by their own rule.
    `scales` are those of deep pictures. The others are for texts, and `pooling` is as sentence-transformers has it.
    """

    whole: bool = True
    scales: dict[str, list[float]] = field(default_factory=dict)
    most_tokens: int | None = None
    prompt: str = ""
    lower_case: bool = False
    pooling: dict[str, Any] | None = None
    unit_length: bool = False


class Prepared(NamedTuple):
    """One input. Only a long text has several `windows`. Its `length` counts them, or is its share of one.

    An encoder may tell two copies of one thing apart as well as two things. Their `sketch` is nearly the same.
    """

    windows: Sequence[Window]
    sketch: np.ndarray
    length: float = 1.0
    was_cut: bool = False


@dataclass(frozen=True)
class Encoder(ABC):
    """A pretrained network with its `processor`, which is a tokeniser or an image processor."""

    # The kind of inputs that it takes, and how many of their windows are held at a time.
    kind: ClassVar[str]
    windows_in_memory: ClassVar[int]

    located: EncoderLocation
    network: nn.Module
    processor: Any
    preparation: Preparation

    @abstractmethod
    def examples(self) -> list[Any]:
        """Made-up inputs, which show the network's layers. Saved detectors hold their features, so they must stay."""

    @abstractmethod
    def prepared(self, content: Any) -> Prepared:
        """A picture or a text, as the network takes it."""

    @abstractmethod
    def batches(self, windows: Sequence[Window]) -> Iterator[tuple[np.ndarray, Inputs]]:
        """The windows in batches, each with the indices of those that it holds."""

    @abstractmethod
    def example_batch(self) -> Inputs:
        """The `examples` as one batch."""

    def suited_to(self, training: Sequence[Any]) -> Self:
        """Prepared for inputs like these."""
        return self

    def with_preparation(self, picture_or_text: Any, /) -> Item:
        """The input as this encoder opens it."""
        return picture_or_text

    def illegible(self, training: Sequence[Any]) -> list[int]:
        """The places of the inputs that it cannot tell from others of their kind. Many of those are refused."""
        return []


def unit_length(sketch: np.ndarray) -> np.ndarray:
    return sketch / max(np.linalg.norm(sketch), 1e-6)
