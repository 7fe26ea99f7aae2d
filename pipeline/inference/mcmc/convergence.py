"""Whether chains have converged, judged on function values: weights have symmetries that never mix."""

from dataclasses import dataclass

import torch
from pyro.ops.stats import effective_sample_size, gelman_rubin
from scipy.stats import rankdata
from torch import Tensor

from pipeline.core.tensors import seeded, uniform
from pipeline.inference.posterior import Diagnostics
from pipeline.support.errors import require_count, require_positive


@dataclass(frozen=True)
class Limits:
    """What chains must keep to, to count as converged."""

    max_r_hat: float = 1.05
    min_ess: float = 200
    max_divergences: int = 0

    def __post_init__(self) -> None:
        require_positive("max_r_hat", self.max_r_hat)
        require_positive("min_ess", self.min_ess, or_zero=True)
        require_count("max_divergences", self.max_divergences, 0)


@dataclass(frozen=True)
class ChainDiagnostics(Diagnostics):
    """The largest rank-normalised split R-hat and the smallest bulk ESS over the probe points."""

    r_hat: float
    ess: float
    acceptance: float
    divergences: float


CHAIN_MEASURES = ["r_hat", "ess", "acceptance", "divergences"]


def judge_chains(r_hat: float, ess: float, acceptance: float, divergences: float, limits: Limits) -> ChainDiagnostics:
    is_smooth = divergences <= limits.max_divergences
    converged = r_hat <= limits.max_r_hat and ess >= limits.min_ess and is_smooth
    warning = (
        f"has not converged: R-hat {r_hat:.3f} (limit {limits.max_r_hat}), ESS {ess:.0f} (at least {limits.min_ess}), "
        f"{divergences:.0f} divergences (limit {limits.max_divergences}). "
        f"Raise {'warmup, draws or thin' if is_smooth else 'target_acceptance'}"
    )
    values = (r_hat, ess, acceptance, divergences)
    measures = dict(zip(CHAIN_MEASURES, values, strict=True))
    return ChainDiagnostics(*values, converged=converged, warning="" if converged else warning, measures=measures)


def _rank_normalised(values: Tensor) -> Tensor:
    ranks = torch.from_numpy(rankdata(values.flatten(0, 1).numpy(), axis=0))
    return torch.special.ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).view(values.shape)


def ess(values: Tensor) -> Tensor:
    """Of values shaped (chains, draws, quantities). Antithetic chains are capped at N log₁₀ N, as in Stan."""
    total = torch.tensor(values.shape[0] * values.shape[1], dtype=values.dtype)
    sizes = effective_sample_size(values)
    cap = total * total.log10()
    return torch.where(sizes <= 0, cap, sizes.minimum(cap))


def mean_and_error(values: Tensor) -> tuple[float, float]:
    """The mean of values shaped (chains, draws), and its Monte Carlo error. A closed form is one draw."""
    error = (values.var() / ess(values[..., None])).sqrt().nan_to_num(0) if values.shape[1] > 1 else 0
    return float(values.mean()), float(error)


def r_hat_and_ess(values: Tensor) -> tuple[float, float]:
    """After Vehtari et al. (2021): split each chain, rank, and take the worse of bulk and folded R-hat."""
    varies = (values != values[:1, :1]).flatten(0, 1).any(0)
    if not varies.any():
        return float("inf"), 0.0
    half = values.shape[1] // 2
    split = torch.cat([values[:, :half], values[:, -half:]])[..., varies]
    bulk = _rank_normalised(split)
    folded = _rank_normalised((split - split.flatten(0, 1).quantile(0.5, dim=0)).abs())
    r_hat = torch.maximum(gelman_rubin(bulk), gelman_rubin(folded)).nan_to_num(torch.inf, torch.inf)
    return float(r_hat.max()), float(ess(bulk).nan_to_num(0).min())


def default_probes(x: Tensor) -> Tensor:
    """Some training inputs, and points of a box twice as wide as the data."""
    low, high = x.amin(0), x.amax(0)
    box = low + (high - low) * (2 * uniform(seeded(0), 40, x.shape[1]) - 0.5)
    return torch.cat([x[:: max(1, len(x) // 10)], box])
