"""Separate rows for training, selection, calibration and the report, and the OOD rows that go with them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from pipeline.core.tensors import taken
from pipeline.detection.calibration.conformal import require_rows_for, rows_to_flag
from pipeline.detection.calibration.grouping import COPIES, GROUPS, TIME, Grouping
from pipeline.detection.fitting import Examples
from pipeline.inputs.tables.copies import first_rows
from pipeline.inputs.user_data import UserData
from pipeline.support.errors import InputError
from pipeline.support.text import as_label

PARTS = ("selection", "report")
_FEWEST_ROWS = 20
_FEWEST_GROUPS = 4
_MOST_ROWS_A_PART = 2000
_FEWEST_IN_CLASS = 10
_RUNS = 20
_HELD_OUT = {
    GROUPS: "No group is in more than one of these parts, so the figures are for new groups.",
    TIME: "These parts follow each other in time, so the figures are for the latest rows.",
}
Parts = dict[str, Any]


class Shifted(NamedTuple):
    """OOD sets that were made from held-out rows, and what was done to each."""

    sets: dict[str, Parts]
    descriptions: dict[str, str]

    @classmethod
    def of_parts(cls, made: dict[str, dict[str, Any]], descriptions: dict[str, str]) -> "Shifted":
        """From each part's sets. A set needs two rows in each."""
        names = [name for name in made["report"] if all(len(made[part].get(name, ())) > 1 for part in PARTS)]
        return cls({name: {part: made[part][name] for part in PARTS} for name in names}, descriptions)


class Splittable(Protocol):
    """What a split needs of an audit's subject."""

    @property
    def data(self) -> UserData: ...

    def shifted(self, rows: dict[str, np.ndarray], random: np.random.Generator) -> Shifted: ...

    def sets_among(self, inputs: Any, seed: int) -> np.ndarray | None: ...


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
    ood: dict[str, Parts]
    folds: dict[str, Fold]
    notes: list[str]
    # What each set is, where its name does not say.
    descriptions: dict[str, str]


