"""Section 8's reverse test: do the inputs that a posterior is certain about look like the data?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from pipeline.analysis.mmd import MMDTest, mmd_test
from pipeline.analysis.sampling import Samples, as_energy, langevin_sample
from pipeline.core.tensors import as_inputs, seeded, with_gradients
from pipeline.core.types import Predictor
from pipeline.support.errors import InputError, require_count

_HELD_OUT_LIMIT = 1000


@dataclass(frozen=True)
class ReverseTest:
    """A small `p_value` means that the posterior is certain about inputs unlike the data.

    `control` is the same test of the chains' starting points. If it rejects too, the cause is not the prior.
    """

    mmd: float
    p_value: float
    control: MMDTest
    temperature: float
    start: Tensor
    samples: Samples


def _spread_over(x: Tensor, count: int) -> Tensor:
    """Rows at even ranks along the first principal axis. A small random pick could fail the test by chance."""
    centred = x - x.mean(0)
    principal_axis = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    order = (centred @ principal_axis).argsort(stable=True)
    count = min(count, len(x))
    ranks = ((torch.arange(count) + 0.5) * len(x) / count).long()
    return x[order[ranks].sort().values]


@with_gradients
def reverse_test(
    posterior: Predictor,
    x_train: Any,
    held_out: Any,
    bounds: Any,
    *,
    count: int = 100,
    temperature: float | None = None,
    steps: int = 600,
    free: Sequence[int] | None = None,
    seed: int = 0,
) -> ReverseTest:
    """Test whether the inputs that a posterior is certain about look like the data.

    It is `mmd_test` between held-out inputs and Langevin samples of exp(−σ²/T). The chains start at training inputs,
    which favours the prior: any drift away is its own doing.

    Parameters
    ----------
    posterior : Posterior
        Its variance must be differentiable in the input.
    x_train, held_out : array of shape (points, features)
        The training inputs, and at least four others of their distribution.
    bounds : array of shape (features, 2)
        The lowest and highest value of each feature that moves. One pair may stand for all.
    count : int
        The number of chains.
    temperature : float, optional
        T. By default it is the mean σ² over the number of features, so that heat adds less than the variance of a
        typical input. That mean is taken on a quarter of the held-out inputs, and the test on the others.
    steps : int
        Of each chain.
    free : list of int, optional
        The features that move. By default all do.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    ReverseTest
        With `mmd`, `p_value`, the `samples`, and the same test of their `start` as a `control`. A small p-value
        beside a large control means that the posterior is certain about inputs unlike the data.
    """
    require_count("count", count, 2)
    x_train = as_inputs(x_train)
    generator = seeded(seed)
    held_out = as_inputs(held_out, x_train.shape[1])
    if len(held_out) < 4:
        raise InputError("the reverse test needs at least four held-out inputs")
    held_out = held_out[torch.randperm(len(held_out), generator=generator)[:_HELD_OUT_LIMIT]]
    moving = torch.arange(x_train.shape[1]) if free is None else torch.as_tensor(free)
    energy = as_energy(posterior, "variance")
    start = _spread_over(x_train, count)
    if temperature is None:
        reference, held_out = held_out.tensor_split([len(held_out) // 4])
        temperature = max(float(energy(reference).mean()), 1e-12) / len(moving)
    moved = langevin_sample(
        lambda x: energy(start.index_copy(1, moving, x)),
        bounds,
        start[:, moving],
        temperature=temperature,
        steps=steps,
        seed=seed,
    )
    samples = replace(moved, x=start.index_copy(1, moving, moved.x))
    test = mmd_test(samples.x, held_out, seed=seed)
    return ReverseTest(test.mmd, test.p_value, mmd_test(start, held_out, seed=seed), temperature, start, samples)
