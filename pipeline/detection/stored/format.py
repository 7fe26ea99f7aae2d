"""Today's format of a detector: each part with its settings and state, and the calibration's arrays."""

from pathlib import Path
from typing import Any

import torch

from pipeline.core.storage import Tensors, save_tensors
from pipeline.detection.calibration.conformal import Calibration
from pipeline.detection.calibration.lengths import LengthEffect
from pipeline.detection.stored.settings import Packer, unpack

KIND = "detector"
FORMAT_VERSION = 4
FILE_NAME = "detector.safetensors"
# The calibration's arrays, each under its name in a file.
_ARRAYS = {"scores": "scores", "own": "raw_scores", "strengths": "strengths", "known": "finite_range"}
# The arguments of `Detector`.
Parts = dict[str, Any]


def save_parts(path: str | Path, parts: Parts) -> None:
    path = Path(path).expanduser()
    calibration = parts["calibration"]
    packer = Packer()
    numbers = {"penalty": calibration.penalty, "length_effect": calibration.length_effect}
    header = packer.pack(parts | {"calibration": numbers})
    arrays = {key: torch.tensor(getattr(calibration, name)) for key, name in _ARRAYS.items()}
    save_tensors(path / FILE_NAME if path.is_dir() else path, KIND, packer.tensors | arrays, header, FORMAT_VERSION)


def read_parts(tensors: Tensors, header: dict[str, Any], own_model: Any) -> Parts:
    calibration = Calibration(
        **{name: tensors[key].numpy() for key, name in _ARRAYS.items()},
        penalty=header["calibration"]["penalty"],
        length_effect=LengthEffect(*header["calibration"]["length_effect"]),
    )
    return unpack(header, tensors, own_model) | {"calibration": calibration}
