"""ReLU-GP residual: add the variance that a finite ReLU network lacks far from its data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn

from pipeline.core.naming import class_named
from pipeline.core.storage import Tensors, load_tensors, save_tensors
from pipeline.core.tensors import as_float64, with_gradients
from pipeline.core.types import Predictive
from pipeline.inference.latent import Latent, joined_targets
from pipeline.inference.posterior import Diagnostics, Posterior, State, as_posterior
from pipeline.inference.trained.laplace import KIND, LastLayerLaplace
from pipeline.inference.trained.latent_posterior import LatentPosterior
from pipeline.inference.trained.layer_kernels import (
    INPUT,
    Statistics,
    UnitMoments,
    kernel_values,
    measured_input,
    visited,
)
from pipeline.inference.trained.layered import Layered, as_layered
from pipeline.inference.trained.smooth_noise import smooth_noise
from pipeline.models.model import Model
from pipeline.networks.arguments import Inputs
from pipeline.networks.hooks import Tap, Visit
from pipeline.support.errors import InputError, require_choice, require_positive

# A base's belief about some inputs, and each layer's kernel value at them.
Parts = tuple[Latent, Tensor]
# The lower limit keeps the cubic growth, which in-distribution data alone would often tune away.
_VARIANCE_LIMITS = (1e-4, 1e6)


@with_gradients
def tuned_variances(
    inside: Parts, y: Tensor, noise_variance: float | None = None, outside: Parts | None = None, weight: float = 1.0
) -> Tensor:
    """The σₗ² that minimise the NLL of y, plus `weight` times the cross-entropy to uniform `outside`."""

    def widened(parts: Parts, log_variances: Tensor) -> Latent:
        latent, kernels = parts
        return latent.widened(kernels @ log_variances.exp())

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_variances = torch.tensor(values, requires_grad=True)
        loss = widened(inside, log_variances).negative_log_likelihood(y, noise_variance)
        if outside is not None:
            loss = loss + weight * widened(outside, log_variances).cross_entropy_to_uniform()
        return float(loss.detach()), torch.autograd.grad(loss, log_variances)[0].numpy()

    layer_count = inside[1].shape[1]
    limits = [tuple(map(math.log, _VARIANCE_LIMITS))] * layer_count
    best = minimize(objective, np.zeros(len(limits)), jac=True, method="L-BFGS-B", bounds=limits)
    return torch.from_numpy(best.x).exp()


def _as_smooth_noise(batches: list[Any]) -> list[tuple[Any]]:
    """The same batches, without targets, and with noise in place of their images."""
    images = torch.cat([Inputs.of(x).first for x in batches])
    noises = smooth_noise(images).split([len(x) for x in batches])
    return [(Inputs.of(x).with_first(noise),) for x, noise in zip(batches, noises, strict=True)]


@dataclass(frozen=True, eq=False)
class RGPR(LatentPosterior):
    """f̃(x) ~ N(E f(x), Var f(x) + Σₗ σₗ² k(hₗ(x), hₗ(x))), with k the DSCS kernel and h₀ the input.

    Each unit is standardised as (h − mean) · scale. `variances` holds the σₗ², in the order of `layers`.
    """

    stable_name = "rgpr"

    base: Posterior
    statistics: Statistics
    variances: Tensor

    @cached_property
    def noise_variance(self) -> float | None:  # type: ignore[override]
        return self.base.noise_variance

    @cached_property
    def diagnostics(self) -> Diagnostics:  # type: ignore[override]
        return self.base.diagnostics

    @cached_property
    def _layered(self) -> Layered:
        return as_layered(self.base)

    def batches(self, data: Any) -> Iterator[tuple[Any, Tensor | None]]:
        return self._layered.batches(data)

    @property
    def tapped(self) -> Any:
        """The network of a base that has one."""
        return self.base.tapped  # type: ignore[attr-defined]

    def is_slow_on(self, x: Tensor) -> bool:
        return self.base.is_slow_on(x)

    @property
    def layers(self) -> list[str]:
        return ["input" if tap == INPUT else str(tap) for tap in self.statistics]

    def _parts_of_batch(self, x: Tensor, taps: Sequence[Tap] = (), visit: Visit | None = None) -> Parts:
        kernels: dict[Tap, Tensor] = {}

        def measure(tap: Tap, activations: Tensor) -> None:
            if tap in self.statistics:
                kernels[tap] = kernel_values(activations, *self.statistics[tap])
            if visit and tap in taps:
                visit(tap, activations)

        latent = visited(self._layered, x, [*self.statistics, *taps], measure)
        return latent, torch.stack([kernels[tap] for tap in self.statistics], 1)

    def latent_of_batch(self, x: Tensor, taps: Sequence[Tap] = (), visit: Visit | None = None) -> Latent:
        latent, kernels = self._parts_of_batch(x, taps, visit)
        return latent.widened(kernels @ self.variances)

    def parts(self, data: Any) -> Parts:
        """The base's belief, and each layer's kernel value, of shape (inputs, layers)."""
        latents, kernels = zip(*(self._parts_of_batch(x) for x, _ in self.batches(data)), strict=True)
        return Latent.join(latents), torch.cat(kernels)

    def widened(self, base: Predictive, x: Tensor) -> Predictive:
        """Its moments from those of a base with one output and no hidden layers, which the caller may have already."""
        variance = base.variance + self.variances * kernel_values(x, *self.statistics[INPUT])
        return Predictive(base.mean, variance, variance)

    @with_gradients
    def tuned(self, validation: Any, outliers: Any = None) -> "RGPR":
        """With the σₗ² that minimise validation NLL, plus the cross-entropy to uniform on `outliers`."""
        held_out = list(self.batches(validation))
        y = joined_targets([y for _, y in held_out])
        inside = self.parts(held_out)
        if outliers is not None and self.noise_variance is not None:
            raise InputError("tuning on outliers needs a classifier")
        if isinstance(outliers, str):
            require_choice("kind of outliers", outliers, ["smooth_noise"])
            outliers = _as_smooth_noise([x for x, _ in held_out])
        outside = None if outliers is None else self.parts(outliers)
        return replace(self, variances=tuned_variances(inside, y, self.noise_variance, outside))

    def _with_residual(self, tensors: Tensors, header: dict[str, Any]) -> State:
        for index, (mean, scale) in enumerate(self.statistics.values()):
            tensors |= {f"mean/{index}": mean, f"scale/{index}": scale}
        return tensors | {"variances": self.variances}, header | {"taps": list(self.statistics)}

    def state(self) -> State:
        tensors, header = self.base.state()
        return self._with_residual(tensors, header | {"base": self.base.stable_name})

    @classmethod
    def around(cls, base: Posterior, tensors: Tensors, header: dict[str, Any]) -> "RGPR":
        statistics = {Tap(*tap): (tensors[f"mean/{i}"], tensors[f"scale/{i}"]) for i, tap in enumerate(header["taps"])}
        return cls(base, statistics, tensors["variances"])

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "RGPR":
        return cls.around(class_named(header["base"], Posterior).restored(tensors, header, model), tensors, header)

    def save(self, path: str | Path) -> None:
        """One safetensors file, with the network's weights. `load_posterior` reads it."""
        save_tensors(path, KIND, *self._with_residual(*self._layered.state_with_network()))


