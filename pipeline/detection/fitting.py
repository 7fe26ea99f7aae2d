"""From ordinary inputs to a fitted detector, which is not yet calibrated."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.core.tensors import random_rows, taken
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.calibration.splitting import Splitter
from pipeline.detection.detector import Detector
from pipeline.detection.prediction import Predictor
from pipeline.detection.reading import Reading
from pipeline.detection.representations.representation import Representation, TrainingFacts
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.on_blocks import MOST_ROWS
from pipeline.detection.scorers.scorer import Call, Scorer, directly


@dataclass(frozen=True)
class Training:
    """Training inputs, read once for all the scorers that learn from them.

    `representation` is fitted, and `y` is in the form that scorers take. If some inputs lack a target, `y` is that of
    the `labelled` ones, and serves only a GP that predicts.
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
            labelled = torch.tensor(y.notna().to_numpy())
            y = y.dropna()
        predictor = Predictor.of(y, task)
        return cls(fitted, reading, predictor.encode(y), seed, predictor, labelled)

    def _for_scorer(self) -> tuple[Reading, Tensor | None]:
        """Of long texts it learns from some windows, and those of one text belong together."""
        y = self.y if self.labelled is None else None
        windows = self.reading.by_window()
        if windows.reading is self.reading:
            return self.reading, y
        texts = torch.repeat_interleave(torch.from_numpy(windows.counts))
        kept = random_rows(len(texts), max(len(self.reading), MOST_ROWS), self.seed)
        groups = texts if self.reading.groups is None else self.reading.groups[texts]
        return replace(windows.reading, groups=groups).at(kept), None if y is None else y[texts[kept]]

    def detector(self, scorer: Scorer, predicting: GPScorer | None = None, call: Call = directly) -> Detector:
        """The mean of the RBF GP `predicting` gives the predictions. `call` may be a cache."""
        predictor = self.predictor
        if predicting and self.y is not None:
            features = self.reading.features if self.labelled is None else self.reading.features[self.labelled]
            predictor = predictor.with_mean_of(predicting.fit(features, self.y, self.seed, call).gp)
        reading, y = self._for_scorer()
        return Detector(self.representation, scorer.fit(scorer.takes(reading), y, self.seed, call), predictor)


@dataclass(frozen=True)
class Examples:
    """Ordinary inputs, with any targets. Without a `declared` grouping, only copies belong together."""

    representation: Representation
    x: Any
    y: pd.Series | None
    task: str
    seed: int
    declared: Grouping | None = None

    @cached_property
    def grouping(self) -> Grouping:
        return self.declared or Grouping(self.representation.copy_groups(self.x))

    @property
    def splitter(self) -> Splitter:
        return Splitter(self.grouping, self.seed)

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.x))

    def among(self, rows: np.ndarray) -> "Examples":
        y = None if self.y is None else self.y.iloc[rows]
        declared = None if self.declared is None else self.declared.among(rows)
        return replace(self, x=taken(self.x, rows), y=y, declared=declared)

    def training(self, rows: np.ndarray, *, with_targets: bool = True) -> Training:
        """A fit that only scores is quicker without the targets."""
        facts = TrainingFacts(rows)
        if with_targets:
            y = None if self.y is None else self.y.iloc[rows]
            facts = TrainingFacts(rows, self.grouping.among(rows), y, self.task)
        fitted, reading = self.representation.fit(taken(self.x, rows), self.seed, facts)
        if self.declared:
            reading = replace(reading, groups=torch.from_numpy(self.declared.blocks()[rows]))
        return Training.of(fitted, reading, facts.y, self.task, self.seed)
