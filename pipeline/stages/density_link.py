"""Section C: the posterior variance against a kernel density estimate of the inputs."""

import torch
from scipy.stats import spearmanr
from sklearn.neighbors import KernelDensity

from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.kernels.standard import gram
from pipeline.plots.grid import BLUE, dots, panel_grid, set_titles, wrapped
from pipeline.plots.map_panels import map_grid
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import rows
from pipeline.support.display import number
from pipeline.support.errors import require_positive

_CORRELATION = Quantity("rank_correlation")
_NEGATIVE_SHARE = Quantity("negative_beta_share", "share of negative β")


def density_link(context: Context, grid: int, bandwidth: float, name: str) -> StageResult:
    """σ²(f*) = k** − Σᵢ βᵢ k(x*, xᵢ), with β = A⁻¹k* (Eq. 8), against the density on the map's grid."""
    require_positive("bandwidth", bandwidth)
    dataset = context.dataset()
    points = map_grid(dataset, grid)
    log_density = KernelDensity(bandwidth=bandwidth).fit(dataset.x_train.numpy()).score_samples(points.numpy())
    figure, axes = panel_grid(wrapped(len(context.models), 3), (3.7, 3.1))
    caption = "Rank correlation of variance and density, and the share of negative βᵢ at held-out points."
    result = StageResult(tables={name: Table(caption, [_CORRELATION, _NEGATIVE_SHARE])})
    titles = []
    for ax, (model, prior) in zip(axes, context.models.items(), strict=True):
        posterior = context.exact_fit(prior, dataset)
        predictive = posterior.predict(points)
        beta = torch.cholesky_solve(gram(posterior.kernel, posterior.x, dataset.x_test), posterior.factor)
        correlation = spearmanr(log_density, predictive.score).statistic
        values = {_CORRELATION: correlation, _NEGATIVE_SHARE: (beta < 0).double().mean()}
        result.metrics += rows(values, model=model, inference="exact")
        density = torch.from_numpy(log_density).exp()
        ax.scatter(density, predictive.variance, s=dots(5), color=BLUE, alpha=0.4, linewidths=0, rasterized=True)
        ax.set(xlabel="kernel density estimate of $p(x_*)$", ylabel=r"$\sigma^2(f_*)$")
        titles.append(f"{prior.label}\nrank correlation {number(_CORRELATION, correlation)}")
    set_titles(axes, titles)
    caption = "Posterior variance against a Gaussian kernel density estimate."
    panels = {ax: {"model": model, "metric": _CORRELATION.name} for ax, model in zip(axes, context.models, strict=True)}
    result.figures[name] = Picture(figure, caption, panels)
    return result
