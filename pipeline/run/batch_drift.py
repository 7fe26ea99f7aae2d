"""Put a file before a saved detector, and say whether the whole of it has drifted."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.detection.detector import Detector
from pipeline.run.input_readers import InputReader
from pipeline.run.score import csv_target, plain_warnings, tell
from pipeline.support.errors import InputError
from pipeline.support.text import listed, write_csv


def _in_words(answer: dict[str, Any], columns: pd.DataFrame) -> str:
    test = f"in {answer['rows']:,} rows: p = {answer['p_value']:.2g}, at the level {answer['level']:g}."
    if answer["drift"]:
        text = f"Drift {test} The largest effect is {answer['effect']:.2f}."
    elif answer["p_value"] <= answer["level"]:
        small = f"The largest effect, {answer['effect']:.2f}, is below {answer['min_effect']:g}."
        text = f"No drift that matters {test} {small}"
    else:
        text = f"No drift found {test}"
    if columns.empty:
        return f"{text} This detector holds no training rows to compare columns with; fit it again for that."
    if not answer["drift"]:
        return text
    if not answer["changed"]:
        return f"{text} No single column shows it; whole rows do."
    return f"{text} Changed: {listed(answer['changed'])}."


def drift_file(
    detector: Detector, path: Path, out: Path | None, reader: InputReader, *, as_json: bool, min_effect: float
) -> bool:
    """Prints the answer, and writes a row for each column, the most changed first. Returns whether it has drifted."""
    if not 0 <= min_effect <= 1:
        raise InputError(f"--min-effect must lie from 0 to 1, not {min_effect:g}")
    with csv_target(reader, path, out) as target, plain_warnings():
        chunks = reader.batch(path, tell)
        rows = sum(map(len, chunks))
        if not rows:
            raise InputError(f"{path} has no rows")
        drift = detector.drift(*chunks)
        level = detector.false_alarm_rate
        columns = drift.columns.sort_values(["p_value", "effect"], ascending=[True, False], kind="stable")
        has_drifted = bool(drift.p_value <= level and drift.effect(level) >= min_effect)
        is_changed = (columns["p_value"] <= level) & (columns["effect"] >= min_effect) & has_drifted
        answer = {
            "drift": has_drifted,
            "p_value": drift.p_value,
            "effect": drift.effect(level),
            "rows": rows,
            "level": level,
            "min_effect": min_effect,
            "changed": columns.index[is_changed].tolist(),
        }
        if as_json:
            json.dump(answer | {"columns": columns.reset_index().to_dict("records")}, target, indent=2)
            target.write("\n")
        if out or not as_json:
            print(_in_words(answer, columns), end="\n" if out else "\n\n")
        if not as_json:
            write_csv(columns.reset_index(), target)
    return has_drifted
