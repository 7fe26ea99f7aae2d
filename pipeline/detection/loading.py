"""Open a saved detector of any kind and any format version."""

from pathlib import Path
from typing import Any

from pipeline.core.storage import kind_of, load_tensors, load_versioned
from pipeline.detection.detector import Detector
from pipeline.detection.estimators import network_detector, table_detector
from pipeline.detection.representations.network import Activations
from pipeline.detection.representations.table.table import TableRows
from pipeline.detection.stored.format import FILE_NAME, FORMAT_VERSION, KIND, read_parts
from pipeline.detection.stored.version1 import first_parts
from pipeline.detection.stored.version2 import NETWORK_KIND, network_parts, table_parts
from pipeline.detection.stored.version3 import third_parts
from pipeline.support.errors import InputError

_READERS = {1: first_parts, 2: table_parts, 3: third_parts, FORMAT_VERSION: read_parts}


def detector_file(path: str | Path) -> Path:
    """`path` is the file, its folder, or the audit's run folder."""
    path = Path(path).expanduser()
    for file in (path, path / FILE_NAME, path / "detector" / FILE_NAME):
        if file.is_file():
            return file
    raise InputError(f"{path} {'holds no saved detector' if path.exists() else 'does not exist'}")


def open_detector(path: str | Path, own_model: Any = None) -> Detector:
    file = detector_file(path)
    try:
        if kind_of(file) == NETWORK_KIND:
            return Detector(**network_parts(*load_tensors(file, NETWORK_KIND), own_model))
        tensors, header, version = load_versioned(file, KIND, FORMAT_VERSION)
        return Detector(**_READERS[version](tensors, header, own_model))
    except KeyError as error:
        raise InputError(f"{file} is damaged: it lacks {error.args[0]!r}") from error


def load_detector(path: str | Path, model: Any = None) -> Any:
    """Read a saved detector, of this release or an earlier one.

    Parameters
    ----------
    path : str or Path
        What `save` wrote, or the folder of an audit.
    model : torch.nn.Module, kernel, Model or Path, optional
        A file holds no code. So a network of your own must be given again, and so must a kernel or an activation.
        An encoder that was given by its name needs nothing, unless you name a folder to load it from.

    Returns
    -------
    OODDetector or NetworkDetector
        Fitted, and with the options that it was fitted with. For a `Representation` of your own, a detector with
        `assess`, `explain`, `drift` and `save`.
    """
    detector = open_detector(path, model)
    if isinstance(detector.representation, TableRows):
        return table_detector.estimator_around(detector)
    if isinstance(detector.representation, Activations):
        return network_detector.estimator_around(detector)
    return detector
