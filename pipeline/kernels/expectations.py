"""E[h(u) h(v)] for centred normal u and v with variances p and q and covariance g (Eq. 4)."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy import optimize, special
from torch import Tensor

from pipeline.core.tensors import normal, seeded

Function = Callable[[Tensor], Tensor]
Expectation = Callable[[Tensor, Tensor, Tensor], Tensor]

# Small enough to stay in the processor's cache.
_EVALUATIONS_AT_ONCE = 2**17
_ALMOST_ONE = 1 - 1e-15


def _root(variance: Tensor) -> Tensor:
    # The floor keeps values and gradients finite for a zero input without a bias.
    return variance.clamp_min(torch.finfo(variance.dtype).tiny ** 0.25).sqrt()


class _ArcCosine(torch.autograd.Function):
    """J(ρ) = sin θ + (π − θ) ρ with θ = acos ρ. Autograd would meet ∞ − ∞ at ρ = ±1; J′ is π − θ."""

    @staticmethod
    def forward(ctx: Any, correlation: Tensor) -> Tensor:
        correlation = correlation.clamp(-1, 1)
        slope = torch.acos(-correlation)
        ctx.save_for_backward(slope)
        return (1 - correlation.square()).sqrt_().addcmul_(slope, correlation)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return gradient * ctx.saved_tensors[0]


def arc_cosine(correlation: Tensor) -> Tensor:
    """J(ρ). Without a gradient it takes fewer passes, and overwrites ρ."""
    if correlation.requires_grad:
        return _ArcCosine.apply(correlation)
    opposite = correlation.clamp_(-1, 1).neg_()
    sine = torch.addcmul(opposite.new_ones(()), opposite, opposite, value=-1).sqrt_()
    return sine.addcmul_(opposite.acos(), opposite, value=-1)


def relu(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """√(pq) (sin θ + (π − θ) cos θ) / 2π, with cos θ = g / √(pq) (Eq. 5)."""
    scale = _root(p) * _root(q)
    return scale * _ArcCosine.apply(g / scale) / (2 * math.pi)


def erf(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """(2/π) asin(2g / √((1 + 2p)(1 + 2q)))."""
    sine = g * (0.5 + p).rsqrt() * (0.5 + q).rsqrt()
    return 2 / math.pi * torch.asin(sine.clamp(-_ALMOST_ONE, _ALMOST_ONE))


def cosine(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """½ (exp(−(p + q − 2g)/2) + exp(−(p + q + 2g)/2))."""
    middle = (p + q) / 2
    return (torch.exp((g - middle).clamp_max(0)) + torch.exp((-g - middle).clamp_max(0))) / 2


@cache
def _tanh_as_erfs() -> list[tuple[float, float]]:
    """Weights c and slopes a of a least-squares fit tanh z ≈ Σ c erf(a z), good to about 2e-6."""
    z = np.linspace(0, 12, 600)

    def fit_weights(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        basis = special.erf(np.outer(z, slopes))
        weights = np.linalg.lstsq(basis, np.tanh(z))[0]
        return weights, basis @ weights - np.tanh(z)

    slopes = optimize.least_squares(lambda a: fit_weights(a)[1], np.geomspace(0.4, 1.8, 5), method="lm").x
    return list(zip(fit_weights(slopes)[0].tolist(), slopes.tolist(), strict=True))


def _over_erfs(of_erf: Expectation, power: int, p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """Σᵢⱼ cᵢ cⱼ (aᵢaⱼ)^power · of_erf at (aᵢu, aⱼv). For slopes the power is one more, by the chain rule."""
    terms = _tanh_as_erfs()
    total = torch.zeros_like(g)
    for c, a in terms:
        for d, b in terms:
            total = total + c * d * (a * b) ** power * of_erf(a * a * p, b * b * q, a * b * g)
    return total


def tanh(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """Σᵢⱼ cᵢ cⱼ E[erf(aᵢu) erf(aⱼv)], from tanh z ≈ Σᵢ cᵢ erf(aᵢz)."""
    return _over_erfs(erf, 0, p, q, g)


def sigmoid(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """¼ + ¼ E[tanh(u/2) tanh(v/2)], since s(z) = ½ + ½ tanh(z/2) and tanh is odd."""
    return (1 + tanh(p / 4, q / 4, g / 4)) / 4


def _gelu_determinant(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """D = (1 + p)(1 + q) − g²."""
    return 1 + p + q + (p * q - g * g).clamp_min(0)


def gelu(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """g/4 + g atan(g/√D)/2π + (g² + pqD) / (2π(1 + p)(1 + q)√D), after Tsuchida et al. (2021)."""
    root = _gelu_determinant(p, q, g).sqrt()
    rest = (g * g / root + p * q * root) / ((1 + p) * (1 + q))
    return g / 4 + (g * torch.atan(g / root) + rest) / (2 * math.pi)


def silu(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """A sum of GELUs: s(z) = ½ + ½ tanh(z/2) ≈ Σᵢ cᵢ Φ(aᵢz/√2), and so z s(z) ≈ Σᵢ cᵢ (√2/aᵢ) gelu(aᵢz/√2)."""
    return 2 * _over_erfs(gelu, -1, p / 2, q / 2, g / 2)


def gelu_slopes(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    ratio = g * _gelu_determinant(p, q, g).rsqrt()
    rest = ratio * (2 - p * q + ratio.square()) / ((1 + p) * (1 + q))
    return 1 / 4 + (torch.atan(ratio) + ratio + rest) / (2 * math.pi)


def silu_slopes(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    return _over_erfs(gelu_slopes, 0, p / 2, q / 2, g / 2)


def relu_slopes(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """E[h′(u) h′(v)] = (π − θ)/2π. For every activation it is ∂E[h(u) h(v)]/∂g."""
    return torch.acos((-g / (_root(p) * _root(q))).clamp(-_ALMOST_ONE, _ALMOST_ONE)) / (2 * math.pi)


def erf_slopes(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """(4/π) / √((1 + 2p)(1 + 2q) − 4g²)."""
    return 4 / math.pi * (1 + 2 * (p + q) + 4 * (p * q - g * g).clamp_min(0)).rsqrt()


def cosine_slopes(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """½ (exp(−(p + q − 2g)/2) − exp(−(p + q + 2g)/2))."""
    return torch.exp((g - (p + q) / 2).clamp_max(0)) - cosine(p, q, g)


def tanh_slopes(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    return _over_erfs(erf_slopes, 1, p, q, g)


def sigmoid_slopes(p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    return tanh_slopes(p / 4, q / 4, g / 4) / 16


def slope_of(function: Function, z: Tensor) -> Tensor:
    return torch.func.grad(lambda inputs: function(inputs).sum())(z)


def entry_by_entry(integrate: Expectation, nodes: int, p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """Call integrate(√p, √q, θ) on columns of entries, a few at a time, with cos θ the correlation."""
    root_p, root_q, g = torch.broadcast_tensors(_root(p), _root(q), g)
    limit = 1 - torch.finfo(g.dtype).eps
    angle = torch.acos((g / (root_p * root_q)).clamp(-limit, limit))
    size = max(1, _EVALUATIONS_AT_ONCE // nodes)
    columns = (tensor.reshape(-1, 1).split(size) for tensor in (root_p, root_q, angle))
    values = g.new_empty(g.numel())
    for index, chunk in enumerate(zip(*columns, strict=True)):
        values[index * size : (index + 1) * size] = integrate(*chunk)
    return values.view(g.shape)


def by_monte_carlo(function: Function, draws: int, seed: int, p: Tensor, q: Tensor, g: Tensor) -> Tensor:
    """The mean of h(u) h(v) over normal draws, which all entries share."""
    first, second = normal(seeded(seed), 2, draws).to(g)

    def integrate(root_p: Tensor, root_q: Tensor, angle: Tensor) -> Tensor:
        # Placing u and v either side of the first axis makes the estimate of k(x, x′) nearly symmetric.
        along = (angle / 2).cos() * first
        across = (angle / 2).sin() * second
        return (function(root_p * (along + across)) * function(root_q * (along - across))).mean(-1)

    return entry_by_entry(integrate, draws, p, q, g)
