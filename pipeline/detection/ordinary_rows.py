"""All rows that a table's detector was given. It keeps them, so that `update` can fit on more."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from pipeline.core.storage import Tensors, from_json_tensor, json_tensor, prefixed, section
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.learner import Learner
from pipeline.detection.prediction import plain_label
from pipeline.inputs.tables.schema import is_numeric

_TABLES = ("x", "y", "groups", "time", "calibration")


def _packed(frame: pd.DataFrame) -> Tensors:
    """One matrix, which holds for a column of labels their places in a list."""
    labels = {}
    cells = np.empty(frame.shape)
    for place, (name, values) in enumerate(frame.items()):
        if is_numeric(values):
            cells[:, place] = values.to_numpy(float)
        else:
            cells[:, place], distinct = pd.factorize(values)
            labels[name] = list(map(plain_label, distinct))
    return {"cells": torch.from_numpy(cells), "about": json_tensor([list(frame), labels])}


def _unpacked(state: Tensors) -> pd.DataFrame:
    names, labels = from_json_tensor(state["about"])
    frame = pd.DataFrame(state["cells"].numpy(), columns=names)
    for name, distinct in labels.items():
        # A missing label has the place −1.
        frame[name] = np.array([*distinct, None], object)[frame[name].astype(int)]
    return frame


@dataclass
class OrdinaryRows(Learner):
    """Typed rows, with what was given for each. A Series has the name of its column, if it had one.

    If the fit has `found` the groups or the time by itself, that tells how.
    """

    stable_name = "ordinary rows"

    x: pd.DataFrame
    y: pd.Series | None = None
    groups: pd.Series | None = None
    time: pd.Series | None = None
    calibration: pd.DataFrame | None = None
    found: str = ""

    @property
    def grouping(self) -> Grouping | None:
        if self.groups is None and self.time is None:
            return None
        return replace(Grouping.of(self.groups, self.time), found=self.found)

    def extended(self, more: "OrdinaryRows") -> "OrdinaryRows":
        """`more` has groups and time where these have, and may lack the target."""
        changed = {"x": pd.concat([self.x, more.x], ignore_index=True)}
        for name in ("y", "groups", "time"):
            old, new = getattr(self, name), getattr(more, name)
            if old is not None:
                added = [np.nan] * len(more.x) if new is None else list(new)
                changed[name] = pd.Series([*old, *added], name=old.name)
        return replace(self, **changed)

    def settings(self) -> dict[str, Any]:
        series = {name: getattr(self, name) for name in ("y", "groups", "time")}
        names = {name: values.name and str(values.name) for name, values in series.items() if values is not None}
        return names | {"found": self.found}

    def saved_state(self) -> Tensors:
        state: Tensors = {}
        for name in _TABLES:
            table = getattr(self, name)
            if table is not None:
                state |= prefixed(name, _packed(table.to_frame(name) if isinstance(table, pd.Series) else table))
        return state

    @classmethod
    def restored(cls, settings: dict[str, Any], state: Tensors | None) -> Self:
        parts = {name: section(name, state or {}) for name in _TABLES}
        tables = {name: _unpacked(part) for name, part in parts.items() if part or name == "x"}
        series = {name: tables[name][name].rename(settings[name]) for name in _TABLES if name in settings}
        return cls(**tables | series, found=settings.get("found", ""))
