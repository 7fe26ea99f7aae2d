"""The default for networks: an input is scored in several views, since the best one differs from task to task."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from sklearn.metrics import adjusted_rand_score, cohen_kappa_score
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.core.tensors import random_rows
from pipeline.detection.reading import NetworkReading, patches_of
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.mahalanobis import RelativeMahalanobis
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.on_blocks import OnBlocks
from pipeline.detection.scorers.on_logits import CentredEnergy
from pipeline.detection.scorers.patches import PatchGP
from pipeline.detection.scorers.random_features import RandomFeatureGP
from pipeline.detection.scorers.scorer import Needs, Scorer
from pipeline.detection.scorers.tails import surprise, tail_of
from pipeline.detection.scorers.whitening import Whitened

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 500
# Agreements beyond chance, from 0 to 1: of a head that was trained on the classes, and of classes that can be learnt.
_TRAINED_HEAD_AGREEMENT = 0.5
_LEARNABLE_AGREEMENT = 0.3
# The halves of the default for pictures. Each is a scorer of its own, under this name.
WHOLE = "whole"
PATCHES = "patches"
_LABELS = {"both": "views of a network", WHOLE: "views of the whole input", PATCHES: "GP on patches"}
# The patches' weights among varied pictures and among alike ones, and the cosines that count as such.
_WEIGHTS = (0.01, 0.8)
_LIKENESSES = (0.75, 0.875)
_MOST_COMPARED = 2000
_MAP_QUANTILE = 0.95


def _needs_class_views(reading: NetworkReading, y: Tensor | None, held_out: Tensor, rest: Tensor) -> bool:
    """Whether the features tell these classes apart, and the network has no head that does."""
    if y is None or y.is_floating_point() or min(len(y[rows].unique()) for rows in (held_out, rest)) < 2:
        return False
    if reading.logits is not None and adjusted_rand_score(y, reading.logits.argmax(1)) >= _TRAINED_HEAD_AGREEMENT:
        return False
    directions = normalize(reading.features)
    nearest = rest[(directions[held_out] @ directions[rest].T).argmax(1)]
    return cohen_kappa_score(y[held_out], y[nearest]) >= _LEARNABLE_AGREEMENT


def _split(reading: NetworkReading, seed: int) -> tuple[Tensor, Tensor]:
    """The inputs that are held out for the tails, and the rest. A single input serves as both."""
    order = random_rows(len(reading), len(reading), seed)
    if reading.groups is not None:
        # Against their twins, held-out inputs would score so low that all new ones lay beyond the tails.
        groups = reading.groups.unique(return_inverse=True)[1]
        order = order[groups].argsort(stable=True)
    count = max(1, min(_MOST_HELD_OUT, round(_HELD_OUT_SHARE * len(reading))))
    rest = order[count:] if len(order) > count else order
    return order[:count], rest


def _rounded_scores(scorer: Scorer, reading: NetworkReading) -> Tensor:
    """Rounding depends on the batch, and between two knots that differ by rounding alone a tail is steep."""
    return scorer.score(scorer.takes(reading)).float().double()


def _of_whole(surprises: dict[str, Tensor]) -> Tensor:
    return torch.stack([values for view, values in surprises.items() if view != PATCHES]).mean(0)


def _weight_of_patches(reading: NetworkReading, held_out: Tensor, rest: Tensor) -> Tensor:
    """Among varied pictures, most hold some patch that no other does. So it rises with the nearest one's cosine."""
    directions = normalize(reading.features)
    likeness = (directions[held_out] @ directions[rest[:_MOST_COMPARED]].T).amax(1).median()
    return torch.tensor(np.interp(float(likeness), _LIKENESSES, logit(_WEIGHTS))).sigmoid()