def _halves(count: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    chosen = random.permutation(count)[: 2 * _MOST_ROWS_A_PART]
    return dict(zip(PARTS, np.split(chosen, [len(chosen) // 2]), strict=True))


def _dependent_halves(count: int, sets: np.ndarray | None, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Whole `sets` of near-duplicates, or else runs of neighbouring rows, go to one half or the other."""
    labels = np.arange(count) * min(count, _RUNS) // count if sets is None else sets
    is_first = random.permutation(labels.max() + 1)[labels] % 2 == 0
    halves = (random.permutation(np.flatnonzero(is_taken))[:_MOST_ROWS_A_PART] for is_taken in (is_first, ~is_first))
    return dict(zip(PARTS, halves, strict=True))


def _class_folds(
    y: pd.Series, groups: np.ndarray, rows: dict[str, np.ndarray], count: int, random: np.random.Generator
) -> dict[str, Fold]:
    labels = y.map(as_label).to_numpy()
    usable = np.concatenate([rows["train"], *(rows[part] for part in PARTS)])
    # In order of appearance, so that renaming the classes changes nothing.
    classes = [label for label in pd.unique(labels) if (labels[usable] == label).sum() >= _FEWEST_IN_CLASS]
    chosen = random.permutation(len(classes))[:count]
    if len(classes) < 3:
        return {}
    folds = {}
    for place in sorted(chosen):
        is_out = labels == classes[place]
        spare = rows["train"][is_out[rows["train"]]]
        train = rows["train"][~np.isin(groups[rows["train"]], groups[spare])]
        spare = spare[first_rows(groups[spare])]
        halves = _halves(len(spare), random)
        outside = {part: np.concatenate([rows[part][is_out[rows[part]]], spare[halves[part]]]) for part in PARTS}
        inside = {part: rows[part][~is_out[rows[part]]] for part in (*PARTS, "calibration")}
        if all(map(len, [train, *inside.values(), *outside.values()])):
            folds[f"class {classes[place]}"] = Fold(train, inside, outside)
    return folds


def _parts(grouping: Grouping, false_alarm_rate: float, random: np.random.Generator) -> dict[str, np.ndarray]:
    queue = grouping.queue(random.permutation)
    count = len(queue)
    if count < _FEWEST_ROWS:
        raise InputError(f"an audit needs at least {_FEWEST_ROWS} in-distribution rows, and there are {count}")
    if len(grouping.sizes) < _FEWEST_GROUPS:
        raise InputError(
            f"dataset.{grouping.kind} has {len(grouping.sizes)} distinct value(s), and an audit needs at least "
            f"{_FEWEST_GROUPS}: one each to train, choose, calibrate and report on"
        )
    # Rows that depend on each other tell less, so more are held out, and some of those are drawn.
    most = _MOST_ROWS_A_PART if grouping.kind == COPIES else count
    fifth = min(round(0.2 * count), most)
    require_rows_for(false_alarm_rate, count // 3)
    # A part ends with the nearest whole group.
    spare = 0 if grouping.kind == COPIES else int(grouping.sizes.max())
    needed = min(rows_to_flag(false_alarm_rate) + spare, count // 3)
    sizes = {"selection": min(round(0.15 * count), most), "calibration": max(fifth, needed), "report": fifth}
    if grouping.kind == TIME:
        sizes = dict(reversed(sizes.items()))
    rows = dict(zip(sizes, grouping.pieces(queue, list(sizes.values())), strict=True))
    train = random.permutation(grouping.rest(np.concatenate(list(rows.values()))))
    if grouping.kind != COPIES:
        most = max(_MOST_ROWS_A_PART, rows_to_flag(false_alarm_rate))
        rows = {part: random.permutation(places)[:most] for part, places in rows.items()}
    return rows | {"train": train}


def _notes_on(rows: dict[str, np.ndarray], grouping: Grouping) -> list[str]:
    counts = {part: f"{len(places):,}" for part, places in rows.items()}
    notes = [
        "Rows: {train} train, {selection} choose the detector, {calibration} calibrate it, "
        "and {report} give the reported figures.".format(**counts)
    ]
    copies = len(grouping.labels) - len(grouping.sizes)
    if grouping.kind != COPIES:
        notes.append(_HELD_OUT[grouping.kind])
    elif copies:
        notes.append(f"Duplicate rows: {copies:,}. They stay on one side of each split, and count once when held out.")
    return notes


def split(subject: Splittable, examples: Examples, false_alarm_rate: float, class_folds: int, seed: int) -> Splits:
    """15% of the rows select, 20% calibrate and 20% are reported on, each at most 2,000. The rest train.

    A row's copies train with it, and are left out if it is held out. Groups stay whole, and in time the report has
    the latest rows. Where rows belong together, so do the OOD rows that are near-duplicates.
    """
    data = subject.data
    grouping = examples.grouping
    copy_groups = examples.representation.copy_groups
    random = np.random.default_rng(seed)
    rows = _parts(grouping, false_alarm_rate, random)
    notes = _notes_on(rows, grouping)
    ood = {}
    for name, given in data.ood.items():
        distinct = first_rows(copy_groups(given))
        if len(distinct) < 2:
            raise InputError(f"the OOD set {name} needs at least two rows: one to choose on and one to report on")
        if grouping.kind == COPIES:
            halves = _halves(len(distinct), random)
        else:
            halves = _dependent_halves(len(distinct), subject.sets_among(taken(given, distinct), seed), random)
        ood[name] = {part: taken(given, distinct[half]) for part, half in halves.items()}
        sizes = " and ".join(f"{len(half):,}" for half in ood[name].values())
        notes.append(f"Of the {len(given):,} OOD rows in {name}, {sizes} serve for the choice and for the report.")
    descriptions: dict[str, str] = {}
    if data.needs_shifts:
        made, descriptions = subject.shifted(rows, random)
        ood |= made
        changes = "; ".join(f"{name}: {descriptions[name]}" for name in made)
        notes.append(f"These sets are held-out rows that were changed, not real OOD data: {changes}.")
    folds = {}
    if not data.ood and data.y is not None and examples.task == "classification":
        copies = grouping.labels if grouping.kind == COPIES else copy_groups(data.x)
        folds = _class_folds(data.y, copies, rows, class_folds, random)
    if folds:
        names = ", ".join(folds)
        notes.append(f"{names}: each is OOD to a separate fit without it. The saved detector knows them all.")
    if not (ood or folds):
        raise InputError("this audit has nothing to detect: give some OOD inputs, or three classes of ten inputs each")
    return Splits(rows, ood, folds, notes, descriptions)
