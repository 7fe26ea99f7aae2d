"""Put a file before a saved detector: each row's score and flag."""

import pkgutil
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from pipeline.core.tensors import taken
from pipeline.detection.detector import COLUMNS, Detector
from pipeline.detection.loading import open_detector
from pipeline.run.input_readers import InputReader, reader_for
from pipeline.run.map_files import MapFiles
from pipeline.support.errors import InputError, require_fraction
from pipeline.support.files import atomic_write
from pipeline.support.progress import progress
from pipeline.support.text import write_csv

_SAMPLED_FIRST = 200
_SAMPLED_LATER = 20


def load(path: Path, model: str | None, modules: Sequence[str] = ()) -> Detector:
    try:
        for module in modules:
            import_module(module)
        is_folder = model is not None and ("/" in model or Path(model).is_dir())
        own_model = model if is_folder or not model else pkgutil.resolve_name(model)()
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"the code that --model or --import names cannot be imported and called: {error}") from error
    return open_detector(path, own_model)


def require_other_file(out: Path | None, path: Path, role: str) -> None:
    if out is not None and out.is_file() and path.exists() and out.samefile(path):
        raise InputError(f"--out would overwrite {path}, {role}")


def tell(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Without the line of our code that has given them."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *place: tell(f"warning: {message}")  # type: ignore[assignment]
        yield


@contextmanager
def csv_target(reader: InputReader, path: Path, out: Path | None) -> Iterator[TextIO]:
    """`out` appears only when it is whole."""
    if out is None:
        yield sys.stdout
        return
    if out.is_file():
        for file in reader.files_at(path):
            require_other_file(out, file, "the file to score" if file == path else "which is one of the inputs")
    with atomic_write(out) as scratch, scratch.open("w", encoding="utf-8", newline="") as target:
        yield target


@dataclass
class _Causes:
    """How many flagged rows each column lies behind, estimated from a sample of each chunk that is mostly flagged."""

    rows: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, detector: Detector, inputs: Any, flags: np.ndarray) -> None:
        if not isinstance(inputs, pd.DataFrame) or flags.sum() <= max(1, len(flags) / 2):
            return
        flagged = np.random.default_rng(0).permutation(np.flatnonzero(flags))
        sample = flagged[: _SAMPLED_LATER if self.rows else _SAMPLED_FIRST]
        explained = detector.assess(taken(inputs, sample), with_reasons=True)
        for column, reason in zip(explained["column"], explained["reason"], strict=True):
            self.rows[column] += len(flagged) / len(sample)  # type: ignore[assignment]
            self.examples.setdefault(column, reason)

    def warn(self, rows: int) -> None:
        for column, count in self.rows.most_common(1):
            if column and count > rows / 2:
                tell(
                    f"warning: most rows are flagged for the column {column!r}, as in: {self.examples[column]}. "
                    "Has its unit or its coding changed?"
                )


def _level_for_discoveries(detector: Detector, reader: InputReader, path: Path, rate: float) -> float:
    """It depends on all p-values, and so takes a pass of its own over the file."""
    require_fraction("false_discovery_rate", rate)
    chunks = reader.chunks(path, (), lambda remark: None)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        p_values = [detector.assess(inputs)["p_value"].to_numpy() for inputs, _ in progress(chunks, "chunks")]
    level, weakness = detector.calibration.discovery_level(np.concatenate(p_values or [np.empty(0)]), rate)
    if weakness:
        tell(f"warning: {weakness}")
    return level


def score_file(
    detector: Detector,
    path: Path,
    out: Path | None,
    *,
    false_alarm_rate: float | None = None,
    false_discovery_rate: float | None = None,
    keep: Sequence[str] = (),
    explain: bool = False,
    reader: InputReader | None = None,
    maps: Path | None = None,
) -> None:
    """Writes one row for each row read, in order, and into the folder `maps` an overlay for each flagged picture."""
    reader = reader or reader_for(detector.representation)
    map_files = None if maps is None else MapFiles(detector, maps, path, reader.files_at(path))
    if false_discovery_rate is not None:
        rate = _level_for_discoveries(detector, reader, path, false_discovery_rate)
        promise = f"a false-discovery rate of {false_discovery_rate:g}"
    else:
        rate = detector.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        promise = f"a false-alarm rate of {rate:g}"
        detector.calibration.require_reach(rate)
    if detector.how_calibrated:
        tell(detector.how_calibrated)
    for doubt in detector.doubts:
        tell(f"warning: {doubt}")
    detector = replace(detector, false_alarm_rate=rate)
    keep = list(dict.fromkeys(keep))
    columns = [*COLUMNS, "reason"] if explain else COLUMNS
    causes = _Causes()
    rows = flagged = 0
    with csv_target(reader, path, out) as target, plain_warnings():
        for inputs, copied in progress(reader.chunks(path, keep, tell), "chunks"):
            visit = map_files.writer(inputs) if map_files else None
            assessed = detector.assess(inputs, with_reasons=explain, visit=visit)[columns].set_axis(copied.index)
            write_csv(pd.concat([copied, assessed], axis=1), target, header=rows == 0)
            flags = assessed["flag"].to_numpy()
            causes.add(detector, inputs, flags)
            rows += len(flags)
            flagged += int(flags.sum())
        if rows == 0:
            write_csv(pd.DataFrame(columns=[*keep, *columns]), target)
    approximate = " The GP is approximate, on inducing points." if detector.scorer.report().is_approximate else ""
    tell(f"Flagged {flagged:,} of {rows:,} rows at {promise}.{approximate}")
    if map_files:
        tell(f"Wrote {map_files.count:,} overlay(s) to {maps}.")
    causes.warn(rows)
