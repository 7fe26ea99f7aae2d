"""Today's format of a detector: each part with its settings and state, and the calibration's arrays."""

from pathlib import Path
from typing import Any

import torch

from pipeline.core.storage import Tensors, save_tensors
from pipeline.detection.calibration.conformal import Calibration
from pipeline.detection.calibration.lengths import LengthEffect
from pipeline.detection.stored.settings import Packer, unpack

KIND, FORMAT_VERSION = "detector", 4
FILE_NAME = "detector.safetensors"
_ARRAYS = ("scores", "own", "strengths", "known")
# The arguments of `Detector`.
Parts = dict[str, Any]


def save_parts(path: str | Path, parts: Parts) -> None:
    packer, calibration, path = Packer(), parts["calibration"], Path(path).expanduser()
    header = packer.pack(
        parts | {"calibration": {"penalty": calibration.penalty, "length_effect": calibration.length_effect}}
    )
    tensors = packer.tensors | {name: torch.tensor(getattr(calibration, name)) for name in _ARRAYS}
    save_tensors(path / FILE_NAME if path.is_dir() else path, KIND, tensors, header, FORMAT_VERSION)


def read_parts(tensors: Tensors, header: dict[str, Any], own_model: Any) -> Parts:
    """Of version 3 too. Each setting that it lacks has a default that keeps its scores."""
    calibration = header["calibration"] | {name: tensors[name].numpy() for name in _ARRAYS}
    calibration["length_effect"] = LengthEffect(*calibration.get("length_effect", ()))
    return unpack(header, tensors, own_model) | {"calibration": Calibration(**calibration)}