@dataclass
class NetworkViews(Scorer):
    """The mean of log(1/p) over some views, where p is the share of held-out training inputs that score as high.

    The `inner` scorer sees all blocks, whitened, and then the direction of the last features. The third view, for a
    classifier alone, is the mean logit less log Σ exp(logits). If the inputs have classes that the network has no
    head for, two views that are fitted to those take its place: a random-feature GP, and relative Mahalanobis.
    Texts that have neither get one view: the distance to the nearest neighbour, by cosine.

    That mean is of the whole input. With a picture's patches, the score is log((1 − w)/p_whole + w/p_patches), where
    w grows with how alike the training pictures are. `parts` may ask for "whole" or "patches" alone.

    A twin is `given` the tails, and has the views of those.
    """

    stable_name = "network_views"
    needs = Needs.BLOCKS
    network_presets = {"views": {}, WHOLE: {"parts": WHOLE}, PATCHES: {"parts": PATCHES}}

    inner: Scorer = field(default_factory=lambda: LocalGPScorer(noise_variance=0.1, reach=1.0))
    given: Tensors | None = field(default=None, repr=False)
    parts: str = "both"

    @property
    def label(self) -> str:  # type: ignore[override]
        return _LABELS[self.parts]

    @property
    def reads_patches(self) -> bool:  # type: ignore[override]
        return self.parts != WHOLE

    def takes(self, reading: NetworkReading) -> NetworkReading:
        return reading

    def on_block(self, place: int) -> Scorer:
        """The `inner` scorer on the direction of one block."""
        return OnBlocks(self.inner, Needs.BLOCKS, block=place)

    def _views(self) -> dict[str, Scorer]:
        # A number of neighbours that the user has given counts for texts too.
        neighbours = getattr(self.inner, "neighbours", 1)
        for_texts = NearestNeighbours(1 if neighbours == LocalGPScorer.neighbours else neighbours, unit_length=True)
        lengthscale = (self.given or {}).get("patches/lengthscale")
        return {
            "blocks": OnBlocks(Whitened(self.inner), Needs.BLOCKS, lengths=True),
            "last": self.on_block(-1),
            "text": for_texts,
            "logits": CentredEnergy(),
            "class_head": RandomFeatureGP(),
            "class_means": RelativeMahalanobis(),
            PATCHES: PatchGP(None if lengthscale is None else float(lengthscale)),
        }

    def _names(self, reading: NetworkReading, has_classes: bool) -> list[str]:
        """Of the views that suit this reading."""
        if self.parts == PATCHES:
            return [PATCHES]
        if has_classes:
            whole = ["blocks", "last", "class_head", "class_means"]
        elif reading.logits is not None:
            whole = ["blocks", "last", "logits"]
        else:
            whole = ["text"] if reading.is_of_texts else ["blocks", "last"]
        return [*whole, PATCHES] if self.reads_patches and reading.patches is not None else whole

    def learn(self, features: Any, y: Tensor | None, seed: int) -> Tensors:
        """The tails come from a fit without the held-out inputs, as a whitening treats its own inputs differently."""
        # A fold may have left one class alone, and so nothing for the views of classes.
        if self.given and (y is not None or "class_head/knots" not in self.given):
            return self._learn_as_twin(features, y, seed, self.given)
        held_out, rest = _split(features, seed)
        if not _needs_class_views(features, y, held_out, rest):
            y = None
        state: Tensors = {}
        surprises = {}
        for view in self._names(features, y is not None):
            scorer = self._views()[view]
            trial = scorer.fit(scorer.takes(features.at(rest)), None if y is None else y[rest], seed)
            scores = _rounded_scores(trial, features.at(held_out))
            tail = tail_of(scores)
            surprises[view] = surprise(scores, tail)
            if isinstance(trial, PatchGP):
                scorer = trial.twin()
                tail["lengthscale"] = trial.state["lengthscale"]
                tail["weight"] = _weight_of_patches(features, held_out, rest)
                tail["level"] = scores.quantile(_MAP_QUANTILE).clamp_min(1e-6)
            state |= prefixed(f"tails/{view}", tail)
            state |= prefixed(view, scorer.learn(scorer.takes(features), y, seed))
        if PATCHES in surprises and len(surprises) > 1:
            state |= prefixed("tails/whole", tail_of(_of_whole(surprises)))
        return state

    def _learn_as_twin(self, reading: NetworkReading, y: Tensor | None, seed: int, tails: Tensors) -> Tensors:
        state = prefixed("tails", tails)
        if "class_head/knots" not in tails:
            y = None
        for view, scorer in self._views().items():
            if f"{view}/knots" in tails:
                state |= prefixed(view, scorer.learn(scorer.takes(reading), y, seed))
        return state

    def twin(self) -> "NetworkViews":
        return replace(self, given=section("tails", self.state))

    def prepare(self) -> None:
        views = {view: scorer for view, scorer in self._views().items() if f"tails/{view}/knots" in self.state}
        self._fitted: dict[str, Any] = {
            view: scorer.with_state(section(view, self.state)) for view, scorer in views.items()
        }

    def surprises(self, reading: NetworkReading) -> dict[str, Tensor]:
        return {
            view: surprise(_rounded_scores(scorer, reading), section(f"tails/{view}", self.state))
            for view, scorer in self._fitted.items()
        }

    def score(self, features: Any) -> Tensor:
        surprises = self.surprises(features)
        if PATCHES not in surprises:
            return _of_whole(surprises)
        if len(surprises) == 1:
            return surprises[PATCHES]
        whole = surprise(_of_whole(surprises), section("tails/whole", self.state))
        weight = self.state["tails/patches/weight"]
        return torch.logaddexp(whole + (1 - weight).log(), surprises[PATCHES] + weight.log())

    @property
    def has_patches(self) -> bool:  # type: ignore[override]
        return PATCHES in self._fitted

    def patch_scores(self, reading: NetworkReading) -> Iterator[Tensor]:
        """For each picture a grid, in which the highest patches of one ordinary picture in twenty reach 1."""
        level = self.state["tails/patches/level"]
        return (grid / level for grid in self._fitted[PATCHES].grids(patches_of(reading)))
