"""Answer the requests to an MLflow model. Saved models name this module and `_load_pyfunc`, so neither may move."""

import copy
import os
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pipeline.detection.estimators.table_detector import estimator_around
from pipeline.detection.loading import open_detector
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.inputs.handed_items import one_column
from pipeline.run.tracking import store
from pipeline.support.errors import InputError

store.set_environment()

from mlflow.exceptions import MlflowException  # noqa: E402

# MLflow's scoring server sets it.
_SERVER_VARIABLE = "__pyfunc_model_path__"
_OPTIONS = ("false_alarm_rate", "bad_cells")


@dataclass(frozen=True)
class _Served:
    detector: Any

    def _assessed(self, rows: Any, given: dict[str, Any]) -> pd.DataFrame:
        # Requests may run side by side.
        detector = copy.copy(self.detector).set_params(**{name: given[name] for name in _OPTIONS if name in given})
        return detector.assess(rows, with_reasons=bool(given.get("explain")))

    def predict(self, rows: Any, params: Any = None) -> pd.DataFrame:
        """MLflow fills `params` from the model's signature. An earlier release's has none, and so gives no reasons."""
        given = params or {}
        try:
            assessed = self._assessed(rows, given)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        if given and "reason" not in assessed:
            assessed["reason"] = ""
        # JSON has no NaN.
        predictions = assessed["prediction"]
        if predictions.isna().any():
            assessed["prediction"] = predictions.astype(object).where(predictions.notna(), None)
        return assessed


class _ServedEncoder(_Served):
    """A request never names a file of the server's. A program that has loaded the model may name its own."""

    def _assessed(self, rows: Any, given: dict[str, Any]) -> pd.DataFrame:
        encoder = self.detector.representation
        may_name_files = _SERVER_VARIABLE not in os.environ
        if not (may_name_files and encoder.kind.is_path(rows) and os.path.exists(rows)):  # noqa: PTH110
            cells = one_column(rows, encoder.column)
            if isinstance(cells, str) or encoder.kind.is_one(cells):
                cells = [cells]
            rows = [encoder.kind.of_request(cell, place, may_name_files) for place, cell in enumerate(cells)]
        detector = replace(self.detector, false_alarm_rate=given["false_alarm_rate"])
        detector.calibration.require_reach(detector.false_alarm_rate)
        assessed = detector.assess(encoder.given(rows), with_reasons=given["explain"])
        return assessed.drop(columns="column", errors="ignore")


def _load_pyfunc(path: str) -> _Served:
    detector = open_detector(path)
    detector = replace(detector, is_discreet=not detector.serves_examples)
    is_encoder = isinstance(detector.representation, Pretrained)
    return _ServedEncoder(detector) if is_encoder else _Served(estimator_around(detector))
