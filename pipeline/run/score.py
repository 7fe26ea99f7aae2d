"""Score a file with a saved detector, a chunk of rows at a time."""

import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from pipeline.analysis.detection.detector import COLUMNS, Detector
from pipeline.datasets.array_files import feature_frames, is_array_file
from pipeline.datasets.tables.cells import ReadOptions
from pipeline.datasets.tables.reader import TableReader
from pipeline.errors import InputError
from pipeline.files import atomic_write
from pipeline.progress import progress
from pipeline.text import write_csv

# The features of a chunk, and the columns to copy beside its results.
Chunks = Iterator[tuple[pd.DataFrame, pd.DataFrame]]


def load(path: Path, model: str | None) -> Detector:
    try:
        own = pkgutil.resolve_name(model)() if model else None
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"--model {model} cannot be imported and called: {error}") from error
    return Detector.load(path, own)


def _array_chunks(detector: Detector, path: Path, array: str | None, keep: Sequence[str]) -> Chunks:
    names = list(detector.encoder.numeric)
    if keep or names != list(map(str, range(len(names)))):
        raise InputError(f"{path} has no column names, which {'--keep' if keep else 'this detector'} needs")
    for frame in feature_frames(path, array):
        if frame.shape[1] != len(names):
            raise InputError(f"{path} has {frame.shape[1]} features, but the detector was fitted on {len(names)}")
        yield frame, frame[[]]


def _table_chunks(detector: Detector, path: Path, options: ReadOptions, keep: Sequence[str]) -> Chunks:
    reader = TableReader(path, options, list(detector.encoder.numeric))
    places = dict(zip(keep, reader.locate(keep), strict=True))
    for frame, chunk in reader.frames(detector.encoder.numeric):
        yield frame, pd.DataFrame({name: chunk.columns[place] for name, place in places.items()}, index=frame.index)
    for note in reader.notes:
        print(note, file=sys.stderr)


def score_file(
    detector: Detector,
    path: Path,
    out: Path | None,
    *,
    false_alarm_rate: float | None = None,
    keep: Sequence[str] = (),
    array: str | None = None,
    options: ReadOptions | None = None,
) -> None:
    """Writes one row for each row read, in order. `out` appears only when it is whole."""
    rate = detector.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
    if shortage := detector.shortage(rate):
        print(f"warning: {shortage}", file=sys.stderr)
    if out is not None and out.resolve() == path.resolve():
        raise InputError(f"--out would overwrite {path}, the file to score")
    keep = list(dict.fromkeys(keep))
    if is_array_file(path):
        chunks = _array_chunks(detector, path, array, keep)
    else:
        chunks = _table_chunks(detector, path, options or ReadOptions(), keep)
    rows = flagged = 0
    with ExitStack() as stack:
        target = sys.stdout
        if out is not None:
            target = stack.enter_context(stack.enter_context(atomic_write(out)).open("w", encoding="utf-8", newline=""))
        for frame, copied in progress(chunks, "chunks"):
            assessed = detector.assess(frame, rate)
            write_csv(pd.concat([copied, assessed], axis=1), target, header=rows == 0)
            rows, flagged = rows + len(frame), flagged + int(assessed["flag"].sum())
        if rows == 0:
            write_csv(pd.DataFrame(columns=[*keep, *COLUMNS]), target)
    approximate = " The GP is approximate, on inducing points." if detector.about["kind"] == "inducing" else ""
    print(f"Flagged {flagged:,} of {rows:,} rows at a false-alarm rate of {rate:g}.{approximate}", file=sys.stderr)
