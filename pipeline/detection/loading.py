"""Open a saved detector of any format version."""

from pathlib import Path
from typing import Any

from pipeline.core.storage import load_versioned
from pipeline.detection.detector import FILE_NAME, FORMAT_VERSION, KIND, Detector
from pipeline.detection.version1 import Version1Detector
from pipeline.support.errors import InputError


def detector_file(path: str | Path) -> Path:
    """`path` is the file, its folder, or the audit's run folder."""
    path = Path(path).expanduser()
    for file in (path, path / FILE_NAME, path / "detector" / FILE_NAME):
        if file.is_file():
            return file
    raise InputError(f"{path} {'holds no saved detector' if path.exists() else 'does not exist'}")


def open_detector(path: str | Path, own_model: Any = None) -> Detector:
    tensors, header, version = load_versioned(detector_file(path), KIND, FORMAT_VERSION)
    return (Version1Detector if version == 1 else Detector).from_stored(tensors, header, own_model)
