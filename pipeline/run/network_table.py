"""RGPR's table from Python, for networks that no command line can name."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

import pipeline.run
from pipeline.run.results.loaded import RunResult
from pipeline.stages.classifier_table.users_data import FROM_PYTHON


def rgpr_table(
    networks: nn.Module | Sequence[nn.Module],
    train: Any,
    test: Any,
    *overrides: str,
    ood: Mapping[str, Any],
    validation: Any = None,
    outliers: Any = None,
    layers: str | Sequence[str] = "auto",
    track: bool = True,
) -> RunResult:
    """Compare MAP, Laplace, RGPR and the other rows of RGPR's table on your trained classifiers.

    Parameters
    ----------
    networks : torch.nn.Module, or a list of them
        Each takes one tensor of real numbers, and ends in a linear layer. Several also give an ensemble, and a spread.
    train, test : (x, y) or DataLoader
        The inputs that they were trained on, and held-out ones, with their class indices. All is held in memory.
    *overrides : str
        As for `run`, such as "stage.settings.runs=1".
    ood : dict
        Each OOD set's inputs under its name, in the shape and scaling of the training inputs.
    validation : (x, y) or DataLoader, optional
        For tuning. By default a fifth of `test` serves, 2,000 inputs at most, and is not tested on.
    outliers : array or DataLoader, optional
        For the rows that are tuned with noise. By default, images get smooth noise, and other inputs no such rows.
    layers : "auto" or list of str
        The modules whose outputs RGPR reads beside the input. By default, each block.
    track : bool
        Whether to log the run to MLflow.

    Returns
    -------
    RunResult
        Its `tables` include "rgpr_table", with the means over the OOD sets, and "by_set".
    """
    given = {
        "networks": list(networks) if isinstance(networks, Sequence | nn.ModuleList) else [networks],
        "train": train,
        "test": test,
        "ood": ood,
        "validation": validation,
        "outliers": outliers,
        "layers": layers,
    }
    with FROM_PYTHON.giving(given):
        return pipeline.run("experiment=rgpr_table", "dataset=classifiers_from_python", *overrides, track=track)  # type: ignore[operator]
