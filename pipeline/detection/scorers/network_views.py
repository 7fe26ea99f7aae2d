"""The default for networks: an input is scored in several views, since the best one differs from task to task."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from sklearn.metrics import adjusted_rand_score, cohen_kappa_score
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.core.tensors import random_rows
from pipeline.detection.reading import NetworkReading
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.mahalanobis import RelativeMahalanobis
from pipeline.detection.scorers.on_blocks import OnBlocks
from pipeline.detection.scorers.on_logits import CentredEnergy
from pipeline.detection.scorers.random_features import RandomFeatureGP
from pipeline.detection.scorers.scorer import Needs, Scorer
from pipeline.detection.scorers.tails import surprise, tail_of
from pipeline.detection.scorers.whitening import Whitened

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 500
# Agreements beyond chance, from 0 to 1: of a head that was trained on the classes, and of classes that can be learnt.
_TRAINED_HEAD_AGREEMENT = 0.5
_LEARNABLE_AGREEMENT = 0.3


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


@dataclass
class NetworkViews(Scorer):
    """The mean of log(1/p) over some views, where p is the share of held-out training inputs that score as high.

    The `inner` scorer sees all blocks, whitened, and then the direction of the last features. The third view, for a
    classifier alone, is the mean logit less log Σ exp(logits). If the inputs have classes that the network has no
    head for, two views that are fitted to those take its place: a random-feature GP, and relative Mahalanobis.

    A twin is `given` the tails, and has the views of those.
    """

    stable_name = "network_views"
    label = "views of a network"
    needs = Needs.BLOCKS
    network_presets = {"views": {}}

    inner: Scorer = field(default_factory=lambda: LocalGPScorer(noise_variance=0.1, reach=1.0))
    given: Tensors | None = field(default=None, repr=False)

    def takes(self, reading: NetworkReading) -> NetworkReading:
        return reading

    def on_block(self, place: int) -> Scorer:
        """The `inner` scorer on the direction of one block."""
        return OnBlocks(self.inner, Needs.BLOCKS, block=place)

    def _views(self) -> dict[str, Scorer]:
        return {
            "blocks": OnBlocks(Whitened(self.inner), Needs.BLOCKS, lengths=True),
            "last": self.on_block(-1),
            "logits": CentredEnergy(),
            "class_head": RandomFeatureGP(),
            "class_means": RelativeMahalanobis(),
        }

    def learn(self, features: Any, y: Tensor | None, seed: int) -> Tensors:
        """The tails come from a fit without the held-out inputs, as a whitening treats its own inputs differently."""
        # A fold may have left one class alone, and so nothing for the views of classes.
        if self.given and (y is not None or "class_head/knots" not in self.given):
            return self._learn_as_twin(features, y, seed, self.given)
        held_out, rest = _split(features, seed)
        views = ["blocks", "last"]
        if _needs_class_views(features, y, held_out, rest):
            views += ["class_head", "class_means"]
        else:
            y = None
            if features.logits is not None:
                views.append("logits")
        state: Tensors = {}
        for view in views:
            scorer = self._views()[view]
            trial = scorer.fit(scorer.takes(features.at(rest)), None if y is None else y[rest], seed)
            state |= prefixed(f"tails/{view}", tail_of(_rounded_scores(trial, features.at(held_out))))
            state |= prefixed(view, scorer.learn(scorer.takes(features), y, seed))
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
        self._fitted = {view: scorer.with_state(section(view, self.state)) for view, scorer in views.items()}

    def surprises(self, reading: NetworkReading) -> dict[str, Tensor]:
        return {
            view: surprise(_rounded_scores(scorer, reading), section(f"tails/{view}", self.state))
            for view, scorer in self._fitted.items()
        }

    def score(self, features: Any) -> Tensor:
        return torch.stack(list(self.surprises(features).values())).mean(0)
