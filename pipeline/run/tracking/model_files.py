"""Write a detector as an MLflow model: its safetensors file, the package's code, and the libraries that this needs."""

import tempfile
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pipeline
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.detection.stored.format import FILE_NAME
from pipeline.run.tracking import bayes_ood_model, store

store.set_environment()

from mlflow import pyfunc  # noqa: E402
from mlflow.models import ModelSignature  # noqa: E402
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema  # noqa: E402

# All that loading and scoring import. The package itself is not on PyPI, where its name may be a stranger's.
REQUIREMENTS = (
    "charset-normalizer",
    "gpytorch",
    "joblib",
    "linear-operator",
    "mlflow",
    "narwhals",
    "numpy",
    "openpyxl",
    "pandas",
    "pillow",
    "pooch",
    "psutil",
    "pyarrow",
    "pyro-ppl",
    "safetensors",
    "scikit-learn",
    "scipy",
    "torch",
    "tqdm",
)
_FOR_ENCODERS = ("huggingface-hub", "sentence-transformers", "transformers")


def _signature(detector: Any, more_parameters: list[ParamSpec]) -> ModelSignature:
    """Of the outputs and parameters alone: the detector checks its inputs itself.

    Given any types for those, MLflow would refuse whole numbers, CSV or images, and cut off a column too many.
    """
    kinds = {"prediction": "double" if detector.predictor.task == "regression" else AnyType(), "score": "double"}
    kinds |= {"p_value": "double", "flag": "boolean", "reason": "string"}
    outputs: list[Any] = [ColSpec(kind, name) for name, kind in kinds.items()]
    parameters = [
        ParamSpec("false_alarm_rate", "double", float(detector.false_alarm_rate)),
        ParamSpec("explain", "boolean", True),
        *more_parameters,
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
        metadata = representation.settings()
        requirements = [*REQUIREMENTS, *_FOR_ENCODERS]
        parameters = []
        if not detector.serves_examples:
            detector = replace(detector, representation=representation.without_examples())
    else:
        metadata = {"columns": representation.schema.names}
        requirements = [*REQUIREMENTS]
        parameters = [ParamSpec("bad_cells", "string", "flag")]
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
            signature=_signature(detector, parameters),
            metadata=metadata,
            # A local version, such as torch's +cpu, is on no public index.
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in requirements],
        )
        files = sorted(path for path in (scratch / "model").rglob("*") if path.is_file())
        return {path.relative_to(scratch).as_posix(): partial(_write, path.read_bytes()) for path in files}
