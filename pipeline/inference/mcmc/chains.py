"""Hamiltonian chains that move as one batch."""

import math
from functools import cached_property

import torch
from torch import Tensor

from pipeline.core.tensors import normal, uniform
from pipeline.inference.mcmc.density import DOUBLE, PRECISIONS, Density

LONGEST_STEP = math.pi / 4
_DIVERGENT_ENERGY = 1000
_FORCE_TOLERANCE = 2e-3


class Chains:
    """Split HMC. The N(0, I) prior's flow is a rotation of (z, p), so only the likelihood needs kicks.

    The target is the prior times the likelihood to this `power`.
    """

    power = 1.0

    def __init__(
        self, density: Density, start: Tensor, generator: torch.Generator, step_size: float, max_steps: int
    ) -> None:
        self.density = density
        self.generator = generator
        self.step_size = step_size
        self.max_steps = max_steps
        self.position = start
        self.log_likelihood = density.log_likelihood(self.position)
        self.precision = DOUBLE
        self.gradient = density.gradient(self.position)

    def choose_precision(self) -> None:
        """The cheapest whose kicks are close to those of float64.

        Any force that depends on the position alone keeps the map reversible, and the Metropolis test is in
        float64. So rounding can cost acceptance, and never exactness.
        """
        exact = self.density.gradient(self.position)
        for precision in PRECISIONS:
            self.precision = precision
            self.gradient = self.density.gradient(self.position, precision)
            if ((self.gradient - exact).norm(dim=1) <= _FORCE_TOLERANCE * exact.norm(dim=1)).all():
                break

    def _trajectory(self, momentum: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # A quarter turn gives an independent draw of the prior. Jitter avoids resonance.
        path = math.pi / 2 * (0.6 + 0.8 * float(uniform(self.generator)))
        steps = min(math.ceil(path / self.step_size), self.max_steps)
        # Each chain varies its step too, so that none stays stuck where the curvature is high.
        size = self.step_size * (0.5 + uniform(self.generator, len(momentum), 1))
        # The rotation is three shears: p −= z tan(ε/2), z += p sin ε, p −= z tan(ε/2). Those of p join the kicks.
        sin = size.sin()
        shear = (size / 2).tan()
        position, gradient = self.position.clone(), self.gradient
        momentum = momentum.addcmul(gradient, size, value=self.power / 2).addcmul_(position, shear, value=-1)
        for step in range(1, steps + 1):
            position.addcmul_(momentum, sin)
            gradient = self.density.gradient(position, self.precision)
            # The half kick that ends a step joins the one that starts the next.
            halves = 1 if step == steps else 2
            momentum.addcmul_(gradient, size, value=self.power * halves / 2).addcmul_(position, shear, value=-halves)
        return position, momentum, gradient

    @torch.inference_mode()
    def advance(self) -> tuple[float, int]:
        """One Metropolis-corrected move of each chain. Returns the mean acceptance and the divergences."""
        momentum = normal(self.generator, *self.position.shape)
        energy_before = (self.position.square() + momentum.square()).sum(-1) / 2 - self.power * self.log_likelihood
        position, momentum, gradient = self._trajectory(momentum)
        log_likelihood = self.density.log_likelihood(position)
        energy_after = (position.square() + momentum.square()).sum(-1) / 2 - self.power * log_likelihood
        error = (energy_after - energy_before).nan_to_num(math.inf)
        acceptance = torch.exp(-error).clamp_max(1)
        accepted = uniform(self.generator, len(error)) < acceptance
        self.position = torch.where(accepted[:, None], position, self.position)
        self.gradient = torch.where(accepted[:, None], gradient, self.gradient)
        self.log_likelihood = torch.where(accepted, log_likelihood, self.log_likelihood)
        return float(acceptance.mean()), int((error > _DIVERGENT_ENERGY).sum())


class PublishedChains(Chains):
    """Plain leapfrog with unit mass on the raw weights w = s·z, which is a step of ε/s on z."""

    def choose_precision(self) -> None:
        """It stays in float64."""

    @cached_property
    def _scales(self) -> Tensor:
        scales = self.density.model.weight_scales(self.density.x.shape[1])
        return torch.where(scales > 0, scales, 1)

    def _trajectory(self, momentum: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        size = self.step_size / self._scales
        position, gradient = self.position, self.gradient
        for _ in range(self.max_steps):
            momentum = momentum + size / 2 * (gradient - position)
            position = position + size * momentum
            gradient = self.density.gradient(position)
            momentum = momentum + size / 2 * (gradient - position)
        return position, momentum, gradient
