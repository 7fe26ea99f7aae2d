"""The toy problems of Section F, each with held-out points and named OOD regions."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from numbers import Real

import numpy as np
import torch
from torch import Tensor

from pipeline.core.types import Dataset
from pipeline.support.errors import InputError, require_count, require_positive

Region = Callable[[Tensor], Tensor]
Intervals = Sequence[Sequence[float]]
Draw = Callable[[int], tuple[np.ndarray, np.ndarray]]
Ranges = dict[str, Sequence[float]]
# Points of an OOD region are drawn by rejection, from so many proposals at a time.
_PROPOSALS = 10_000


def _generator(seed: int) -> np.random.RandomState:
    # The legacy generator's stream never changes, and is the one the authors' notebooks use.
    require_count("seed", seed, 0)
    return np.random.RandomState(seed)


def _assemble(
    name: str,
    draw: Draw,
    random: np.random.RandomState,
    sizes: tuple[int, int],
    bounds: tuple[float, float],
    regions: dict[str, Region],
    contains: Region,
    function: Callable[[Tensor], Tensor] | None = None,
) -> Dataset:
    """Draw the training set, then the test set, then uniform points of each region within the bounds."""
    train_size, test_size = sizes
    require_count("train_size", train_size, 2)
    require_count("test_size", test_size, 2)
    x_train, y_train = map(torch.from_numpy, draw(train_size))
    x_test, y_test = map(torch.from_numpy, draw(test_size))
    ood = {}
    for region, inside in regions.items():
        points = x_train[:0]
        while len(points) < test_size:
            proposals = torch.from_numpy(random.uniform(*bounds, (_PROPOSALS, x_train.shape[1])))
            points = torch.cat([points, proposals[inside(proposals)]])
            if not len(points):
                raise InputError(f"the OOD region {region!r} has next to none of the map, which spans {bounds}")
        ood[region] = points[:test_size]
    return Dataset(name, x_train, y_train, x_test, y_test, ood, bounds, function, contains)


def _within(values: Tensor, intervals: Intervals) -> Tensor:
    return torch.stack([(values >= low) & (values <= high) for low, high in intervals]).any(0)


def _regions(given: Ranges | None, usual: dict[str, Region], measure: Callable[[Tensor], Tensor]) -> dict[str, Region]:
    """The usual ones, or else where `measure` lies within each given range."""
    if given is None:
        return usual
    if not isinstance(given, dict) or not given:
        raise InputError(f"regions must give each name a range, as in {{gap: [5, 7]}}, not {given!r}")
    for name, limits in given.items():
        is_pair = isinstance(limits, list | tuple) and len(limits) == 2 and all(isinstance(end, Real) for end in limits)
        if not is_pair or not limits[0] < limits[1]:
            raise InputError(f"the region {name!r} must be a pair [low, high] of rising numbers, not {limits!r}")

    def within(limits: Sequence[float]) -> Region:
        return lambda x: _within(measure(x), [limits])

    return {str(name): within(limits) for name, limits in given.items()}


def _alternating_labels(size: int) -> np.ndarray:
    return np.resize([-1.0, 1.0], size)


def gaussian_mixture(
    seed: int = 0,
    train_size: int = 20,
    test_size: int = 500,
    offset: float = 2.0,
    variance: float = 0.5,
    *,
    near: Sequence[float] = (4, 6),
    regions: Ranges | None = None,
) -> Dataset:
    """Two Gaussian clusters in the plane, with labels −1 and +1.

    Parameters
    ----------
    seed : int
        The same seed gives the same points.
    train_size : int
        The number of training points.
    test_size : int
        The number of held-out points, and of points in each OOD set.
    offset : float
        The clusters' centres lie at ±(offset, offset).
    variance : float
        Of each cluster, in each direction.
    near : (low, high)
        The OOD set `near` lies this many sd from the nearest centre, between 3 and 7.
    regions : dict of (low, high), optional
        OOD sets in place of the usual ones, each a range of the distance from the nearest centre, in sds.

    Returns
    -------
    Dataset
        Its OOD sets are `near`, and `far` beyond that.
    """
    require_positive("offset", offset)
    require_positive("variance", variance)
    if len(near) != 2 or not 3 <= near[0] < near[1] <= 7:
        raise InputError(f"near must be a pair [low, high] between 3 and 7, not {near!r}")
    random = _generator(seed)
    spread = math.sqrt(variance)

    def draw(size: int) -> tuple[np.ndarray, np.ndarray]:
        labels = _alternating_labels(size)
        return offset * labels[:, None] + spread * random.standard_normal((size, 2)), labels

    def distance(x: Tensor) -> Tensor:
        return torch.minimum((x - offset).norm(dim=-1), (x + offset).norm(dim=-1)) / spread

    usual = {"near": lambda x: _within(distance(x), [near]), "far": lambda x: distance(x) > near[1]}
    ood = _regions(regions, usual, distance)
    reach = max(10.0, offset + 7 * spread)
    return _assemble("gmm", draw, random, (train_size, test_size), (-reach, reach), ood, lambda x: distance(x) < 3)


def two_rings(seed: int = 0, train_size: int = 50, test_size: int = 500, *, regions: Ranges | None = None) -> Dataset:
    """Two rings in the plane: radii 3 to 4 with the label −1, and 8 to 9 with +1.

    Parameters
    ----------
    seed : int
        The same seed gives the same points.
    train_size : int
        The number of training points.
    test_size : int
        The number of held-out points, and of points in each OOD set.
    regions : dict of (low, high), optional
        OOD sets in place of the usual ones, each a range of the radius.

    Returns
    -------
    Dataset
        Its OOD sets are `centre` (radius below 2), `between` (5 to 7) and `outside` (above 11).

    Examples
    --------
    >>> data = bo.two_rings(seed=0)
    >>> tuple(data.x_train.shape), list(data.ood)
    ((50, 2), ['centre', 'between', 'outside'])
    """
    random = _generator(seed)

    def draw(size: int) -> tuple[np.ndarray, np.ndarray]:
        labels = _alternating_labels(size)
        inner = np.where(labels < 0, 3.0, 8.0)
        radius = np.sqrt(random.uniform(inner**2, (inner + 1) ** 2))
        angle = random.uniform(0, 2 * math.pi, size)
        return radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], -1), labels

    def radii(*intervals: tuple[float, float]) -> Region:
        return lambda x: _within(x.norm(dim=-1), intervals)

    usual = {"centre": radii((0, 2)), "between": radii((5, 7)), "outside": radii((11, math.inf))}
    ood = _regions(regions, usual, lambda x: x.norm(dim=-1))
    return _assemble("rings", draw, random, (train_size, test_size), (-20, 20), ood, radii((3, 4), (8, 9)))


def blobs(seed: int = 0, train_size: int = 200, test_size: int = 500, *, regions: Ranges | None = None) -> Dataset:
    """Four classes in the plane, numbered 0 to 3, at (±3, ±3) with an sd of 0.7.

    Parameters
    ----------
    seed : int
        The same seed gives the same points.
    train_size : int
        The number of training points.
    test_size : int
        The number of held-out points, and of points in each OOD set.
    regions : dict of (low, high), optional
        OOD sets in place of the usual ones, each a range of the distance from the nearest centre, in sds.

    Returns
    -------
    Dataset
        Its OOD set `near` lies 4 to 8 sd from the nearest centre, and `far` beyond.
    """
    random = _generator(seed)
    centres = 3.0 * np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])

    def draw(size: int) -> tuple[np.ndarray, np.ndarray]:
        labels = np.arange(size) % 4
        return centres[labels] + 0.7 * random.standard_normal((size, 2)), labels

    def distance(x: Tensor) -> Tensor:
        return torch.cdist(x, torch.from_numpy(centres)).amin(1) / 0.7

    usual = {"near": lambda x: _within(distance(x), [(4, 8)]), "far": lambda x: distance(x) > 8}
    ood = _regions(regions, usual, distance)
    return _assemble("blobs", draw, random, (train_size, test_size), (-20, 20), ood, lambda x: distance(x) < 3)


def _regression(
    name: str,
    function: Callable[[Tensor], Tensor],
    intervals: Intervals,
    bounds: tuple[float, float],
    noise: float,
    seed: int,
    sizes: tuple[int, int],
    regions: Ranges | None,
) -> Dataset:
    """Points fall in the intervals in turn. OOD points keep 0.3 away: in `gaps`, or `outside`."""
    require_positive("noise", noise, or_zero=True)
    random = _generator(seed)
    margin = 0.3

    def draw(size: int) -> tuple[np.ndarray, np.ndarray]:
        limits = np.resize(intervals, (size, 2))
        x = random.uniform(limits[:, :1], limits[:, 1:])
        return x, function(torch.from_numpy(x)).numpy() + noise * random.standard_normal(size)

    ordered = sorted(map(tuple, intervals))
    hull = [(ordered[0][0] - margin, max(high for _, high in ordered) + margin)]
    gaps = [(end + margin, start - margin) for (_, end), (start, _) in pairwise(ordered) if start - end > 3 * margin]
    usual = {"gaps": lambda x: _within(x[:, 0], gaps)} if gaps else {}
    usual["outside"] = lambda x: ~_within(x[:, 0], hull)
    ood = _regions(regions, usual, lambda x: x[:, 0])
    return _assemble(name, draw, random, sizes, bounds, ood, lambda x: _within(x[:, 0], intervals), function)


def _three_sines(x: Tensor) -> Tensor:
    return (2 * x.sin() + (math.sqrt(2) * x).sin() + (math.sqrt(3) * x).sin())[:, 0]


def regression_1d(
    seed: int = 0,
    train_size: int = 20,
    test_size: int = 500,
    noise: float = 0.2,
    intervals: Intervals = ((1.0, 1.3), (3.5, 3.8), (5.2, 5.5)),
    margin: float = 2.0,
    *,
    regions: Ranges | None = None,
) -> Dataset:
    """Regression of y = 2 sin x + sin √2x + sin √3x on a few intervals, with gaps between them.

    Parameters
    ----------
    seed : int
        The same seed gives the same points.
    train_size : int
        The number of training points.
    test_size : int
        The number of held-out points, and of points in each OOD set.
    noise : float
        The sd of the noise on the targets.
    intervals : list of (low, high)
        Where the inputs lie.
    margin : float
        How far a plot reaches beyond the intervals.
    regions : dict of (low, high), optional
        OOD sets in place of the usual ones, each a range of x.

    Returns
    -------
    Dataset
        Its OOD sets keep 0.3 away from the intervals: `outside` them, and in any `gaps`.
    """
    if not intervals or any(len(interval) != 2 or interval[0] >= interval[1] for interval in intervals):
        raise InputError(f"intervals must be pairs [low, high], not {intervals!r}")
    require_positive("margin less 0.5", margin - 0.5)
    bounds = (min(low for low, _ in intervals) - margin, max(high for _, high in intervals) + margin)
    return _regression("regression_1d", _three_sines, intervals, bounds, noise, seed, (train_size, test_size), regions)


def periodic(
    seed: int = 0, train_size: int = 35, test_size: int = 500, noise: float = 0.3, *, regions: Ranges | None = None
) -> Dataset:
    """Regression of y = sin x on [0, 12.5].

    Parameters
    ----------
    seed : int
        The same seed gives the same points.
    train_size : int
        The number of training points.
    test_size : int
        The number of held-out points, and of points in each OOD set.
    noise : float
        The sd of the noise on the targets.
    regions : dict of (low, high), optional
        OOD sets in place of the usual ones, each a range of x.

    Returns
    -------
    Dataset
        Its OOD set `outside` keeps 0.3 away from that interval.
    """
    sizes = (train_size, test_size)
    return _regression("periodic", lambda x: x[:, 0].sin(), [(0, 12.5)], (-7.5, 20), noise, seed, sizes, regions)
