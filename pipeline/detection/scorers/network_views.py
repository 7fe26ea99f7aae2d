"""The default for networks: an input is scored in three views, since the best one differs from task to task."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.core.tensors import random_rows
from pipeline.detection.reading import Reading
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.on_blocks import OnBlocks
from pipeline.detection.scorers.on_logits import CentredEnergy
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.tails import surprise, tail_of
from pipeline.detection.scorers.whitened import Whitened

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 500


@dataclass
class NetworkViews(Scorer):
    """The mean of log(1/p) over three views, where p is the share of held-out training inputs that score as high.

    The `inner` scorer sees all blocks, whitened, and then the direction of the last features. The third view, for a
    classifier alone, is the mean logit less log Σ exp(logits).
    """

    stable_name, label, needs = "network_views", "three views", "blocks"
    network_presets = {"views": {}}

    inner: Scorer = field(default_factory=lambda: LocalGPScorer(noise_variance=0.1, reach=1.0))

    def takes(self, reading: Reading) -> Reading:
        return reading

    def on_block(self, place: int) -> Scorer:
        """The `inner` scorer on the direction of one block."""
        return OnBlocks(self.inner, "blocks", block=place)

    def _views(self, has_logits: bool) -> dict[str, Scorer]:
        views = {"blocks": OnBlocks(Whitened(self.inner), "blocks", lengths=True), "last": self.on_block(-1)}
        return views | ({"logits": CentredEnergy()} if has_logits else {})

    def learn(self, features: Any, y: Tensor | None, seed: int) -> Tensors:
        """The tails come from a fit without the held-out inputs, as a whitening treats its own inputs differently."""
        order, state = random_rows(len(features), len(features), seed), Tensors()
        count = max(1, min(_MOST_HELD_OUT, round(_HELD_OUT_SHARE * len(features))))
        held_out, rest = features.at(order[:count]), features.at(order[count:] if len(order) > count else order)
        for view, scorer in self._views(features.logits is not None).items():
            scores = scorer.fit(scorer.takes(rest), None, seed).score(scorer.takes(held_out))
            state |= prefixed(f"tails/{view}", tail_of(scores.float().double()))
            state |= prefixed(view, scorer.learn(scorer.takes(features), None, seed))
        return state

    def prepare(self) -> None:
        views = self._views("tails/logits/knots" in self.state)
        self._fitted = {view: scorer.with_state(section(view, self.state)) for view, scorer in views.items()}

    def surprises(self, reading: Reading) -> dict[str, Tensor]:
        # Rounding depends on the batch, and between two knots that differ by rounding alone a tail is steep.
        scores = {view: own.score(own.takes(reading)).float().double() for view, own in self._fitted.items()}
        return {view: surprise(own, section(f"tails/{view}", self.state)) for view, own in scores.items()}

    def score(self, features: Any) -> Tensor:
        return torch.stack(list(self.surprises(features).values())).mean(0)
