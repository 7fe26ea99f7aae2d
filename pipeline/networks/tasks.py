"""What a network's outputs mean."""

import warnings

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pipeline.networks.arguments import unwrapped

CLASSIFICATION, MULTILABEL, REGRESSION, FEATURES = TASKS = ("classification", "multilabel", "regression", "features")
_PROBLEM_TYPES = {
    "single_label_classification": CLASSIFICATION,
    "multi_label_classification": MULTILABEL,
    "regression": REGRESSION,
}
_FEWEST_FOR_A_SIGN = 20


def declared_task(network: nn.Module) -> str | None:
    """That of a Hugging Face model's config, where one label means regression."""
    config = getattr(unwrapped(network), "config", None)
    usual = REGRESSION if getattr(config, "num_labels", None) == 1 else None
    return _PROBLEM_TYPES.get(getattr(config, "problem_type", None) or "", usual)


def _task_of_targets(y: Tensor, width: int) -> str | None:
    y = y.cpu().double().reshape(len(y), -1)
    are_binary, are_shares = ((y == 0) | (y == 1)).all(), ((y >= 0) & (y <= 1)).all()
    if y.shape[1] != width:
        return None
    if width == 1:
        return CLASSIFICATION if are_binary or (y.abs() == 1).all() else REGRESSION
    if are_shares and ((y.sum(1) - 1).abs() <= 1e-2).all():
        return CLASSIFICATION
    return MULTILABEL if are_binary else REGRESSION


def task_of_network(network: nn.Module, outputs: Tensor, y: Tensor | None) -> str:
    """By the targets y of some training inputs, or else by the network's config, or else by its `outputs` for them."""
    if not outputs.shape[1]:
        return FEATURES
    if task := (None if y is None else _task_of_targets(y, outputs.shape[1])) or declared_task(network):
        return task
    if outputs.shape[1] == 1 and len(outputs) >= _FEWEST_FOR_A_SIGN and len(outputs.sign().unique()) == 1:
        warnings.warn(
            "the network's one output never changes its sign, and so is taken for a regression. "
            'If it is a logit, set task="classification"',
            stacklevel=4,
        )
        return REGRESSION
    return CLASSIFICATION


def class_logits(outputs: Tensor) -> Tensor:
    """A single logit f stands for the two classes' logits ∓f/2."""
    return torch.cat([-outputs / 2, outputs / 2], 1) if outputs.shape[1] == 1 else outputs


def predicted(outputs: Tensor, task: str) -> np.ndarray:
    """For each input a class, a value, or a list of labels or of values."""
    if task == FEATURES:
        return np.full(len(outputs), np.nan)
    if task == CLASSIFICATION:
        return class_logits(outputs).argmax(1).numpy()
    if task == REGRESSION and outputs.shape[1] == 1:
        return outputs[:, 0].numpy()
    lists = outputs.tolist() if task == REGRESSION else [own.nonzero()[:, 0].tolist() for own in outputs > 0]
    return pd.Series(lists, dtype=object).to_numpy()
