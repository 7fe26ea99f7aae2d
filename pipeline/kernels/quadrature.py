"""E[h(u) h(v)] for any activation h, by a rule that is refined until its error is small."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pipeline.kernels.expectations import Function, entry_by_entry
from pipeline.support.errors import InputError

# As a share of √(E[h(u)²] E[h(v)²]), which bounds the expectation.
_TOLERANCE = 3e-4
# A slope jumps where its activation has a kink, and a jump converges slowly.
TOLERANCE_OF_SLOPES = 1e-2
# Along each axis. The last serves only to check the one before it.
_NODES = (28, 40, 56, 80, 112, 160, 224)
_LARGEST_RADIUS = 8
_PROBED_RATIOS = (1.0, 0.5, 0.03)
_PROBED_CORRELATIONS = (1.0, 0.9, 0.2, -0.7)


@cache
def _legendre(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    points, weights = np.polynomial.legendre.leggauss(nodes)
    return (points + 1) / 2, weights / 2


def by_quadrature(function: Function, p: Tensor, q: Tensor, g: Tensor, nodes: int) -> Tensor:
    """∫∫ h(√p r sin φ) h(√q r sin(φ − θ)) r exp(−r²/2) dr dφ / 2π.

    Activations bend or break at zero. In polar coordinates that happens on four rays, so each arc
    between them gets a Gauss-Legendre rule of its own, whose nodes crowd towards the rays.
    """
    unit, unit_weights = map(g.new_tensor, _legendre(nodes))
    radii = _LARGEST_RADIUS * unit
    radial_weights = _LARGEST_RADIUS * unit_weights * radii * torch.exp(-(radii**2) / 2) / (2 * math.pi)

    def integrate(root_p: Tensor, root_q: Tensor, angle: Tensor) -> Tensor:
        phi = torch.cat([angle * unit, angle + (math.pi - angle) * unit], -1)
        weights = torch.cat([angle * unit_weights, (math.pi - angle) * unit_weights], -1)
        u = (root_p * phi.sin())[..., None] * radii
        v = (root_q * (phi - angle).sin())[..., None] * radii
        products = function(u) * function(v) + function(-u) * function(-v)
        return (products @ radial_weights * weights).sum(-1)

    return entry_by_entry(integrate, 4 * nodes**2, p, q, g)


def _octaves(variances: Tensor) -> Tensor:
    return variances.detach().clamp_min(1).log2().ceil()


@dataclass(frozen=True)
class Quadrature:
    """Entries whose larger variance lies in one octave share a rule, so that none depends on the others."""

    function: Function
    tolerance: float = _TOLERANCE

    def _rule(self, octave: float) -> tuple[int, float]:
        """The fewest nodes that suffice, and their error: how far some hard entries move under the next finer rule."""
        variance = 2.0**octave
        probes = torch.cartesian_prod(*map(torch.DoubleTensor, (_PROBED_RATIOS, _PROBED_CORRELATIONS)))
        p = torch.tensor(variance, dtype=torch.float64)
        q = variance * probes[:, 0]
        g = probes[:, 1] * (p * q).sqrt()
        with torch.no_grad():
            values = by_quadrature(self.function, p, q, g, _NODES[0])
            for nodes, more in pairwise(_NODES):
                finer = by_quadrature(self.function, p, q, g, more)
                error = float((finer - values).abs().max() / finer.abs().max().clamp_min(1e-300))
                if error <= self.tolerance:
                    return nodes, error
                values = finer
        raise InputError(
            f"the kernel of this activation cannot be integrated where a layer's variance nears {variance:g}: with "
            f"{nodes} nodes its error is still {error:.1e} of its size, and the limit is {self.tolerance:.0e}. "
            "Scale the inputs or weight_variance down, name a built-in activation, or sample the finite network"
        )

    def error(self, variances: Tensor) -> float:
        """Estimated, for entries with these variances, and as a share of the kernel's size."""
        return max(self._rule(octave)[1] for octave in _octaves(variances).unique().tolist())

    def __call__(self, p: Tensor, q: Tensor, g: Tensor) -> Tensor:
        p, q, g = torch.broadcast_tensors(p, q, g)
        octaves = _octaves(torch.maximum(p, q))
        values = torch.zeros_like(g)
        # The hardest come first, so that a refusal is quick.
        for octave in reversed(octaves.unique().tolist()):
            chosen = octaves == octave
            values[chosen] = by_quadrature(self.function, p[chosen], q[chosen], g[chosen], self._rule(octave)[0])
        return values
