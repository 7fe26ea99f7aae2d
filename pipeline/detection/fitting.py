"""Training inputs, read once for all the scorers that learn from them."""

from dataclasses import dataclass, field

import pandas as pd
from torch import Tensor

from pipeline.detection.detector import Detector
from pipeline.detection.prediction import Predictor
from pipeline.detection.reading import Reading
from pipeline.detection.representations.representation import Representation
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.scorer import Call, Scorer, directly


@dataclass(frozen=True)
class Training:
    """`representation` is fitted, and `y` is in the form that scorers take."""

    representation: Representation
    reading: Reading
    y: Tensor | None
    seed: int
    predictor: Predictor = field(default_factory=lambda: Predictor("none"))

    @classmethod
    def of(cls, fitted: Representation, reading: Reading, y: pd.Series | None, task: str, seed: int) -> "Training":
        predictor = Predictor.of(y, task)
        return cls(fitted, reading, predictor.encode(y), seed, predictor)

    def detector(self, scorer: Scorer, predicting: GPScorer | None = None, call: Call = directly) -> Detector:
        """Not yet calibrated. The mean of the RBF GP `predicting` gives the predictions. `call` may be a cache."""
        predictor = self.predictor
        if predicting and self.y is not None:
            predictor = predictor.with_mean_of(predicting.fit(self.reading.features, self.y, self.seed, call).gp)
        return Detector(self.representation, scorer.fit(scorer.takes(self.reading), self.y, self.seed, call), predictor)
