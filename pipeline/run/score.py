"""Score a file with a saved detector, a chunk of rows at a time."""

import pkgutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import pandas as pd

from pipeline.datasets.rows.opening import open_rows
from pipeline.datasets.rows.source import ReadOptions
from pipeline.datasets.schema import are_positions
from pipeline.detection.detector import COLUMNS, Detector
from pipeline.detection.loading import open_detector
from pipeline.errors import InputError
from pipeline.files import atomic_write
from pipeline.progress import progress
from pipeline.text import write_csv


def load(path: Path, model: str | None, modules: Sequence[str] = ()) -> Detector:
    try:
        for module in modules:
            import_module(module)
        own = pkgutil.resolve_name(model)() if model else None
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"the code that --model or --import names cannot be imported and called: {error}") from error
    return open_detector(path, own)


def require_other_file(out: Path | None, path: Path, role: str) -> None:
    if out is not None and out.is_file() and path.exists() and out.samefile(path):
        raise InputError(f"--out would overwrite {path}, {role}")


def score_file(
    detector: Detector,
    path: Path,
    out: Path | None,
    *,
    false_alarm_rate: float | None = None,
    keep: Sequence[str] = (),
    options: ReadOptions | None = None,
) -> None:
    """Writes one row for each row read, in order. `out` appears only when it is whole."""
    rate = detector.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
    if shortage := detector.calibration.shortage(rate):
        print(f"warning: {shortage}", file=sys.stderr)
    require_other_file(out, path, "the file to score")
    keep, schema = list(dict.fromkeys(keep)), detector.schema
    rows = flagged = 0
    with ExitStack() as stack:
        opened = open_rows(path, options or ReadOptions(), schema.names, as_table=not are_positions(schema.names))
        source, target = stack.enter_context(opened), sys.stdout
        if out is not None:
            target = stack.enter_context(stack.enter_context(atomic_write(out)).open("w", encoding="utf-8", newline=""))
        for frame, copied in progress(source.frames(schema, keep), "chunks"):
            assessed = detector.assess(frame, rate)
            write_csv(pd.concat([copied, assessed], axis=1), target, header=rows == 0)
            rows, flagged = rows + len(frame), flagged + int(assessed["flag"].sum())
        if rows == 0:
            write_csv(pd.DataFrame(columns=[*keep, *COLUMNS]), target)
    if source.remarks:
        print(source.note, file=sys.stderr)
    approximate = " The GP is approximate, on inducing points." if detector.scorer.is_approximate else ""
    print(f"Flagged {flagged:,} of {rows:,} rows at a false-alarm rate of {rate:g}.{approximate}", file=sys.stderr)
