"""Continual learning by replay from a posterior's own certainty (Section E.3)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pipeline.analysis.sampling import rejection_sample
from pipeline.core.tensors import as_training_data
from pipeline.inference.posterior import Posterior, as_posterior
from pipeline.support.errors import InputError, require_count


@dataclass(frozen=True)
class ReplayStep:
    """The posterior after a task, and the points that stood in for the tasks before it."""

    posterior: Posterior
    x_replayed: Tensor
    y_replayed: Tensor


def replay(
    fit: Callable[[Tensor, Tensor], Posterior],
    tasks: Iterable[tuple[Any, Any]],
    bounds: Any,
    *,
    per_task: int = 20,
    energy: str = "variance",
    temperature: float = 0.01,
    seed: int = 0,
) -> list[ReplayStep]:
    """Learn tasks in turn, with inputs that the last posterior is certain about in place of the earlier data.

    Those are drawn by `rejection_sample`, and labelled with that posterior's mean. A sampled posterior keeps its
    weight draws alone, so no data outlive their task.

    Parameters
    ----------
    fit : callable
        `fit(x, y)` returns a posterior. It sees the new task and the replayed points.
    tasks : iterable of (x, y)
        With x of shape (points, features), and y of shape (points,).
    bounds : array of shape (features, 2)
        The lowest and highest value of each feature.
    per_task : int
        The replayed points for each earlier task.
    energy : {"variance", "std", "log_density"}
        A posterior's energy E: σ², σ or −log(1 − σ²).
    temperature : float
        T. The lower it is, the closer the samples keep to the least energy.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    list of ReplayStep
        For each task, the `posterior` after it, and its `x_replayed` and `y_replayed`.
    """
    require_count("per_task", per_task)
    steps: list[ReplayStep] = []
    for index, task in enumerate(tasks):
        x, y = as_training_data(*task)
        x_replayed, y_replayed = x[:0], y[:0]
        if steps:
            last = steps[-1].posterior
            count = per_task * index
            samples = rejection_sample(last, bounds, count, energy=energy, temperature=temperature, seed=seed + index)
            x_replayed = samples.x
            y_replayed = last.predict(x_replayed).mean
            if x.shape[1] != x_replayed.shape[1]:
                raise InputError(f"task {index + 1} has {x.shape[1]} features, not {x_replayed.shape[1]}")
        posterior = as_posterior(fit(torch.cat([x_replayed, x]), torch.cat([y_replayed, y])))
        steps.append(ReplayStep(posterior.without_data(), x_replayed, y_replayed))
    if not steps:
        raise InputError("replay needs at least one task")
    return steps
