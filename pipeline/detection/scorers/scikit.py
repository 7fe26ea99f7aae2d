"""Any of scikit-learn's outlier detectors."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from sklearn.base import clone
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.core.tensors import random_rows
from pipeline.detection.scorers.scorer import Call, Scorer, directly
from pipeline.support.errors import InputError


@dataclass
class ScikitScorer(Scorer):
    """Minus its `score_samples`. Its fit has no form but pickle, so it is neither cached nor saved.

    It is fitted on at most `max_rows` rows, drawn at random.
    """

    stable_name = "scikit-learn"

    estimator: Any
    max_rows: int | None = None

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        if self.max_rows is not None and len(features) > self.max_rows:
            features = features[random_rows(len(features), self.max_rows, seed)]
        parameters = self.estimator.get_params()
        # Without novelty, a local outlier factor scores its training rows alone.
        changes: dict[str, Any] = {key: True for key in parameters if key.endswith("novelty")}
        changes |= {key: seed for key, value in parameters.items() if key.endswith("random_state") and value is None}
        try:
            # A local outlier factor warns of few rows and of ties. Its figures show what they cost it.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self.estimator = clone(self.estimator).set_params(**changes).fit(features.numpy())
        except ValueError as error:
            raise InputError(f"{type(self.estimator).__name__} cannot be fitted: {error}") from error
        return {}

    def fit(self, features: Tensor, y: Tensor | None = None, seed: int = 0, call: Call = directly) -> Self:
        fitted = replace(self)
        return fitted.with_state(fitted.learn(features, y, seed))

    def score(self, features: Tensor) -> Tensor:
        return -torch.tensor(self.estimator.score_samples(features.numpy()), dtype=torch.float64)


def as_scorer(scorer: Any) -> Scorer:
    if isinstance(scorer, Scorer):
        return scorer
    if not (hasattr(type(scorer), "score_samples") and hasattr(scorer, "get_params")):
        raise InputError(
            f"a {type(scorer).__name__} is no scorer: it must be a pipeline.Scorer, "
            "or a scikit-learn estimator with score_samples"
        )
    return ScikitScorer(scorer)
