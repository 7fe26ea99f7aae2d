"""The default for tables: a row is scored in four views, since no one metric suits every table."""

import math
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.core.tensors import random_rows
from pipeline.detection.scorers.column_values import ColumnValues
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.scorer import FitReport, Scorer
from pipeline.detection.scorers.tails import surprise, tail_of

_COLUMNS = "columns"
_ROWS_FOR_TAILS = 500
_ROWS_FOR_MEDIANS = 200
_RIDGE = 0.05
_MOST_WHITENED = 1000


def _whitening(features: Tensor) -> Tensor:
    """V (Λ + 0.05 v)^(−1/2), for the covariance VΛVᵀ. v is the median variance: one, if all are standardised."""
    covariance = torch.atleast_2d(torch.cov(features.T, correction=0))
    values, vectors = torch.linalg.eigh(covariance)
    # An extreme cell would make their mean huge, and a constant column tells nothing.
    variances = covariance.diagonal()[covariance.diagonal() > 0]
    median_variance = variances.median() if len(variances) else 1
    return vectors / (values.clamp_min(0) + _RIDGE * median_variance).sqrt()


def _in_view(view: str, features: Tensor, state: Tensors) -> Tensor:
    if view == "ranks":
        return ColumnValues(**section("values", state)).normal_scores(features)
    if view == "whitened":
        return (features - state["centre"]) @ state["whitening"]
    return features


@dataclass
class Views(Scorer):
    """log mean(1/p), where each view's p is the share of training rows that score as high without themselves.

    In three views the `inner` scorer sees the features as they are, whitened, and as normal scores. The fourth takes
    each column alone: log mean exp of its loneliness, less that column's median. Whitening is left out where there
    are over 1,000 features, or fewer than two rows for each. `inner` must not take a row for its own neighbour.

    A twin is `given` each view's scorer and tail.
    """

    stable_name = "views"
    label = "four views"
    presets = {"views": {}}

    inner: Scorer = field(default_factory=lambda: LocalGPScorer(neighbours=16))
    given: tuple[dict[str, Scorer], Tensors] | None = field(default=None, repr=False)

    def _inner_scorers(self, features: Tensor) -> dict[str, Scorer]:
        if self.given:
            return self.given[0]
        is_whitened = features.shape[1] <= min(_MOST_WHITENED, len(features) / 2)
        views = ["plain", "whitened", "ranks"] if is_whitened else ["plain", "ranks"]
        return dict.fromkeys(views, self.inner)

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        scorers = self._inner_scorers(features)
        values = ColumnValues.of(features)
        state = prefixed("values", values.state())
        if "whitened" in scorers:
            state |= {"centre": features.mean(0), "whitening": _whitening(features)}
        for view, scorer in scorers.items():
            state |= prefixed(f"inner/{view}", scorer.learn(_in_view(view, features, state), None, seed))
        sample = features[random_rows(len(features), _ROWS_FOR_TAILS, seed)]
        state["medians"] = values.loneliness(sample[:_ROWS_FOR_MEDIANS]).median(0).values
        if self.given:
            return state | prefixed("tails", self.given[1])
        for view, scores in self.with_state(state).scores_by_view(sample).items():
            state |= prefixed(f"tails/{view}", tail_of(scores))
        return state

    def prepare(self) -> None:
        states = {view: section(f"inner/{view}", self.state) for view in ("plain", "whitened", "ranks")}
        scorers = self.given[0] if self.given else {view: self.inner for view, state in states.items() if state}
        self._fitted = {view: scorer.with_state(states[view]) for view, scorer in scorers.items()}
        self._values = ColumnValues(**section("values", self.state))

    def scores_by_view(self, features: Tensor) -> dict[str, Tensor]:
        by_view = {view: scorer.score(_in_view(view, features, self.state)) for view, scorer in self._fitted.items()}
        by_view[_COLUMNS] = (self._values.loneliness(features) - self.state["medians"]).logsumexp(1)
        # Rounding depends on the batch, and between two knots that differ by rounding alone a tail is steep.
        return {view: scores.float().double() for view, scores in by_view.items()}

    def score(self, features: Tensor) -> Tensor:
        by_view = self.scores_by_view(features)
        surprises = [surprise(scores, section(f"tails/{view}", self.state)) for view, scores in by_view.items()]
        return torch.stack(surprises).logsumexp(0) - math.log(len(surprises))

    def twin(self) -> "Views":
        scorers = {view: scorer.twin() or self.inner for view, scorer in self._fitted.items()}
        return replace(self, given=(scorers, section("tails", self.state)))

    def report(self) -> FitReport:
        return FitReport(hyperparameters=self._fitted["plain"].report().hyperparameters)
