"""With fewer training points than features, a smaller network has the same posterior."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.core.tensors import normal
from pipeline.models.model import Network


@dataclass(frozen=True)
class Span:
    """With an orthonormal `basis` Q of the training inputs, Wᵀx = (QᵀW)ᵀQᵀx + ‖x − QQᵀx‖ ε, with ε ~ N(0, I).

    The data leave ε as it is. So a network on the coordinates (Qᵀx, ‖x − QQᵀx‖) has the same posterior at
    any one input, though not jointly at several. `scale` makes up for its smaller fan-in.
    """

    basis: Tensor
    scale: float

    @classmethod
    def of(cls, model: Network, x: Tensor) -> "Span | None":
        points, features = x.shape
        if points + 1 >= features:
            return None
        scale = model.input_scale(features)
        if scale is None:
            return None
        return cls(torch.linalg.qr(x.T)[0].contiguous(), scale / (model.input_scale(points + 1) or 1))

    def coordinates(self, x: Tensor) -> Tensor:
        inside = x @ self.basis
        return self.scale * torch.cat([inside, (x - inside @ self.basis.T).norm(dim=1, keepdim=True)], 1)

    def completed(self, draws: Tensor, width: int, generator: torch.Generator) -> Tensor:
        """The weights of the whole network, with those off the span from the prior."""
        features, rank = self.basis.shape
        inside = draws[:, : rank * width].unflatten(1, (rank, width))
        prior = normal(generator, len(draws), features, width)
        first = prior + self.basis @ (inside - self.basis.T @ prior)
        return torch.cat([first.flatten(1), draws[:, (rank + 1) * width :]], -1)


def placed(x: Tensor, span: Span | None) -> Tensor:
    return span.coordinates(x) if span else x
