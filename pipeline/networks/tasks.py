"""What a network's outputs mean."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pipeline.networks.arguments import unwrapped
from pipeline.support.warning import warn

CLASSIFICATION = "classification"
MULTILABEL = "multilabel"
REGRESSION = "regression"
FEATURES = "features"
TASKS = (CLASSIFICATION, MULTILABEL, REGRESSION, FEATURES)

_PROBLEM_TYPES = {
    "single_label_classification": CLASSIFICATION,
    "multi_label_classification": MULTILABEL,
    "regression": REGRESSION,
}
# Fewer outputs may have one sign by chance.
_FEWEST_FOR_A_SIGN = 20


def declared_task(network: nn.Module) -> str | None:
    """That of a Hugging Face model's config, where one label means regression."""
    config = getattr(unwrapped(network), "config", None)
    problem_type = getattr(config, "problem_type", None)
    if problem_type in _PROBLEM_TYPES:
        return _PROBLEM_TYPES[problem_type]
    return REGRESSION if getattr(config, "num_labels", None) == 1 else None


def _task_of_targets(y: Tensor, outputs: int) -> str | None:
    """None unless there is a target for each output."""
    y = y.cpu().double().reshape(len(y), -1)
    if y.shape[1] != outputs:
        return None
    are_binary = ((y == 0) | (y == 1)).all()
    if outputs == 1:
        return CLASSIFICATION if are_binary or (y.abs() == 1).all() else REGRESSION
    are_probabilities = ((y >= 0) & (y <= 1)).all() and ((y.sum(1) - 1).abs() <= 1e-2).all()
    if are_probabilities:
        return CLASSIFICATION
    return MULTILABEL if are_binary else REGRESSION


def task_of_network(network: nn.Module, outputs: Tensor, y: Tensor | None) -> str:
    """By the targets y of some training inputs, or else by the network's config, or else by its `outputs` for them."""
    if not outputs.shape[1]:
        return FEATURES
    task = None if y is None else _task_of_targets(y, outputs.shape[1])
    if task is None:
        task = declared_task(network)
    if task is not None:
        return task
    if outputs.shape[1] == 1 and len(outputs) >= _FEWEST_FOR_A_SIGN and len(outputs.sign().unique()) == 1:
        warn(
            "the network's one output never changes its sign, and so is taken for a regression. "
            'If it is a logit, set task="classification"'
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
    if task == REGRESSION:
        return pd.Series(outputs.tolist(), dtype=object).to_numpy()
    labels = [is_present.nonzero()[:, 0].tolist() for is_present in outputs > 0]
    return pd.Series(labels, dtype=object).to_numpy()
