"""Targets in the form that scorers take, and a detector's predictions."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.detection.learner import Learner
from pipeline.detection.reading import Reading
from pipeline.kernels.standard import squared_norms
from pipeline.support.memory import require_memory
from pipeline.support.text import as_label

_PREDICTED_AT_ONCE = 256


def plain_label(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int | float | str) else as_label(value)


@dataclass
class Predictor(Learner):
    """Classes become their indices, and numbers are standardised.

    Predictions are the mean of its own GP if it has one, or else the scorer's outputs.
    """

    stable_name = "predictor"

    task: str
    classes: list[Any] = field(default_factory=list)
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, y: pd.Series | None, task: str) -> "Predictor":
        if y is None:
            return cls("none")
        if task == "regression":
            return cls(task, centre=float(y.mean()), scale=float(y.std(ddof=0)) or 1.0)
        require_memory(40 * len(y) * y.nunique(), f"fitting {y.nunique():,} classes", "Use fewer rows or classes.")
        return cls(task, sorted(map(plain_label, y.unique()), key=lambda label: (isinstance(label, str), label)))

    def encode(self, y: pd.Series | None) -> Tensor | None:
        if y is None:
            return None
        if self.task == "regression":
            return torch.tensor((y.to_numpy(float) - self.centre) / self.scale)
        places = {label: place for place, label in enumerate(self.classes)}
        return torch.tensor([places[plain_label(label)] for label in y])

    def with_mean_of(self, gp: Any) -> Self:
        points, weights = gp.expansion()
        state = {"points": points, "weights": weights.reshape(len(points), -1), "lengthscale": gp.kernel.lengthscale}
        return self.with_state(state)

    def prepare(self) -> None:
        self._centre = self.state["points"].mean(0)
        self._points = (self.state["points"] - self._centre) / self.state["lengthscale"]
        self._norms = squared_norms(self._points)

    def _mean(self, features: Tensor) -> Tensor:
        """Σᵢ wᵢ k(x, pᵢ) under an RBF kernel, with the points' share of the distances worked out beforehand."""
        x = (features - self._centre) / self.state["lengthscale"]
        exponents = (x @ self._points.T).sub_(self._norms / 2).sub_(squared_norms(x)[:, None] / 2)
        return exponents.clamp_(-200, 0).exp_() @ self.state["weights"]

    def predictions(self, reading: Reading, outputs: Tensor | None) -> np.ndarray:
        if self.saved_state():
            outputs = torch.cat([self._mean(rows) for rows in reading.features.split(_PREDICTED_AT_ONCE)])
        if self.task == "none" or outputs is None:
            return np.full(len(reading), np.nan)
        if self.task == "regression":
            return (self.centre + self.scale * outputs[:, 0]).numpy()
        indices = (outputs[:, 0] > 0).long() if outputs.shape[1] == 1 else outputs.argmax(1)
        return pd.Series(self.classes).to_numpy()[indices.clamp_max(len(self.classes) - 1).numpy()]
