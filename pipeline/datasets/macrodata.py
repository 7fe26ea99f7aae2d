"""The tables of OddBench and OvRBench (Ding, Klüttermann, Wen, Chen and Akoglu), which come already split."""

import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.core.types import Provenance
from pipeline.datasets.adbench import AnomalySets
from pipeline.support.errors import DataUnavailableError, InputError, require_choice


class SplitSets(AnomalySets):
    def split(self, name: str, test_rows: int | None, seed: int) -> list[np.ndarray]:
        """The training rows, and at most `test_rows` each of the normal test rows and the anomalies."""
        path, random = self.files[name], np.random.default_rng(seed)
        try:
            with np.load(path, allow_pickle=False) as arrays:
                train, test, labels = arrays["train"].astype(float), arrays["test"].astype(float), arrays["test_labels"]
        except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} must hold the arrays train, test and test_labels ({error})") from error
        if train.ndim != 2 or train.shape[1:] != test.shape[1:] or not np.isfinite(np.r_[train, test]).all():
            raise InputError(f"{path} must hold finite rows, with the same columns in train and test")
        if labels.size != len(test) or set(np.unique(labels)) != {0, 1}:
            raise InputError(f"{path} must label each test row 0 or 1, with both present")
        return [train, *(random.permutation(test[labels.ravel() == label])[:test_rows] for label in (0, 1))]


def macrodata(path: str | Path, sets: Sequence[str] | None = None) -> SplitSets:
    """The NPZ files in and below the folder `path`, or those whose names are among `sets`."""
    folder = Path(str(path)).expanduser()
    found = (own for own in sorted(folder.rglob("*.npz")) if not own.name.startswith("."))
    if not (files := {own.relative_to(folder).with_suffix("").as_posix(): own for own in found}):
        raise DataUnavailableError(
            f"{folder} holds no NPZ files. Put tables from the folder benchmarks of github.com/psorus/Outformer "
            "there, or set dataset.path."
        )
    for name in sets or ():
        require_choice("table", str(name), files)
    files = {name: files[name] for name in map(str, sets or files)}
    return SplitSets(
        files, Provenance({name: hashlib.sha256(own.read_bytes()).hexdigest() for name, own in files.items()})
    )
