"""A detector as an MLflow model: its safetensors file, a signature, and this module as the loader."""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline import __version__
from pipeline.datasets.schema import are_positions
from pipeline.detection.detector import FILE_NAME, Detector
from pipeline.detection.estimator import OODDetector, load_detector
from pipeline.run.tracking import store
from pipeline.support.errors import InputError

store.set_environment()

from mlflow import pyfunc  # noqa: E402
from mlflow.exceptions import MlflowException  # noqa: E402
from mlflow.models import ModelSignature  # noqa: E402
from mlflow.types.schema import AnyType, ColSpec, Schema  # noqa: E402


@dataclass(frozen=True)
class _Served:
    detector: OODDetector

    def predict(self, rows: Any, params: Any = None) -> pd.DataFrame:
        try:
            assessed = self.detector.assess(rows)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        # JSON has no NaN.
        return assessed.assign(prediction=None) if assessed["prediction"].isna().all() else assessed


def _load_pyfunc(path: str) -> _Served:
    """Saved models name this module and function, so neither may move."""
    return _Served(load_detector(path))


def _signature(detector: Detector) -> ModelSignature:
    """Cells may be of any type, as for `assess`. MLflow would refuse whole numbers in a column of doubles."""
    names, coding = detector.schema.names, detector.coding
    inputs: list[Any] = [ColSpec(AnyType(), None if are_positions(names) else name) for name in names]
    kinds = {"prediction": "double" if coding.task == "regression" else AnyType(), "score": "double"}
    outputs: list[Any] = [
        ColSpec(kind, name) for name, kind in (kinds | {"p_value": "double", "flag": "boolean"}).items()
    ]
    return ModelSignature(Schema(inputs), Schema(outputs))


def _write(content: bytes, path: Path) -> None:
    path.write_bytes(content)


def model_files(detector: Detector) -> dict[str, Callable[[Path], None]]:
    """The files of the folder `model`, each with the function that writes it."""
    # An example would put a training row in the model's description.
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        scratch = Path(name)
        detector.save(scratch / FILE_NAME)
        pyfunc.save_model(
            scratch / "model",
            loader_module=__name__,
            data_path=str(scratch / FILE_NAME),
            signature=_signature(detector),
            pip_requirements=[f"bayes-ood=={__version__}"],
        )
        files = sorted(path for path in (scratch / "model").rglob("*") if path.is_file())
        return {path.relative_to(scratch).as_posix(): partial(_write, path.read_bytes()) for path in files}
