"""A posterior on the plane through three images (Section 6)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pipeline.core.tensors import as_inputs, seeded
from pipeline.core.types import Predictive, Predictor
from pipeline.inference.coarse_maps import can_be_thinned, from_every_second_line
from pipeline.inference.linalg import predict_in_chunks
from pipeline.support.errors import InputError, require_choice, require_count, require_positive


@dataclass(frozen=True)
class Plane:
    """`images`, `positions` and `at_images` hold α, β, γ and δ in this order.

    `predictive` covers a square grid over `extent` (left, right, bottom, top), rows from the bottom up.
    Distances on the plane are Euclidean distances between images. `lowest` is the least uncertain image on it.
    """

    images: Tensor
    positions: Tensor
    at_images: Predictive
    extent: tuple[float, float, float, float]
    predictive: Predictive
    lowest: Tensor


def _nearest_spanning_pair(gamma: Tensor, x_train: Tensor) -> Tensor:
    """The two nearest training images, passing over any that would leave the three on one line."""
    offsets = x_train - gamma
    lengths = offsets.norm(dim=1)
    order = lengths.argsort()[int((lengths == 0).sum()) :]
    if len(order):
        direction = offsets[order[0]] / lengths[order[0]]
        across = (offsets - torch.outer(offsets @ direction, direction)).norm(dim=1)
        others = order[(across > 1e-8 * lengths)[order]]
        if len(others):
            return x_train[torch.stack([order[0], others[0]])]
    raise InputError("the training inputs and γ lie on one line, and so span no plane")


def image_plane(
    posterior: Predictor,
    x_train: Any,
    candidates: Any,
    *,
    gamma: str = "most_uncertain",
    delta: str = "least_uncertain",
    grid: int = 101,
    margin: float = 0.5,
    seed: int = 0,
    interpolate: bool = False,
) -> Plane:
    """Map a posterior over the plane through three images: a candidate γ and its two nearest training images, α and β.

    Parameters
    ----------
    posterior : Posterior
        Or anything with its `predict`.
    x_train, candidates : array of shape (images, pixels)
        The training images, and those among which γ is chosen.
    gamma : {"most_uncertain", "least_uncertain"}
        Which candidate γ is.
    delta : {"least_uncertain", "random"}
        Which point of the plane the fourth image, δ, is.
    grid : int
        The points along each side of the map.
    margin : float
        How far the map reaches beyond the triangle, as a share of its size.
    seed : int
        For a random δ.
    interpolate : bool
        Whether splines may fill every second line of a fine, odd grid. For a posterior of one output.

    Returns
    -------
    Plane
        With the four `images`, their `positions` and their predictions `at_images`, and `predictive` over the grid
        that covers `extent`.
    """
    require_choice("gamma", gamma, ["most_uncertain", "least_uncertain"])
    require_choice("delta", delta, ["least_uncertain", "random"])
    require_count("grid", grid, 2)
    require_positive("margin", margin, or_zero=True)
    x_train = as_inputs(x_train)
    candidates = as_inputs(candidates, x_train.shape[1])
    if len(candidates) == 0:
        raise InputError("there are no candidates for γ")
    scores = posterior.predict(candidates).score
    chosen = candidates[scores.argmax() if gamma == "most_uncertain" else scores.argmin()]
    corners = torch.cat([_nearest_spanning_pair(chosen, x_train), chosen[None]])

    origin = corners[0]
    basis, triangle = torch.linalg.qr((corners[1:] - origin).T)
    basis = basis * triangle.diagonal().sign()
    positions = (corners - origin) @ basis
    low, high = positions.amin(0), positions.amax(0)
    reach = (0.5 + margin) * float((high - low).max())
    centre = ((low + high) / 2).tolist()
    across, up = (torch.linspace(middle - reach, middle + reach, grid, dtype=torch.float64) for middle in centre)
    points = torch.cartesian_prod(up, across).flip(-1)

    def predict(places: Tensor) -> Predictive:
        return predict_in_chunks(lambda chunk: posterior.predict(origin + chunk @ basis.T), places, 2048)

    predictive = from_every_second_line(predict, points) if interpolate and can_be_thinned(points) else predict(points)

    lowest = points[predictive.score.argmin()]
    place = points[torch.randint(len(points), (), generator=seeded(seed))] if delta == "random" else lowest
    images = torch.cat([corners, (origin + basis @ place)[None]])
    extent = (float(across[0]), float(across[-1]), float(up[0]), float(up[-1]))
    positions = torch.cat([positions, place[None]])
    return Plane(images, positions, posterior.predict(images), extent, predictive, origin + basis @ lowest)
