"""What a target column holds, and classes as the outputs of a regression."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.inputs.tables.schema import is_numeric
from pipeline.support.errors import InputError, require_choice

_MOST_NUMBERED_CLASSES = 20


def _holds_classes(y: pd.Series) -> bool:
    if not is_numeric(y):
        return True
    return bool((y % 1 == 0).all()) and y.nunique() <= min(_MOST_NUMBERED_CLASSES, len(y) / 4)


def task_of(y: pd.Series | None, task: str) -> str:
    """none, regression or classification. Under `auto`, text or a few repeated whole numbers are classes."""
    require_choice("task", task, ["auto", "regression", "classification"])
    if y is None:
        return "none"
    if y.isna().any() or (is_numeric(y) and np.isinf(y).any()):
        raise InputError("the target has missing or infinite values")
    distinct = y.nunique()
    if task == "auto":
        task = "classification" if _holds_classes(y) else "regression"
    if task == "regression" and not is_numeric(y):
        raise InputError(f"regression needs a numeric target, and this one holds {y.iloc[0]!r}")
    if task == "classification" and distinct > max(_MOST_NUMBERED_CLASSES, len(y) / 2):
        raise InputError(f"the target has {distinct} classes in {len(y)} rows; is it an identifier, or a number?")
    return task


def doubt_of_task(y: pd.Series | None, task: str, prefix: str = "") -> str:
    """A note, if the target is taken for a number by default and looks like numbered classes."""
    if y is None or task != "auto" or task_of(y, task) != "regression" or (y % 1 != 0).any():
        return ""
    distinct = y.nunique()
    are_repeated = 2 * distinct <= len(y)
    fill_their_range = distinct >= 0.9 * (y.max() - y.min())
    if distinct <= _MOST_NUMBERED_CLASSES or not (are_repeated and fill_their_range):
        return ""
    return (
        f"The target's {distinct} whole numbers are taken as a quantity to regress. "
        f"If they name classes, set {prefix}task=classification."
    )


def regression_outputs(y: Tensor | None, rows: int) -> Tensor:
    """Classes become ±1, with one output for two classes and one each for more. No target becomes zeros."""
    if y is None:
        return torch.zeros(rows, 1, dtype=torch.float64)
    if y.is_floating_point():
        return y[:, None]
    signs = 2.0 * torch.nn.functional.one_hot(y).double() - 1
    return signs[:, 1:] if signs.shape[1] == 2 else signs
