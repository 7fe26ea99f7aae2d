"""The detector for tables, under scikit-learn's conventions."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from pipeline.analysis.drift import Drift
from pipeline.core.naming import presets_of
from pipeline.core.tensors import with_gradients
from pipeline.datasets.rows.given import training_rows, typed_chunks
from pipeline.datasets.schema import are_positions
from pipeline.datasets.targets import task_of
from pipeline.detection.calibration.holding_out import Examples
from pipeline.detection.detector import Detector
from pipeline.detection.representations.table.table import TableRows
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.scikit import as_scorer
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.uncertainty import PosteriorScorer
from pipeline.inference.method import as_method
from pipeline.kernels.standard import rbf_kernel
from pipeline.models.kernel_models import as_model
from pipeline.models.model import Model
from pipeline.support.errors import require_choice, require_count, require_fraction, warn_of_no_effect

_LIMITS = ("max_exact_rows", "inducing_points")
_SCORERS_OPTIONS = ("inference", "hyperparameters", "noise_variance", "neighbours", "relative", *_LIMITS)


class OODDetector(OutlierMixin, BaseEstimator):
    """Flags the rows of a table that are unlike its training rows, at a chosen false-alarm rate.

    An option that the chosen model cannot use gives a warning.

    Parameters
    ----------
    model : str, Model, GPyTorch kernel, Scorer or scikit-learn outlier detector
        The names are local, knn, mahalanobis, and the priors rbf, matern, relu, erf, cosine, tanh, sigmoid, ntk, conv
        and conv_pooled. A prior stands for its GP. "rbf" is the local GP, unless you give `inference`,
        `hyperparameters`, `max_exact_rows` or `inducing_points`.
    inference : callable or InferenceMethod, optional
        Fits the prior in place of the GP, as `hmc` does. Give it options with `functools.partial`.
    task : {"auto", "regression", "classification"}
        What `y` holds. By default, text or up to 20 repeated whole numbers are classes.
    false_alarm_rate : float
        The share of ordinary rows that may be flagged.
    calibration_share : float, optional
        The share of rows that is held out to set the threshold, which keeps the rate exactly. By default the local
        GP is calibrated by cross-validation, which keeps it approximately, and other models hold out a quarter.
    scaling : {"column", "shared", "none"}
        Numbers are scaled to unit variance each, by one factor for all, or not at all.
    hyperparameters : {"fit", "fixed"}
        Whether a GP chooses them from the data.
    noise_variance : float, optional
        By default 0.03 for the local GP, and 0.1 for other priors. A GP that has a target fits it instead.
    max_exact_rows, inducing_points : int, optional
        Beyond this many training rows (10,000), a GP is approximated on this many points (512).
    neighbours : int, optional
        Of the local GP (32), or of knn (5).
    seed : int
        For the held-out rows, and all else that is random.
    keep : list of str
        Columns that are features although they count the rows.
    relative : bool
        Divide a GP's variance by its prior's.

    Attributes
    ----------
    feature_names_in_ : array of shape (n_features_in_,)
        The training columns, if they had names.
    is_approximate_ : bool
        Whether the GP uses inducing points.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> bo.OODDetector().fit(x).assess([[0, 0], [0, 9]])["flag"].tolist()
    [False, True]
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
        neighbours: int | None = None,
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

    def _scorers(self, has_target: bool) -> tuple[Scorer, GPScorer | None]:
        """The scorer, and for the local GP the one that predicts. Each takes those options that it has settings for."""
        defaults = inspect.signature(OODDetector).parameters
        given = {name: own for name in _SCORERS_OPTIONS if (own := getattr(self, name)) != defaults[name].default}
        require_choice("hyperparameters", self.hyperparameters, ["fit", "fixed"])
        require_count("neighbours", given.get("neighbours", 1))
        if is_named := isinstance(model := self.model, str):
            require_choice("model", model, presets := presets_of(Model, Scorer))
            is_default = model == "rbf" and not given.keys() & {"inference", "hyperparameters", *_LIMITS}
            model = presets["local" if is_default else model]()
        if is_prior := not isinstance(model, Scorer | BaseEstimator):
            model = PosteriorScorer(model, inference=given["inference"]) if "inference" in given else GPScorer(model)
        scorer, predicting = as_scorer(model), None
        if is_named or is_prior:
            scorer = replace(scorer, **{name: given.pop(name) for name in scorer.settings() if name in given})  # type: ignore[type-var]
        if isinstance(scorer, LocalGPScorer) and has_target:
            limits = {name: given.pop(name) for name in _LIMITS if name in given}
            predicting = GPScorer(as_model(rbf_kernel()), **limits)
        warn_of_no_effect(given, f"with the model {self.model if is_named else type(self.model).__name__}", 5)
        if has_target and self.noise_variance is not None and scorer.settings().get("hyperparameters") == "fit":
            warn_of_no_effect(["noise_variance"], 'when the noise is fitted to y; hyperparameters="fixed" keeps it', 5)
        warn_of_no_effect(["task"] if self.task != "auto" and not has_target else [], "without y", 5)
        return scorer, predicting

    @with_gradients
    def fit(self, X: Any, y: Any = None) -> "OODDetector":
        """Learn from the ordinary rows `X`, of shape (rows, columns), and predict any target `y`, of shape (rows,)."""
        share = 0.25 if self.calibration_share is None else self.calibration_share
        require_fraction("calibration_share", share)
        require_fraction("false_alarm_rate", rate := self.false_alarm_rate)
        require_count("seed", self.seed, 0)
        scorer, predicting = self._scorers(y is not None)
        schema, x, y = training_rows(X, y, self.keep)
        examples = Examples(TableRows(schema, self.scaling), x, y, task_of(y, self.task), int(self.seed))
        if isinstance(scorer, LocalGPScorer) and self.calibration_share is None:
            detector = examples.training(np.arange(len(x))).detector(scorer, predicting)
            # With one length scale, the scores of all fits are on one scale.
            twin = replace(scorer, lengthscale=detector.scorer.report().hyperparameters["lengthscale"])
            detector = examples.cross_calibrated(detector, lambda training: training.detector(twin), rate)
        else:
            detector = examples.split_calibrated(lambda training: training.detector(scorer, predicting), rate, share)
        plain = {"keep": list(map(str, self.keep)), "inference": self.inference and as_method(self.inference)}
        return self._adopt(replace(detector, options=self.get_params(deep=False) | plain))

    def _adopt(self, detector: Any) -> "OODDetector":
        self._detector, names = detector, detector.representation.schema.names
        self.n_features_in_, self.is_approximate_ = len(names), detector.scorer.report().is_approximate
        self.__dict__.pop("feature_names_in_", None)
        if not are_positions(names):
            self.feature_names_in_ = np.array(names, dtype=object)
        if shortage := detector.calibration.shortage(self.false_alarm_rate):
            warnings.warn(shortage, stacklevel=5)
        return self

    def _fitted(self) -> Detector:
        check_is_fitted(self)
        return replace(self._detector, false_alarm_rate=self.false_alarm_rate)

    def _each_chunk(self, X: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
        parts = list(map(function, typed_chunks(X, self._detector.representation.schema)))
        return pd.concat(parts) if len(parts) > 1 else parts[0]

    def assess(self, X: Any) -> pd.DataFrame:
        """The prediction, score, p_value and flag of each row of `X`. The score rises with outlyingness.

        A DataFrame's columns are matched by name, and an array's by position, as in `feature_names_in_`.
        """
        return self._each_chunk(X, self._fitted().assess)

    def explain(self, X: Any) -> pd.Series:
        """For each flagged row of `X`, the columns behind its flag, with the value seen and what is usual."""
        return self._each_chunk(X, self._fitted().explain)

    def drift(self, X: Any) -> Drift:
        """Test whether the batch `X` is like the training rows: `p_value` overall, and `columns` for each column."""
        return self._fitted().drift(self._each_chunk(X, lambda x: x))

    def predict(self, X: Any) -> np.ndarray:
        """−1 for a flagged row of `X`, and +1 for any other."""
        return np.where(self.assess(X)["flag"], -1, 1)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` on `X` and `y`, then `predict`. Only the local GP scores each training row without itself."""
        return self.fit(X, y).predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the score of each row of `X`. As in scikit-learn, low means outlying."""
        return -self.assess(X)["score"].to_numpy()

    @property
    def offset_(self) -> float:
        """The threshold, on the scale of `score_samples`."""
        return -self._detector.calibration.threshold(self.false_alarm_rate)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for a flagged row of `X`."""
        return self.score_samples(X) - self.offset_

    def save(self, path: str | Path) -> None:
        """Write one safetensors file to `path`, which `load_detector` and `bayes-ood score` read."""
        self._fitted().save(path)


def _as_options(scorer: Any) -> dict[str, Any]:
    """One of our scorers as a name or a prior with options, if that says all."""
    settings = scorer.settings()
    changed = {name: own for name, own in settings.items() if own != getattr(type(scorer), name, None)}
    if type(scorer).__module__.startswith("pipeline.") and changed.keys() <= {"model", *_SCORERS_OPTIONS}:
        return changed | {"model": changed["model"].as_given() if "model" in changed else scorer.stable_name}
    return {"model": scorer.restored(settings, None)}


def estimator_around(detector: Any) -> OODDetector:
    """An audit and the earlier formats saved few options or none, so the parts tell the others."""
    options = {"scaling": detector.representation.scaling, "task": detector.predictor.task.replace("none", "auto")}
    options |= detector.options | {"false_alarm_rate": detector.false_alarm_rate}
    if "keep" not in options:
        options |= _as_options(options.get("model", detector.scorer))
    options["keep"] = tuple(options.get("keep", ()))
    return OODDetector(**options)._adopt(detector)
