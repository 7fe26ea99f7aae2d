"""Put a file before a saved detector: each row's score, or the whole file's drift."""

import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from pipeline.datasets.rows.opening import open_rows
from pipeline.datasets.rows.source import ReadOptions, RowSource
from pipeline.datasets.schema import are_positions
from pipeline.detection.calibration import COLUMNS
from pipeline.detection.detector import Detector
from pipeline.detection.drift import drift
from pipeline.detection.loading import open_detector
from pipeline.detection.reasons import reasons
from pipeline.support.errors import InputError
from pipeline.support.files import atomic_write
from pipeline.support.progress import progress
from pipeline.support.text import listed, write_csv

_SAMPLED_ROWS = 200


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


@contextmanager
def _opened(
    detector: Detector, path: Path, out: Path | None, options: ReadOptions
) -> Iterator[tuple[RowSource, TextIO]]:
    """`out` appears only when it is whole."""
    require_other_file(out, path, "the file to score")
    names = detector.schema.names
    with ExitStack() as stack:
        source, target = stack.enter_context(open_rows(path, options, names, not are_positions(names))), sys.stdout
        if out is not None:
            target = stack.enter_context(stack.enter_context(atomic_write(out)).open("w", encoding="utf-8", newline=""))
        yield source, target
    if source.remarks:
        print(source.note, file=sys.stderr)


def _common_cause(detector: Detector, sample: pd.DataFrame, rate: float, flagged_share: float) -> str:
    """From a random sample of the flagged rows."""
    found = reasons(detector, sample, rate)
    column, count = next(iter(found["column"].value_counts().items()))
    if not column or flagged_share * count / len(sample) <= 0.5:
        return ""
    example = found["reason"][found["column"] == column].iloc[0]
    return f"most rows are flagged for the column {column!r}, as in: {example}. Has its unit or its coding changed?"


def score_file(
    detector: Detector,
    path: Path,
    out: Path | None,
    *,
    false_alarm_rate: float | None = None,
    keep: Sequence[str] = (),
    explain: bool = False,
    options: ReadOptions | None = None,
) -> None:
    """Writes one row for each row read, in order."""
    rate = detector.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
    if shortage := detector.calibration.shortage(rate):
        print(f"warning: {shortage}", file=sys.stderr)
    keep, rows, flagged = list(dict.fromkeys(keep)), 0, 0
    sample, random = None, np.random.default_rng(0)
    with _opened(detector, path, out, options or ReadOptions()) as (source, target):
        for frame, copied in progress(source.frames(detector.schema, keep), "chunks"):
            assessed = detector.assess(frame, rate)
            odd = frame[flags := assessed["flag"].to_numpy()]
            if explain:
                assessed["reason"] = ""
                assessed.loc[flags, "reason"] = reasons(detector, odd, rate)["reason"].to_numpy()
            write_csv(pd.concat([copied, assessed], axis=1), target, header=rows == 0)
            rows, flagged = rows + len(frame), flagged + len(odd)
            # The rows with the least random keys are a fair sample of all so far.
            sample = pd.concat([sample, odd.set_axis(random.random(len(odd)))]).sort_index().iloc[:_SAMPLED_ROWS]
        if rows == 0:
            write_csv(pd.DataFrame(columns=[*keep, *COLUMNS, *["reason"] * explain]), target)
    approximate = " The GP is approximate, on inducing points." if detector.scorer.is_approximate else ""
    print(f"Flagged {flagged:,} of {rows:,} rows at a false-alarm rate of {rate:g}.{approximate}", file=sys.stderr)
    if flagged > max(1, rows / 2) and (cause := _common_cause(detector, sample, rate, flagged / rows)):
        print(f"warning: {cause}", file=sys.stderr)


def drift_file(detector: Detector, path: Path, out: Path | None, options: ReadOptions) -> None:
    """Prints the answer, and writes a row for each column, the most changed first."""
    with _opened(detector, path, out, options) as (source, target):
        x = source.read(detector.schema)
        found, level = drift(detector, x), detector.false_alarm_rate
        columns = found.columns.sort_values("p_value", kind="stable")
        print(_drift_in_words(found.p_value, columns, len(x), level), end="\n" if out else "\n\n")
        write_csv(columns.reset_index(), target)


def _drift_in_words(p_value: float, columns: pd.DataFrame, rows: int, level: float) -> str:
    answer = "Drift" if p_value <= level else "No drift found"
    answer += f" in {rows:,} rows: p = {p_value:.2g}, at the level {level:g}."
    if columns.empty:
        return f"{answer} This detector holds no training rows to compare columns with; fit it again for that."
    if p_value > level:
        return answer
    changed = columns.index[columns["p_value"] <= level].tolist()
    return f"{answer} " + (f"Changed: {listed(changed)}." if changed else "No single column shows it; the scores do.")
