"""A detector as an MLflow model: its safetensors file, the package's code, and the libraries that this needs."""

import copy
import os
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import pipeline
from pipeline.detection.estimators.table_detector import estimator_around
from pipeline.detection.loading import open_detector
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.detection.stored.format import FILE_NAME
from pipeline.inputs.handed_items import one_column
from pipeline.run.tracking import bayes_ood_model, store
from pipeline.support.errors import InputError

store.set_environment()

from mlflow import pyfunc  # noqa: E402
from mlflow.exceptions import MlflowException  # noqa: E402
from mlflow.models import ModelSignature  # noqa: E402
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema  # noqa: E402

# All that loading and scoring import. The package itself is not on PyPI, where its name may be a stranger's.
REQUIREMENTS = (
    *(
        "charset-normalizer",
        "gpytorch",
        "joblib",
        "linear-operator",
        "mlflow",
        "narwhals",
        "numpy",
        "openpyxl",
        "pandas",
        "pooch",
    ),
    *("pillow", "psutil", "pyarrow", "pyro-ppl", "safetensors", "scikit-learn", "scipy", "torch", "tqdm"),
)
_FOR_ENCODERS = ("huggingface-hub", "sentence-transformers", "transformers")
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
        try:
            assessed = self._assessed(rows, given := params or {})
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
        encoder, may_name_files = self.detector.representation, _SERVER_VARIABLE not in os.environ
        if not (may_name_files and encoder.kind.is_path(rows) and os.path.exists(rows)):  # noqa: PTH110
            cells = one_column(rows, encoder.column)
            cells = [cells] if isinstance(cells, str) or encoder.kind.is_one(cells) else cells
            rows = [encoder.kind.of_request(own, place, may_name_files) for place, own in enumerate(cells)]
        detector = replace(self.detector, false_alarm_rate=given["false_alarm_rate"])
        detector.calibration.require_reach(detector.false_alarm_rate)
        assessed = detector.assess(encoder.given(rows), with_reasons=given["explain"])
        return assessed.drop(columns="column", errors="ignore")


def _load_pyfunc(path: str) -> _Served:
    """Saved models name this module and function, so neither may move."""
    detector = open_detector(path)
    detector = replace(detector, is_discreet=not detector.serves_examples)
    is_encoder = isinstance(detector.representation, Pretrained)
    return _ServedEncoder(detector) if is_encoder else _Served(estimator_around(detector))


def _signature(detector: Any) -> ModelSignature:
    """Of the outputs and parameters alone: the detector checks its inputs itself.

    Given any types for those, MLflow would refuse whole numbers, CSV or images, and cut off a column too many.
    """
    kinds = {"prediction": "double" if detector.predictor.task == "regression" else AnyType(), "score": "double"}
    kinds |= {"p_value": "double", "flag": "boolean", "reason": "string"}
    outputs: list[Any] = [ColSpec(kind, name) for name, kind in kinds.items()]
    parameters = [
        ParamSpec("false_alarm_rate", "double", float(detector.false_alarm_rate)),
        ParamSpec("explain", "boolean", True),
        *[ParamSpec("bad_cells", "string", "flag")] * detector.representation.has_columns,
    ]
    return ModelSignature(outputs=Schema(outputs), params=ParamSchema(parameters))


def _zip_package(target: Path) -> Path:
    package = Path(pipeline.__file__).parent
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(package.rglob("*.py")):
            archive.write(file, file.relative_to(package.parent))
    return target


def _write(content: bytes, path: Path) -> None:
    path.write_bytes(content)


def model_files(detector: Any) -> dict[str, Callable[[Path], None]]:
    """The files of the folder `model`, each with the function that writes it."""
    representation = detector.representation
    if isinstance(representation, Pretrained):
        metadata, requirements = representation.settings(), [*REQUIREMENTS, *_FOR_ENCODERS]
        if not detector.serves_examples:
            detector = replace(detector, representation=representation.without_examples())
    else:
        metadata, requirements = {"columns": representation.schema.names}, [*REQUIREMENTS]
    # An example would put a training row in the model's description.
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        scratch = Path(name)
        # A served model is never updated, and so needs no more of the rows than it scores with.
        replace(detector, ordinary=None).save(scratch / FILE_NAME)
        pyfunc.save_model(
            scratch / "model",
            loader_module=Path(bayes_ood_model.__file__).stem,
            code_paths=[bayes_ood_model.__file__, str(_zip_package(scratch / bayes_ood_model.ARCHIVE))],
            data_path=str(scratch / FILE_NAME),
            signature=_signature(detector),
            metadata=metadata,
            # A local version, such as torch's +cpu, is on no public index.
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in requirements],
        )
        files = sorted(path for path in (scratch / "model").rglob("*") if path.is_file())
        return {path.relative_to(scratch).as_posix(): partial(_write, path.read_bytes()) for path in files}
