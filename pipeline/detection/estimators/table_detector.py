"""The detector for tables, under scikit-learn's conventions."""

import copy
import inspect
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
from pipeline.detection.calibration.caveats import repeated_rows
from pipeline.detection.dependence.among_rows import with_dependence
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.new_rows import extended, new_frame
from pipeline.detection.estimators.table_fitting import fit_holding_out, fit_with_calibration_rows
from pipeline.detection.estimators.table_scorers import SCORERS_OPTIONS, TableScorers, as_options, scorers_for
from pipeline.detection.fitting import Examples
from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.representations.table.table import TableRows
from pipeline.inference.method import as_method
from pipeline.inputs.tables.columns import Wishes, names_in
from pipeline.inputs.tables.declared_bounds import checked_bounds
from pipeline.inputs.tables.frames import typed_chunks
from pipeline.inputs.tables.handed_rows import RowLabels, TrainingFrame, for_each_row, further_rows
from pipeline.inputs.tables.schema import Schema, are_positions
from pipeline.inputs.tables.targets import doubt_of_task, task_of
from pipeline.support.errors import InputError, require_choice, require_count, require_fraction
from pipeline.support.warning import warn, warn_of_no_effect

_NAME_LISTS = ("keep", "ignore", "categorical")


class OODDetector(OutlierMixin, BaseEstimator):
    """Flags the rows of a table that are unlike its training rows, at a chosen false-alarm rate.

    An option that the chosen model cannot use gives a warning.

    Parameters
    ----------
    model : str, Model, GPyTorch kernel, Scorer or scikit-learn outlier detector
        The names are views, local, knn, mahalanobis, and the priors rbf, matern, relu, erf, cosine, tanh, sigmoid,
        ntk, conv and conv_pooled. A prior stands for its GP. "auto" is the four views, or the local GP if `scaling`
        is not "column", or "rbf" once you give `inference`, `hyperparameters`, `max_exact_rows` or `inducing_points`.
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
        self._check_options()
        if isinstance(y, str):
            raise InputError(f"y must hold the target's values, as in fit(X.drop(columns={y!r}), X[{y!r}])")
        wishes = Wishes(ignore=self.ignore, keep=self.keep, categorical=self.categorical, aside=[groups, time])
        training = TrainingFrame.of(X, wishes, self.bad_cells)
        table = self._table(training.schema)
        rows = OrdinaryRows(*training.rows(table.bounds, RowLabels(y, groups, time)))
        if calibration is not None:
            rows.calibration = further_rows(calibration, table.schema, table.bounds, self.bad_cells, RowLabels()).x
            if rows.calibration.empty:
                raise InputError("calibration holds no rows")
        task = task_of(rows.y, self.task)
        warn(doubt_of_task(rows.y, self.task))
        return self._fit_rows(table, rows, task, training.unused.iloc[rows.x.index])

    @with_gradients
    def update(self, X: Any, y: Any = None, *, groups: Any = None, time: Any = None) -> "OODDetector":
        """Fit again, on the rows so far and the ordinary rows `X`. The columns keep their roles.

        `y`, `groups` and `time` are as in `fit`, and are by default taken from columns of the names that they had.
        The views and the local GP do without `y` for the new rows.
        """
        self._check_options()
        detector: Any = self._fitted()
        if detector.ordinary is None:
            raise InputError("this detector was saved without all its rows; fit it again, on the old and the new")
        table = self._table(detector.representation.schema)
        frame = new_frame(X, detector.representation)
        rows = extended(detector.ordinary, frame, table, RowLabels(y, groups, time))
        return self._fit_rows(table, rows, detector.predictor.task, unused=pd.DataFrame())

    def _check_options(self) -> None:
        require_choice("bad_cells", self.bad_cells, ["error", "flag"])
        if self.calibration_share is not None:
            require_fraction("calibration_share", self.calibration_share)
        require_fraction("false_alarm_rate", self.false_alarm_rate)
        require_count("seed", self.seed, 0)

    def _table(self, schema: Schema) -> TableRows:
        return TableRows(schema, self.scaling, bounds=checked_bounds(self.bounds, schema), bad_cells=self.bad_cells)

    def _scorers(self, y: pd.Series | None) -> TableScorers:
        defaults = inspect.signature(OODDetector).parameters
        options = {name: getattr(self, name) for name in SCORERS_OPTIONS}
        changed = {name: value for name, value in options.items() if value != defaults[name].default}
        scorers = scorers_for(self.model, self.scaling, changed, has_target=y is not None)
        if y is None and self.task != "auto":
            warn_of_no_effect(["task"], "without y")
        if y is not None and scorers.predicting is None and y.isna().any():
            raise InputError("this model learns from the target, so update needs y for every new row")
        return scorers

    def _plain_options(self, table: TableRows) -> dict[str, Any]:
        """In the form in which they are saved."""
        options = self.get_params(deep=False) | {name: names_in(getattr(self, name)) for name in _NAME_LISTS}
        options["inference"] = as_method(self.inference) if self.inference else None
        options["bounds"] = table.bounds or None
        return options

    def _fit_rows(self, table: TableRows, rows: OrdinaryRows, task: str, unused: pd.DataFrame) -> "OODDetector":
        """From typed rows to the threshold. The `unused` columns may show which rows belong together."""
        rate = self.false_alarm_rate
        seed = int(self.seed)
        scorers = self._scorers(rows.y)
        kept = names_in(self.keep) + names_in(self.categorical)
        table, rows, grouping = with_dependence(table, rows, unused, kept, task, seed)
        examples = Examples(table, rows.x, rows.y, task, seed, grouping)
        if rows.calibration is None:
            detector = fit_holding_out(examples, scorers, rate, self.calibration_share)
            warn(repeated_rows(examples.grouping, rate))
            if examples.grouping.found:
                warn(detector.how_calibrated)
        else:
            if self.calibration_share is not None:
                warn_of_no_effect(["calibration_share"], "with calibration")
            detector = fit_with_calibration_rows(examples, scorers, rate, rows.calibration)
        detector.calibration.require_reach(rate)
        return self._adopt(replace(detector, options=self._plain_options(table), ordinary=rows))

    def _adopt(self, detector: Any) -> "OODDetector":
        self._detector = detector
        names = detector.representation.schema.columns
        self.n_features_in_ = len(names)
        self.is_approximate_ = detector.scorer.report().is_approximate
        self.how_calibrated_ = detector.how_calibrated
        self.__dict__.pop("feature_names_in_", None)
        if not are_positions(names):
            self.feature_names_in_ = np.array(names, dtype=object)
        warn(*detector.doubts)
        return self

    def _fitted(self) -> Detector:
        """With the two options that may change after the fit."""
        check_is_fitted(self)
        require_choice("bad_cells", self.bad_cells, ["error", "flag"])
        table = self._detector.representation
        if table.bad_cells != self.bad_cells:
            table = copy.copy(table)
            table.bad_cells = self.bad_cells
        return replace(self._detector, representation=table, false_alarm_rate=self.false_alarm_rate)

    def _each_chunk(self, X: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
        table = self._detector.representation
        chunks = typed_chunks(new_frame(X, table), table.schema, flags_bad_cells=self.bad_cells == "flag")
        parts = [function(chunk) for chunk in chunks]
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
        target = for_each_row(frame, y, "y")
        if target is not None:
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
    table = detector.representation
    options = {"scaling": table.scaling, "task": detector.predictor.task.replace("none", "auto")}
    options |= detector.options
    if "keep" not in options:
        options |= as_options(options.get("model", detector.scorer))
    options |= {name: tuple(options.get(name, ())) for name in _NAME_LISTS}
    options["false_alarm_rate"] = detector.false_alarm_rate
    options["bad_cells"] = table.bad_cells
    options["bounds"] = {name: tuple(limits) for name, limits in table.bounds.items()} or None
    return OODDetector(**options)._adopt(detector)
