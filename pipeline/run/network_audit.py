"""The audit of a network from Python, whose objects no command line can name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pipeline.run
from pipeline.auditing.network_data import FROM_PYTHON, NetworkData
from pipeline.encoders.hub import locate
from pipeline.networks.tasks import TASKS
from pipeline.run.results.loaded import RunResult
from pipeline.support.errors import require_choice


def audit(
    network: Any,
    inputs: Any,
    *overrides: str,
    ood: Any = None,
    ood_sets: Mapping[str, Any] | None = None,
    classes: Any = None,
    groups: Any = None,
    time: Any = None,
    layers: str | Sequence[str] = "auto",
    task: str = "auto",
    track: bool = True,
) -> RunResult:
    """Compare all scorers and layers of a network on your inputs, and save the detector that does best.

    Parameters
    ----------
    network : torch.nn.Module, str or Path
        As for `NetworkDetector`.
    inputs
        Ordinary inputs, in any form that `NetworkDetector` takes. Some of them set the threshold, so the network
        must not have been trained on them. Of more than 10,000, that many are taken at random.
    *overrides : str
        As for `run`, such as "stage.false_alarm_rate=0.01".
    ood : optional
        Inputs known to be OOD. Without any, classes are held out, and pictures and texts are also shifted.
    ood_sets : dict, optional
        Several sets of such inputs, each under its name.
    classes : array of shape (inputs,), optional
        By default, the batches' targets or a folder's subfolders.
    groups, time : array of shape (inputs,), optional
        As for `NetworkDetector.fit`.
    layers : "auto" or list of str
        The modules whose outputs are read. By default, each block.
    task : str
        What the network's outputs are, as for `NetworkDetector`.
    track : bool
        Whether to log the run to MLflow.

    Returns
    -------
    RunResult
        Its `folder` holds report.html, and the detector for `load_detector(folder, network)`.
    """
    require_choice("task", task, ["auto", *TASKS])
    sets = ({} if ood is None else {"OOD": ood}) | dict(ood_sets or {})
    if isinstance(network, str | Path):
        network = locate(network)
    data = NetworkData(network, inputs, sets, classes=classes, groups=groups, time=time, layers=layers, task=task)
    with FROM_PYTHON.giving(data):
        return pipeline.run("experiment=audit", "dataset=from_python", *overrides, track=track)  # type: ignore[operator]
