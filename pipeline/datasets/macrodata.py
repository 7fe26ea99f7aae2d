"""The tables of OddBench and OvRBench (Ding, Klüttermann, Wen, Chen and Akoglu), which come already split."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.core.types import Provenance
from pipeline.datasets.adbench import AnomalySets
from pipeline.support.errors import DataUnavailableError, InputError, require_choice
from pipeline.support.files import file_hash


class SplitSets(AnomalySets):
    def split(self, name: str, test_rows: int | None, seed: int) -> list[np.ndarray]:
        """The training rows, and at most `test_rows` each of the normal test rows and the anomalies."""
        path = self.files[name]
        try:
            with np.load(path, allow_pickle=False) as arrays:
                train = arrays["train"].astype(float)
                test = arrays["test"].astype(float)
                labels = arrays["test_labels"].ravel()
        except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} must hold the arrays train, test and test_labels ({error})") from error
        if train.ndim != 2 or train.shape[1:] != test.shape[1:] or not np.isfinite(np.r_[train, test]).all():
            raise InputError(f"{path} must hold finite rows, with the same columns in train and test")
        if labels.size != len(test) or set(np.unique(labels)) != {0, 1}:
            raise InputError(f"{path} must label each test row 0 or 1, with both present")
        random = np.random.default_rng(seed)
        normal = random.permutation(test[labels == 0])
        anomalies = random.permutation(test[labels == 1])
        return [train, normal[:test_rows], anomalies[:test_rows]]


def macrodata(path: str | Path, sets: Sequence[str] | None = None) -> SplitSets:
    """The NPZ files in and below the folder `path`, or those whose names are among `sets`."""
    folder = Path(str(path)).expanduser()
    visible = [file for file in sorted(folder.rglob("*.npz")) if not file.name.startswith(".")]
    files = {file.relative_to(folder).with_suffix("").as_posix(): file for file in visible}
    if not files:
        raise DataUnavailableError(
            f"{folder} holds no NPZ files. Put tables from the folder benchmarks of github.com/psorus/Outformer "
            "there, or set dataset.path."
        )
    if sets:
        for name in sets:
            require_choice("table", str(name), files)
        files = {name: files[name] for name in map(str, sets)}
    return SplitSets(files, Provenance({name: file_hash(file) for name, file in files.items()}))
