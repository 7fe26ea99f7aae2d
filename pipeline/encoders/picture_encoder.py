"""An encoder of pictures, which sees each of them whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import isqrt
from typing import Any, Self

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from pipeline.encoders.encoder import SKETCH_SIZE, Encoder, Prepared, Window, unit_length
from pipeline.inputs.pictures.bit_depth import scales_for
from pipeline.inputs.pictures.picture import Picture
from pipeline.networks.arguments import Inputs
from pipeline.support.errors import InputError

_BATCH_SIZE = 8
# Added to each grey level, so that the noise in black pixels does not dominate their logarithms.
_DARKEST = 5


def _thumbnail(picture: Image.Image) -> np.ndarray:
    """Centred logarithms of 16 × 16 grey levels, of length one. Another exposure hardly changes them."""
    side = isqrt(SKETCH_SIZE)
    small = picture.resize((side, side), Image.Resampling.BOX).convert("L")
    logarithms = np.log(np.asarray(small, float).ravel() + _DARKEST)
    return unit_length(logarithms - logarithms.mean())


class PictureEncoder(Encoder):
    kind = "images"
    windows_in_memory = 64

    def examples(self) -> list[Any]:
        rows, columns = np.indices((96, 96))
        waves = [[rows * (1 + count), columns * (3 + count), rows * columns // (1 + count)] for count in range(3)]
        return [Image.fromarray((np.dstack(channels) % 256).astype(np.uint8)) for channels in waves]

    def example_batch(self) -> Inputs:
        windows = [self.prepared(picture).windows[0] for picture in self.examples()]
        [(_, batch)] = self.batches(windows)
        return batch

    def suited_to(self, training: Sequence[Picture]) -> Self:
        spans = [picture.span() for picture in training]
        scales = scales_for([span for span in spans if span])
        return replace(self, preparation=replace(self.preparation, scales=scales))

    def with_preparation(self, picture: Picture, /) -> Picture:
        return replace(picture, scales=self.preparation.scales, whole=self.preparation.whole)

    def _processed(self, picture: Image.Image, **options: bool) -> Tensor:
        return self.processor(images=picture, return_tensors="pt", **options)["pixel_values"][0]

    def _sees_edges(self, size: tuple[int, int], **options: bool) -> bool:
        """Whether the first and last columns of a picture of this size survive the processor."""
        black = Image.new("RGB", size)
        striped = ImageOps.expand(Image.new("RGB", (size[0] - 2, size[1])), (1, 0), "white")
        return not torch.equal(self._processed(black, **options), self._processed(striped, **options))

    @cached_property
    def _size_of_crop(self) -> tuple[int, int] | None:
        """The width and height of what the processor would cut out of a picture. None if it keeps all."""
        wide = (256, 64)
        if not self.preparation.whole or self._sees_edges(wide):
            return None
        height, width = self._processed(Image.new("RGB", wide)).shape[-2:]
        if not self._sees_edges((width, height), do_resize=False, do_center_crop=False):
            raise InputError(f"the image processor of {self.located.name} always crops; choose another encoder")
        return width, height

    def prepared(self, content: Image.Image) -> Prepared:
        if self._size_of_crop is None:
            return Prepared([{"pixel_values": self._processed(content)}], _thumbnail(content))
        resized = content.resize(self._size_of_crop, getattr(self.processor, "resample", Image.Resampling.BICUBIC))
        pixels = self._processed(resized, do_resize=False, do_center_crop=False)
        return Prepared([{"pixel_values": pixels}], _thumbnail(resized))

    def batches(self, windows: Sequence[Window]) -> Iterator[tuple[np.ndarray, Inputs]]:
        pictures: list[Tensor] = [window["pixel_values"] for window in windows]
        # A processor that keeps the aspect leaves pictures of several shapes.
        for shape in dict.fromkeys(picture.shape for picture in pictures):
            of_shape = np.flatnonzero([picture.shape == shape for picture in pictures])
            for places in np.split(of_shape, range(_BATCH_SIZE, len(of_shape), _BATCH_SIZE)):
                yield places, Inputs({"pixel_values": torch.stack([pictures[place] for place in places])}, "name")
