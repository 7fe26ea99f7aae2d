"""Training inputs, read once for all the scorers that learn from them."""

from dataclasses import dataclass, field, replace

import pandas as pd
import torch
from torch import Tensor

from pipeline.core.tensors import random_rows
from pipeline.detection.detector import Detector
from pipeline.detection.prediction import Predictor
from pipeline.detection.reading import Reading
from pipeline.detection.representations.representation import Representation
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.on_blocks import MOST_ROWS
from pipeline.detection.scorers.scorer import Call, Scorer, directly


@dataclass(frozen=True)
class Training:
    """`representation` is fitted, and `y` is in the form that scorers take.

    If some inputs lack a target, `y` is that of the `labelled` ones, and serves only a GP that predicts.
    """

    representation: Representation
    reading: Reading
    y: Tensor | None
    seed: int
    predictor: Predictor = field(default_factory=lambda: Predictor("none"))
    labelled: Tensor | None = None

    @classmethod
    def of(cls, fitted: Representation, reading: Reading, y: pd.Series | None, task: str, seed: int) -> "Training":
        labelled = None
        if y is not None and y.isna().any():
            labelled, y = torch.tensor(y.notna().to_numpy()), y.dropna()
        predictor = Predictor.of(y, task)
        return cls(fitted, reading, predictor.encode(y), seed, predictor, labelled)

    def detector(self, scorer: Scorer, predicting: GPScorer | None = None, call: Call = directly) -> Detector:
        """Not yet calibrated. The mean of the RBF GP `predicting` gives the predictions. `call` may be a cache."""
        predictor, features, y = self.predictor, self.reading.features, self.y
        if self.labelled is not None:
            features, y = features[self.labelled], None
        if predicting and self.y is not None:
            predictor = predictor.with_mean_of(predicting.fit(features, self.y, self.seed, call).gp)
        reading = self.reading
        if reading.windows:
            texts = torch.repeat_interleave(torch.from_numpy(reading.windows.counts))
            kept = random_rows(len(texts), max(len(reading), MOST_ROWS), self.seed)
            groups = texts if reading.groups is None else reading.groups[texts]
            reading, y = replace(reading.windows.reading, groups=groups).at(kept), None if y is None else y[texts[kept]]
        return Detector(self.representation, scorer.fit(scorer.takes(reading), y, self.seed, call), predictor)
