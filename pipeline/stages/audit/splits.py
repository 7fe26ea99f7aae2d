"""Separate rows for training, selection, calibration and the report, and the OOD rows that go with them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.datasets.user_data import UserData
from pipeline.detection.calibration import rows_to_flag
from pipeline.detection.encoding import is_numeric
from pipeline.errors import InputError
from pipeline.text import as_label

PARTS = ("selection", "report")
_FEWEST_ROWS = 20
_MOST_ROWS_A_PART = 2000
_SHIFTS = {"synthetic near": 1.0, "synthetic far": 5.0}
_FEWEST_IN_CLASS = 10


@dataclass(frozen=True)
class Fold:
    """A class to treat as OOD, by a fit of its own that never sees it. Values are positions of rows."""

    train: np.ndarray
    inside: dict[str, np.ndarray]
    outside: dict[str, np.ndarray]


@dataclass(frozen=True)
class Splits:
    """`rows` maps train, selection, calibration and report to positions. `ood` maps each set to its `PARTS`."""

    rows: dict[str, np.ndarray]
    ood: dict[str, dict[str, pd.DataFrame]]
    folds: dict[str, Fold]
    notes: list[str]


def shifted(x: pd.DataFrame, train: pd.DataFrame, strength: float, random: np.random.Generator) -> pd.DataFrame:
    """Numbers gain normal noise of `strength` training sds. Categories are redrawn with probability strength/2."""
    columns = {}
    for name, values in x.items():
        if is_numeric(values):
            columns[name] = values + strength * np.nan_to_num(train[name].std()) * random.standard_normal(len(x))
        else:
            others = random.choice(train[name].unique(), len(x))
            columns[name] = values.astype(object).mask(random.random(len(x)) < strength / 2, others)
    return pd.DataFrame(columns)


def _halves(count: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    chosen = random.permutation(count)[: 2 * _MOST_ROWS_A_PART]
    return dict(zip(PARTS, np.split(chosen, [len(chosen) // 2]), strict=True))


def _class_folds(y: pd.Series, rows: dict[str, np.ndarray], count: int, random: np.random.Generator) -> dict[str, Fold]:
    labels = y.map(as_label).to_numpy()
    usable = np.concatenate([rows["train"], *(rows[part] for part in PARTS)])
    # In order of appearance, so that renaming the classes changes nothing.
    classes = [label for label in pd.unique(labels) if (labels[usable] == label).sum() >= _FEWEST_IN_CLASS]
    folds = {}
    for place in sorted(random.permutation(len(classes))[: count if len(classes) >= 3 else 0]):
        is_out = labels == classes[place]
        spare = rows["train"][is_out[rows["train"]]]
        halves = _halves(len(spare), random)
        outside = {part: np.concatenate([rows[part][is_out[rows[part]]], spare[halves[part]]]) for part in PARTS}
        inside = {part: rows[part][~is_out[rows[part]]] for part in PARTS}
        if all(map(len, [*inside.values(), *outside.values()])):
            folds[f"class {classes[place]}"] = Fold(rows["train"][~is_out[rows["train"]]], inside, outside)
    return folds


def split(data: UserData, task: str, false_alarm_rate: float, class_folds: int, seed: int) -> Splits:
    """15% of the rows select, 20% calibrate and 20% are reported on, each at most 2,000. The rest train."""
    count, random = len(data.x), np.random.default_rng(seed)
    if count < _FEWEST_ROWS:
        raise InputError(f"an audit needs at least {_FEWEST_ROWS} in-distribution rows, and there are {count}")
    selection, fifth = (min(round(share * count), _MOST_ROWS_A_PART) for share in (0.15, 0.2))
    calibration = max(fifth, min(rows_to_flag(false_alarm_rate), count // 3))
    pieces = np.split(random.permutation(count), np.cumsum([selection, calibration, fifth]))
    rows = dict(zip(("selection", "calibration", "report", "train"), pieces, strict=True))
    notes = [
        f"Rows: {len(rows['train']):,} train, {selection:,} choose the detector, {calibration:,} calibrate it, "
        f"and {fifth:,} give the reported figures."
    ]
    ood, folds = {}, {}
    for name, frame in data.ood.items():
        if len(frame) < 2:
            raise InputError(f"the OOD set {name} needs at least two rows: one to choose on and one to report on")
        ood[name] = {part: frame.iloc[half] for part, half in _halves(len(frame), random).items()}
        sizes = " and ".join(f"{len(half):,}" for half in ood[name].values())
        notes.append(f"Of the {len(frame):,} OOD rows in {name}, {sizes} serve for the choice and for the report.")
    if data.needs_shifts:
        train = data.x.iloc[rows["train"]]
        for name, strength in _SHIFTS.items():
            ood[name] = {part: shifted(data.x.iloc[rows[part]], train, strength, random) for part in PARTS}
        notes.append(
            "The synthetic sets are held-out rows with noise of 1 sd (near) and 5 sd (far), not real OOD data."
        )
    if not data.ood and data.y is not None and task == "classification":
        folds = _class_folds(data.y, rows, class_folds, random)
    if folds:
        notes.append(
            f"{', '.join(folds)}: each is OOD to a separate fit without it. The saved detector knows them all."
        )
    return Splits(rows, ood, folds, notes)
