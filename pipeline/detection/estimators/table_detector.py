"""The detector for tables, under scikit-learn's conventions."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from pipeline.analysis.drift import Drift
from pipeline.core.tensors import with_gradients
from pipeline.detection.calibrating import Examples
from pipeline.detection.calibration.caveats import repeated_rows
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.table_fitting import TableFit
from pipeline.detection.estimators.table_rows import (
    first_rows,
    for_each_row,
    more_rows,
    new_frame,
    training_schema,
    with_dependence,
)
from pipeline.detection.estimators.table_scorers import SCORERS_OPTIONS, as_options, scorers_for
from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.representations.table.table import TableRows
from pipeline.inference.method import as_method
from pipeline.inputs.tables.columns import Wishes, names_in
from pipeline.inputs.tables.declared_bounds import checked_bounds
from pipeline.inputs.tables.frames import typed_chunks
from pipeline.inputs.tables.schema import are_positions
from pipeline.inputs.tables.targets import doubt_of_task, task_of
from pipeline.support.errors import InputError, require_choice, require_count, require_fraction, warn_of_no_effect

_NAME_LISTS = ("keep", "ignore", "categorical")


def _warn(*texts: str, stacklevel: int = 6) -> None:
    for text in filter(None, texts):
        warnings.warn(text, stacklevel=stacklevel)


class OODDetector(OutlierMixin, BaseEstimator):
    """Flags the rows of a table that are unlike its training rows, at a chosen false-alarm rate.

    An option that the chosen model cannot use gives a warning.

    Parameters
    ----------
    model : str, Model, GPyTorch kernel, Scorer or scikit-learn outlier detector
        The names are views, local, knn, mahalanobis, and the priors rbf, matern, relu, erf, cosine, tanh, sigmoid,
        ntk, conv and conv_pooled. A prior stands for its GP. "rbf" is the local GP. "auto" is the four views, or the
        local GP if `scaling` is not "column". Both are the RBF GP once you give `inference`, `hyperparameters`,
        `max_exact_rows` or `inducing_points`.
    inference : callable or InferenceMethod, optional
        Fits the prior in place of the GP, as `hmc` does. Give it options with `functools.partial`.
    task : {"auto", "regression", "classification"}
        What `y` holds. By default, text or up to 20 repeated whole numbers are classes.
    false_alarm_rate : float
        The share of ordinary rows that may be flagged. A rate that the rows are too few for is refused.
    calibration_share : float, optional
        The share of rows that is held out to set the threshold, which keeps the rate exactly. By default the views
        and the local GP are calibrated by cross-validation, which keeps it approximately. Others hold out a quarter.
    scaling : {"column", "shared", "none"}
        Numbers are scaled to unit variance each, by one factor for all, or not at all.
    hyperparameters : {"fit", "fixed"}
        Whether a GP chooses them from the data.
    noise_variance : float, optional
        By default 0.03 for the views and the local GP, and 0.1 for other priors. A GP with a target fits it.
    max_exact_rows, inducing_points : int, optional
        Beyond this many training rows (10,000), a GP is approximated on this many points (512).
    neighbours : int, optional
        Of the views (16), of the local GP (32), or of knn (5).
    seed : int
        For the held-out rows, and all else that is random.
    keep : list of str
        Columns that are features although they look like dates or identifiers, or count the rows.
    relative : bool
        Divide a GP's variance by its prior's.
    ignore, categorical : list of str
        Columns to leave out, and columns to read as categories.
    bounds : dict, optional
        Limits that no ordinary row breaks, as in `{"price": (0, None)}`. A row beyond one is always flagged.
    bad_cells : {"error", "flag"}
        What becomes of a row with text or infinity in a column of numbers. In training, such a row is then left out.

    Attributes
    ----------
    feature_names_in_ : array of shape (n_features_in_,)
        The training columns, if they had names.
    is_approximate_ : bool
        Whether the GP uses inducing points.
    how_calibrated_ : str
        Which rows were held out together to set the threshold, and why. Empty for single rows.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> bo.OODDetector().fit(x).assess([[0, 0], [0, 9]])["flag"].tolist()
    [False, True]
    """

    def __init__(
        self,
        model: Any = "auto",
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
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        bounds: Mapping[str, Sequence[float | None]] | None = None,
        bad_cells: str = "error",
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
        self.ignore = ignore
        self.categorical = categorical
        self.bounds = bounds
        self.bad_cells = bad_cells

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @with_gradients
    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, time: Any = None, calibration: Any = None
    ) -> "OODDetector":
        """Learn from the ordinary rows `X`, of shape (rows, columns), and predict any target `y`, of shape (rows,).

        Dates, identifiers, free text and counters of the rows are left out, with a warning.

        `groups` and `time` are each a column's name, or values of shape (rows,). With each row's subject, site or the
        like, the rate holds for new groups. With each row's date or number, it holds for later rows.
        Without them, `fit` looks for rows that belong together, and says in a warning how it has allowed for any.

        `calibration` holds other ordinary rows, which set the threshold. All of `X` then trains.
        """
        require_choice("bad_cells", self.bad_cells, ["error", "flag"])
        if isinstance(y, str):
            raise InputError(f"y must hold the target's values, as in fit(X.drop(columns={y!r}), X[{y!r}])")
        wishes = Wishes(ignore=self.ignore, keep=self.keep, categorical=self.categorical, aside=[groups, time])
        frame, schema, x, unused = training_schema(X, wishes, self.bad_cells)
        table = TableRows(schema, self.scaling, bounds=checked_bounds(self.bounds, schema), bad_cells=self.bad_cells)
        rows = first_rows(x, frame, table, y, groups, time, calibration=calibration)
        task = task_of(rows.y, self.task)
        _warn(doubt_of_task(rows.y, self.task), stacklevel=5)
        return self._fit_rows(table, rows, task, unused.iloc[rows.x.index])

    @with_gradients
    def update(self, X: Any, y: Any = None, *, groups: Any = None, time: Any = None) -> "OODDetector":
        """Fit again, on the rows so far and the ordinary rows `X`. The columns keep their roles.

        `y`, `groups` and `time` are as in `fit`, and are by default taken from columns of the names that they had.
        The views and the local GP do without `y` for the new rows.
        """
        detector: Any = self._fitted()
        if detector.ordinary is None:
            raise InputError("this detector was saved without all its rows; fit it again, on the old and the new")
        schema = detector.representation.schema
        table = TableRows(schema, self.scaling, bounds=checked_bounds(self.bounds, schema), bad_cells=self.bad_cells)
        rows = more_rows(detector.ordinary, new_frame(X, detector.representation), table, y=y, groups=groups, time=time)
        return self._fit_rows(table, rows, detector.predictor.task, pd.DataFrame())

    def _fit_rows(self, table: TableRows, rows: OrdinaryRows, task: str, unused: pd.DataFrame) -> "OODDetector":
        """The `unused` columns may show which rows belong together."""
        if self.calibration_share is not None:
            require_fraction("calibration_share", self.calibration_share)
        require_fraction("false_alarm_rate", rate := self.false_alarm_rate)
        require_count("seed", self.seed, 0)
        defaults = inspect.signature(OODDetector).parameters
        given = {name: own for name in SCORERS_OPTIONS if (own := getattr(self, name)) != defaults[name].default}
        scorer, predicting = scorers_for(self.model, self.scaling, given, rows.y is not None)
        warn_of_no_effect(["task"] if self.task != "auto" and rows.y is None else [], "without y", 5)
        if rows.y is not None and predicting is None and rows.y.isna().any():
            raise InputError("this model learns from the target, so update needs y for every new row")
        kept = names_in(self.keep) + names_in(self.categorical)
        table, rows, grouping = with_dependence(table, rows, unused, kept, task, int(self.seed))
        examples = Examples(table, rows.x, rows.y, task, int(self.seed), grouping)
        fit = TableFit(examples, scorer, predicting, rate)
        if rows.calibration is None:
            detector = fit.calibrated(self.calibration_share)
            _warn(repeated_rows(examples.grouping, rate), detector.how_calibrated if examples.grouping.found else "")
        else:
            warn_of_no_effect([] if self.calibration_share is None else ["calibration_share"], "with calibration", 5)
            detector = fit.calibrated_on(rows.calibration)
        detector.calibration.require_reach(rate)
        plain = {name: names_in(getattr(self, name)) for name in _NAME_LISTS}
        plain |= {"inference": self.inference and as_method(self.inference), "bounds": table.bounds or None}  # type: ignore[dict-item]
        return self._adopt(replace(detector, options=self.get_params(deep=False) | plain, ordinary=rows))

    def _adopt(self, detector: Any, stacklevel: int = 7) -> "OODDetector":
        self._detector, names = detector, detector.representation.schema.columns
        self.n_features_in_, self.is_approximate_ = len(names), detector.scorer.report().is_approximate
        self.__dict__.pop("feature_names_in_", None)
        if not are_positions(names):
            self.feature_names_in_ = np.array(names, dtype=object)
        self.how_calibrated_ = detector.how_calibrated
        _warn(*detector.doubts, stacklevel=stacklevel)
        return self

    def _fitted(self) -> Detector:
        check_is_fitted(self)
        representation = self._detector.representation.flagging_bad_cells(self.bad_cells)
        return replace(self._detector, representation=representation, false_alarm_rate=self.false_alarm_rate)

    def _each_chunk(self, X: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
        table = self._detector.representation
        frame, schema = new_frame(X, table), table.schema
        parts = list(map(function, typed_chunks(frame, schema, flags_bad_cells=self.bad_cells == "flag")))
        return pd.concat(parts) if len(parts) > 1 else parts[0]

    def assess(self, X: Any, *, false_discovery_rate: float | None = None, with_reasons: bool = False) -> pd.DataFrame:
        """The prediction, score, p_value and flag of each row of `X`. The score rises with outlyingness.

        A data frame's columns are matched by name, and an array's by position, as in `feature_names_in_`. With a
        `false_discovery_rate`, at most that share of the flagged rows of this batch is ordinary, on average.
        `with_reasons` adds the column reason, as `explain` gives it.
        """
        detector = self._fitted()
        if false_discovery_rate is None:
            detector.calibration.require_reach(self.false_alarm_rate)
        else:
            assessed = self._each_chunk(X, detector.assess)
            detector = detector.for_discoveries(assessed, false_discovery_rate)
            if not with_reasons:
                return assessed.assign(flag=assessed["p_value"] <= detector.false_alarm_rate)
        assessed = self._each_chunk(X, partial(detector.assess, with_reasons=with_reasons))
        return assessed.drop(columns="column") if with_reasons else assessed

    def explain(self, X: Any) -> pd.Series:
        """For each flagged row of `X`, the columns behind its flag, with the value seen and what is usual."""
        return self.assess(X, with_reasons=True)["reason"].astype(str)

    def drift(self, X: Any, y: Any = None) -> Drift:
        """Test whether the batch `X` is like the training rows: `p_value` overall, and `columns` for each column.

        The target is tested too, if it is given as `y`, or if `X` has a column of the name that it had.
        """
        detector: Any = self._fitted()
        table = detector.representation
        frame = new_frame(X, table)
        if (target := for_each_row(frame, y, "y")) is not None:
            if table.target is None:
                raise InputError("this detector knows no target, so drift cannot test y")
            frame = frame.copy()
            frame[table.target] = target.to_numpy()
        schema = table.schema_for_drift(list(map(str, frame.columns)))
        return detector.drift(pd.concat(typed_chunks(frame, schema, flags_bad_cells=self.bad_cells == "flag")))

    def predict(self, X: Any) -> np.ndarray:
        """−1 for a flagged row of `X`, and +1 for any other."""
        return np.where(self.assess(X)["flag"], -1, 1)

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> np.ndarray:
        """`fit` with `X`, `y` and `options`, then `predict`. Only the views and the local GP leave each row out."""
        return self.fit(X, y, **options).predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the score of each row of `X`. As in scikit-learn, low means outlying."""
        return -self._each_chunk(X, self._fitted().assess)["score"].to_numpy()

    @property
    def offset_(self) -> float:
        """The threshold, on the scale of `score_samples`."""
        self._detector.calibration.require_reach(self.false_alarm_rate)
        return -self._detector.calibration.threshold(self.false_alarm_rate)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for a flagged row of `X`."""
        return self.score_samples(X) - self.offset_

    def save(self, path: str | Path) -> None:
        """Write one safetensors file to `path`, which `load_detector` and `bayes-ood score` read."""
        self._fitted().save(path)


def estimator_around(detector: Any) -> OODDetector:
    """An audit and the earlier formats saved few options or none, so the parts tell the others."""
    options = {"scaling": detector.representation.scaling, "task": detector.predictor.task.replace("none", "auto")}
    options |= detector.options | {"false_alarm_rate": detector.false_alarm_rate}
    if "keep" not in options:
        options |= as_options(options.get("model", detector.scorer))
    options |= {name: tuple(options.get(name, ())) for name in _NAME_LISTS}
    table = detector.representation
    options["bad_cells"], options["bounds"] = table.bad_cells, {k: tuple(v) for k, v in table.bounds.items()} or None
    return OODDetector(**options)._adopt(detector, stacklevel=5)
