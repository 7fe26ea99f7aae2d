"""Where each of a module's parameters lies in the vector of whitened weights."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.models.modules.laws import Law
from pipeline.support.errors import InputError


@dataclass(frozen=True)
class Slot:
    """A tensor whose entries follow a `law`. One that `is_sd` holds the sds of an output layer's normal weights."""

    name: str
    shape: torch.Size
    law: Law
    is_sd: bool = False

    def __post_init__(self) -> None:
        given = torch.as_tensor(self.law.centre).shape
        sizes = zip(reversed(given), reversed(self.shape), strict=False)
        if len(given) > len(self.shape) or any(size not in (1, wanted) for size, wanted in sizes):
            raise InputError(f"{self.name} has the shape {tuple(self.shape)}, and its prior {tuple(given)}")

    @property
    def size(self) -> int:
        """The sd of a normal is constant, and takes no place."""
        return 0 if self.is_sd and self.law.shape is None else self.shape.numel()


@dataclass(frozen=True)
class Layout:
    """The slots follow each other. With a `factor_sd`, they are preceded by the whitened logarithm of a factor on each
    one's scale, which has that sd."""

    slots: list[Slot]
    factor_sd: float | None

    @cached_property
    def _sizes(self) -> list[int]:
        return [len(self.slots) if self.factor_sd else 0, *(slot.size for slot in self.slots)]

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def values(self, z: Tensor) -> Tensors:
        """Each of the shape (draws, …), for z of the shape (draws, size)."""
        log_factors, *parts = z.split(self._sizes, -1)
        factors = (log_factors * self.factor_sd).exp().unbind(-1) if self.factor_sd else None
        values = {}
        for place, (slot, part) in enumerate(zip(self.slots, parts, strict=True)):
            shape = (len(z), *slot.shape)
            if slot.size:
                entries = slot.law.deviations(part.reshape(shape))
            else:
                entries = slot.law.around_centre(z.new_zeros(shape))
            if factors:
                entries = entries * factors[place].view(-1, *[1] * len(slot.shape))
            values[slot.name] = entries if slot.is_sd else slot.law.around_centre(entries)
        return values

    def whitened(self, values: Tensors) -> Tensor:
        """The inverse of `values`, where there are neither factors nor sds."""
        parts = [slot.law.whitened(values[slot.name]).reshape(-1, slot.size) for slot in self.slots]
        return torch.cat(parts, 1)

    def joined(self, numbers: Tensors, otherwise: int) -> Tensor:
        """A number for each place, from those for the entries of some slots."""
        parts = [torch.full((self._sizes[0],), otherwise)]
        for slot in self.slots:
            parts.append(numbers.get(slot.name, torch.tensor(otherwise)).expand(slot.shape).flatten())
        return torch.cat(parts)
