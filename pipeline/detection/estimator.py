"""The detector under scikit-learn's conventions."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from pipeline.core.storage import kind_of
from pipeline.core.tensors import with_gradients
from pipeline.datasets.roles import counts_rows
from pipeline.datasets.rows.typed import FrameRows
from pipeline.datasets.schema import are_positions
from pipeline.detection import network_detector
from pipeline.detection.detector import Detector
from pipeline.detection.drift import Drift, drift
from pipeline.detection.given_rows import as_frame, schema_of
from pipeline.detection.holding_out import cross_calibrated, split_calibrated
from pipeline.detection.loading import detector_file, open_detector
from pipeline.detection.reasons import reasons
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.mahalanobis import Mahalanobis
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.scikit import as_scorer
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.uncertainty import PosteriorScorer
from pipeline.detection.targets import task_of
from pipeline.inference.method import as_method
from pipeline.kernels.standard import matern_kernel, rbf_kernel
from pipeline.models.image_priors import Convolutional, PooledConvolutional
from pipeline.models.kernel_models import as_model
from pipeline.models.mlp import MLP
from pipeline.models.ntk import NTK
from pipeline.support.errors import InputError, require_choice, require_count, require_fraction
from pipeline.support.text import find_names, listed

_ACTIVATIONS = ["relu", "erf", "cosine", "tanh", "sigmoid"]


class OODDetector(OutlierMixin, BaseEstimator):
    """Flags rows on which a posterior is uncertain, at a chosen false-alarm rate.

    By default that is a local GP under an RBF kernel. It is calibrated by cross-validation, which trains on all
    rows and keeps the rate approximately. A `calibration_share` of held-out rows keeps it exactly.

    `model` is rbf, matern, relu, erf, cosine, tanh, sigmoid, ntk, conv, conv_pooled, knn or mahalanobis, or a
    `Model`, a GPyTorch kernel or a `Scorer`. A model stands for its GP, unless `inference` is a method such as
    `hmc` or `nuts`. Beyond `max_exact_rows` training rows (10,000), the GP is approximated on `inducing_points` (512).
    Giving either of those, or fixing the hyperparameters, makes rbf such a GP too. `keep` names columns that are
    features although they count the rows. `relative` divides a GP's variance by its prior's.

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
        calibration_share: float | None = None,
        scaling: str = "column",
        hyperparameters: str = "fit",
        noise_variance: float | None = None,
        max_exact_rows: int | None = None,
        inducing_points: int | None = None,
        neighbours: int = 5,
        seed: int = 0,
        keep: Sequence[str] = (),
        relative: bool = False,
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
        self.keep = keep
        self.relative = relative

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _scorer(self) -> Scorer:
        model, given = self.model, {"max_exact_rows": self.max_exact_rows, "inducing_points": self.inducing_points}
        limits = {name: limit for name, limit in given.items() if limit is not None}
        noise: dict[str, Any] = {} if self.noise_variance is None else {"noise_variance": self.noise_variance}
        if isinstance(model, str):
            if (model, self.inference, self.hyperparameters, limits) == ("rbf", None, "fit", {}):
                return LocalGPScorer(**noise)
            named = {"rbf": rbf_kernel(), **{name: MLP(name) for name in _ACTIVATIONS}}
            named |= {
                "matern": matern_kernel(),
                "ntk": NTK(),
                "conv": Convolutional(),
                "conv_pooled": PooledConvolutional(),
            }
            named |= {"knn": NearestNeighbours(self.neighbours), "mahalanobis": Mahalanobis()}
            require_choice("model", model, named)
            model = named[model]
        if isinstance(model, Scorer | BaseEstimator):
            return as_scorer(model)
        if self.inference is not None:
            return PosteriorScorer(as_model(model), method=as_method(self.inference), **noise)
        return GPScorer(
            as_model(model), hyperparameters=self.hyperparameters, relative=self.relative, **noise, **limits
        )

    @with_gradients
    def fit(self, X: Any, y: Any = None) -> "OODDetector":
        """Any model but the default keeps a quarter of the rows, or `calibration_share`, from training."""
        require_fraction(
            "calibration_share", share := 0.25 if self.calibration_share is None else self.calibration_share
        )
        require_fraction("false_alarm_rate", rate := self.false_alarm_rate)
        require_count("seed", self.seed, 0)
        scorer, frame, seed = self._scorer(), as_frame(X), int(self.seed)
        x = self._without_counters(FrameRows(frame).read(schema := schema_of(frame)))
        if y is not None:
            y = np.asarray(y)
            if y.shape not in ((len(x),), (len(x), 1)):
                raise InputError(f"X has {len(x)} rows, but y has shape {y.shape}")
            y = pd.Series(y.ravel()).infer_objects()
        if len(x) < 3:
            raise InputError(f"X has {len(x)} sample(s), which leaves fewer than two to train on")
        fit = partial(Detector.fit, schema=schema, task=task_of(y, self.task), scaling=self.scaling, seed=seed)
        if scorer.is_cross_calibrated and self.calibration_share is None:
            return self._adopt(cross_calibrated(fit, scorer, x, y, rate, seed))
        return self._adopt(split_calibrated(fit, scorer, x, y, rate, seed, share))

    def _without_counters(self, x: pd.DataFrame) -> pd.DataFrame:
        kept = list(map(str, self.keep))
        counters = [name for name, values in x.items() if name not in kept and counts_rows(values)]
        if not 0 < len(counters) < x.shape[1]:
            return x
        warnings.warn(f"left out {listed(counters)}, which count the rows; keep=[…] keeps a column", stacklevel=5)
        return x.drop(columns=counters)

    def _adopt(self, detector: Detector) -> "OODDetector":
        self._detector, names = detector, detector.schema.names
        self.n_features_in_, self.is_approximate_ = len(names), detector.scorer.is_approximate
        self.__dict__.pop("feature_names_in_", None)
        if not are_positions(names):
            self.feature_names_in_ = np.array(names, dtype=object)
        if shortage := detector.calibration.shortage(self.false_alarm_rate):
            warnings.warn(shortage, stacklevel=5)
        return self

    def assess(self, X: Any) -> pd.DataFrame:
        """Each row's prediction, score, p_value and flag. The score rises with outlyingness.

        A DataFrame's columns are matched by name, and an array's by position, as in `feature_names_in_`.
        """
        return self._each_chunk(X, lambda x: self._detector.assess(x, self.false_alarm_rate))

    def explain(self, X: Any) -> pd.Series:
        """For each flagged row, the columns behind its flag, with the value seen and what is usual. Else empty text."""
        return self._each_chunk(X, lambda x: reasons(self._detector, x, self.false_alarm_rate)["reason"])

    def drift(self, X: Any) -> Drift:
        """Test whether a batch is like the training rows: `p_value` overall, and `columns` for each column."""
        return drift(self._detector, self._each_chunk(X, lambda x: x))

    def _each_chunk(self, X: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
        check_is_fitted(self)
        frame, schema = as_frame(X), self._detector.schema
        names = list(map(str, frame.columns.tolist()))
        has_names = not are_positions(names) or isinstance(X, pd.DataFrame)
        if not has_names or (are_positions(schema.names) and None in find_names(schema.names, names)):
            frame = self._by_position(frame)
        parts = [function(x) for x, _ in FrameRows(frame).frames(schema)] or [function(frame)]
        return pd.concat(parts) if len(parts) > 1 else parts[0]

    def _by_position(self, frame: pd.DataFrame) -> pd.DataFrame:
        schema = self._detector.schema
        if frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but OODDetector is expecting {self.n_features_in_} features as input"
            )
        if schema.was_sorted:
            order = f"{listed(schema.names)}, which is not the audited file's order"
            warnings.warn(f"X has no column names, so its columns are taken as {order}", stacklevel=4)
        return frame.set_axis(schema.names, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """−1 for a flagged row, and +1 for any other."""
        return np.where(self.assess(X)["flag"], -1, 1)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """The default scores each training row without itself. Other models flag fewer of them than of new rows."""
        return self.fit(X, y).predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        return -self.assess(X)["score"].to_numpy()

    @property
    def offset_(self) -> float:
        return -self._detector.calibration.threshold(self.false_alarm_rate)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for a flagged row."""
        return self.score_samples(X) - self.offset_

    def save(self, path: str | Path) -> None:
        """One safetensors file, which `load_detector` and `bayes-ood score` read."""
        check_is_fitted(self)
        replace(self._detector, false_alarm_rate=self.false_alarm_rate).save(path)


def load_detector(path: str | Path, model: Any = None) -> Any:
    """Read a saved `OODDetector`, an audit's, or a `NetworkDetector`.

    `model` is the network's architecture, or a kernel or activation of your own. Others need none.
    """
    if kind_of(file := detector_file(path)) == network_detector.KIND:
        return network_detector.load_network_detector(file, model)
    detector = open_detector(path, model)
    options: dict[str, Any] = {"false_alarm_rate": detector.false_alarm_rate, "scaling": detector.encoder.scaling}
    return OODDetector(**options, **detector.scorer.estimator_arguments())._adopt(detector)