def _statistics(base: Layered, stream: Any, taps: list[Tap], floor: float) -> Statistics:
    moments = UnitMoments()
    for x, _ in stream:
        if taps == [INPUT]:
            moments.add(INPUT, measured_input(x))
        else:
            visited(base, x, taps, moments.add)
    return moments.standardising(taps, floor)


@with_gradients
def rgpr(
    posterior: Posterior,
    train: Any,
    *,
    validation: Any = None,
    layers: str | Sequence[str] = "auto",
    outliers: Any = None,
    variances: float | Sequence[float] | None = None,
    floor: float = 0.1,
) -> RGPR:
    """Add the variance that a finite ReLU network lacks far from its data: the ReLU-GP residual.

    The variance gains Σₗ σₗ² k(hₗ(x), hₗ(x)), with k the `DSCSKernel` and hₗ the standardised layers. The mean stays.

    Parameters
    ----------
    posterior : Posterior
        From `last_layer_laplace`, `hmc`, `nuts` or `exact_gp`. Only the first has hidden layers to read.
    train : tensor, tuple, dict or DataLoader
        The training inputs, of shape (inputs, …), which standardise each unit.
    validation : tuple, dict or DataLoader, optional
        Held-out inputs with targets, whose likelihood then chooses the σₗ².
    layers : "auto", "input" or list of str
        The modules whose outputs join the input.
    outliers : array, DataLoader or "smooth_noise", optional
        Inputs on which the tuning also asks for uniform class probabilities.
    variances : float or list of floats, optional
        The σₗ², one for all or one for each layer. Without them and without `validation`, they are 1.
    floor : float
        A unit's sd counts as at least this share of its layer's mean sd.

    Returns
    -------
    Posterior
        With `probabilities(x)` of shape (inputs, classes), `predict(x)` for the outputs' moments, and `save(path)`.

    Examples
    --------
    >>> network = torch.nn.Sequential(torch.nn.Linear(2, 20), torch.nn.ReLU(), torch.nn.Linear(20, 4))
    >>> x = bo.blobs().x_train
    >>> posterior = bo.rgpr(bo.last_layer_laplace(network, x), x)
    >>> posterior.probabilities(1e9 * x[:1]).round(decimals=2).tolist()
    [[0.25, 0.25, 0.25, 0.25]]
    """
    posterior = as_posterior(posterior)
    if outliers is not None and (validation is None or variances is not None):
        raise InputError("outliers are for tuning: give validation data too, and no variances")
    require_positive("floor", floor)
    layered = as_layered(posterior)
    stream = layered.batches(train)
    first = next(stream)
    example, _ = first
    hidden = layered.hidden_taps(layers, example[:7])
    # Token indices have no size to measure.
    has_numbers = Inputs.of(example).numbers is not None
    taps = [INPUT, *hidden] if has_numbers or not hidden else hidden
    given = as_float64("variances", 1.0 if variances is None else variances).flatten()
    if len(given) not in (1, len(taps)) or (given < 0).any():
        raise InputError(f"variances must be one number or {len(taps)}, one for each layer, and not negative")
    fit = RGPR(posterior, _statistics(layered, chain([first], stream), taps, floor), given.expand(len(taps)).clone())
    return fit.tuned(validation, outliers) if validation is not None and variances is None else fit


def load_posterior(path: str | Path, network: nn.Module) -> LastLayerLaplace | RGPR:
    """Read a saved result of `last_layer_laplace` or `rgpr`.

    Parameters
    ----------
    path : str or Path
        What its `save` wrote.
    network : torch.nn.Module
        Of the same architecture. The saved weights go into a copy of it.

    Returns
    -------
    Posterior
        As it was saved.
    """
    return posterior_around(network, *load_tensors(path, KIND))


def posterior_around(network: nn.Module, tensors: Tensors, header: dict[str, Any]) -> LastLayerLaplace | RGPR:
    laplace = LastLayerLaplace.around(network, tensors, header)
    return RGPR.around(laplace, tensors, header) if "taps" in header else laplace
