"""The detector under scikit-learn's conventions."""

import math
import warnings
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_array, check_is_fitted

from pipeline.analysis.detection.detector import Detector, Method
from pipeline.analysis.detection.model_names import as_model
from pipeline.analysis.detection.scorers import Settings
from pipeline.analysis.detection.targets import task_of
from pipeline.errors import InputError, require_count, require_fraction
from pipeline.tensors import random_rows

_MOST_CALIBRATION_ROWS = 5000


def _as_frame(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(check_array(X, dtype=np.float64, ensure_all_finite="allow-nan"))
    frame = X.rename(columns=str).infer_objects()
    if frame.columns.has_duplicates or frame.shape[1] == 0:
        raise InputError("X needs at least one column, and no two of one name")
    return frame


class OODDetector(OutlierMixin, BaseEstimator):
    """Flags rows on which a posterior is uncertain, at a chosen false-alarm rate.

    `model` is rbf, relu, erf, cosine, tanh, sigmoid, knn or mahalanobis, or an `MLP`, an `RBFNetwork` or
    a GPyTorch kernel. A model stands for its GP, unless `inference` is `hmc` or `nuts`. Beyond
    `max_exact_rows` training rows, the GP is approximated on inducing points.

    `assess` gives the full answer. `predict`, `score_samples` and `decision_function` have the signs of
    scikit-learn's outlier detectors, where low means outlying.
    """

    def __init__(
        self,
        model: Any = "rbf",
        *,
        inference: Callable[..., Any] | None = None,
        task: str = "auto",
        false_alarm_rate: float = 0.05,
        calibration_share: float = 0.25,
        scaling: str = "column",
        hyperparameters: str = "fit",
        noise_variance: float = 0.1,
        max_exact_rows: int = 10_000,
        inducing_points: int = 512,
        neighbours: int = 5,
        seed: int = 0,
    ) -> None:
        self.model = model
        self.inference = inference
        self.task = task
        self.false_alarm_rate = false_alarm_rate
        self.calibration_share = calibration_share
        self.scaling = scaling
        self.hyperparameters = hyperparameters
        self.noise_variance = noise_variance
        self.max_exact_rows = max_exact_rows
        self.inducing_points = inducing_points
        self.neighbours = neighbours
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> "OODDetector":
        """A random `calibration_share` of the rows, at most 5,000, is kept from training to calibrate on."""
        require_fraction("calibration_share", self.calibration_share)
        require_fraction("false_alarm_rate", self.false_alarm_rate)
        require_count("seed", self.seed, 0)
        settings = Settings(**{entry.name: getattr(self, entry.name) for entry in fields(Settings)})
        method, x = Method(as_model(self.model), self.inference, settings, self.scaling), _as_frame(X)
        if y is not None:
            y = np.asarray(y)
            if y.shape not in ((len(x),), (len(x), 1)):
                raise InputError(f"X has {len(x)} rows, but y has shape {y.shape}")
            y = pd.Series(y.ravel()).infer_objects()
        count = min(math.ceil(self.calibration_share * len(x)), _MOST_CALIBRATION_ROWS)
        if len(x) - count < 2:
            raise InputError(f"X has {len(x)} sample(s), which leaves fewer than two to train on")
        calibration, train = np.split(random_rows(len(x), len(x), self.seed).numpy(), [count])
        task, y = task_of(y, self.task), None if y is None else y.iloc[train]
        detector = Detector.fit(method, x.iloc[train], y, task, self.seed)
        return self._adopt(detector.calibrated(x.iloc[calibration], self.false_alarm_rate))

    def _adopt(self, detector: Detector) -> "OODDetector":
        self._detector, names = detector, list(detector.encoder.numeric)
        self.n_features_in_, self.is_approximate_ = len(names), detector.about["kind"] == "inducing"
        self.__dict__.pop("feature_names_in_", None)
        if names != list(map(str, range(len(names)))):
            self.feature_names_in_ = np.array(names, dtype=object)
        if shortage := detector.shortage(self.false_alarm_rate):
            warnings.warn(shortage, stacklevel=3)
        return self

    def assess(self, X: Any) -> pd.DataFrame:
        """Each row's prediction, score, p_value and flag. The score rises with outlyingness.

        A DataFrame's columns are matched by name, and an array's by position, as in `feature_names_in_`.
        """
        check_is_fitted(self)
        x = _as_frame(X)
        if not (isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")):
            if x.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {x.shape[1]} features, but OODDetector is expecting {self.n_features_in_} features as input"
                )
            x.columns = list(self._detector.encoder.numeric)
        return self._detector.assess(x, self.false_alarm_rate)

    def predict(self, X: Any) -> np.ndarray:
        """−1 for a flagged row, and +1 for any other."""
        return np.where(self.assess(X)["flag"], -1, 1)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Training rows look more familiar than new ones, so fewer than `false_alarm_rate` are flagged."""
        return self.fit(X, y).predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        return -self.assess(X)["score"].to_numpy()

    @property
    def offset_(self) -> float:
        return -self._detector.threshold(self.false_alarm_rate)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for a flagged row."""
        return self.score_samples(X) - self.offset_

    def save(self, path: str | Path) -> None:
        """One safetensors file, which `load_detector` and `bayes-ood score` read."""
        check_is_fitted(self)
        replace(self._detector, false_alarm_rate=self.false_alarm_rate).save(path)


def load_detector(path: str | Path, model: Any = None) -> OODDetector:
    """Read a saved detector, or an audit's. `model` is needed only if it was a kernel or activation of your own."""
    detector = Detector.load(path, model)
    method = detector.method
    return OODDetector(
        method.model, false_alarm_rate=detector.false_alarm_rate, scaling=method.scaling, **asdict(method.settings)
    )._adopt(detector)
