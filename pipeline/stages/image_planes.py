"""The posterior on planes through an uncertain test image and through a trusted OOD image."""

from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace

import torch
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from torch import Tensor

from pipeline.analysis.planes import Plane, image_plane
from pipeline.core.types import Metric, Picture, Quantity, StageResult, Table
from pipeline.plots.fields import diverging, draw_field
from pipeline.plots.grid import dots, mark_unconverged, panel_grid, scaled, set_titles, shared_legend
from pipeline.plots.thumbnails import draw_images, image_side
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import convergence_rows, is_converged, labelled, rows
from pipeline.support.errors import require_choice

_LETTERS = "αβγδ"
_MARKS = [("o", "white", "α, β: nearest training images")] * 2 + [("^", "#ff9d5c", "γ"), ("X", "#f0e442", "δ")]
# α and δ may all but coincide, so their letters go to opposite sides.
_OFFSETS = [(-12, -11), (5, -11), (5, 5), (4, 6)]
_TITLES = {"mean": "posterior mean", "std": "posterior σ", "images": "the four images"}

_STD_AT_GAMMA = Quantity("std_at_gamma", "σ at γ")
_DISTANCE = Quantity("distance_to_training", "distance from γ to α")
_STD_AT_DELTA = Quantity("std_at_delta", "σ at δ")
_LEAST_STD = Quantity("least_std_at_training_images", "least σ at α and β")
_REMOTENESS = Quantity("remoteness_of_least_std", "remoteness of the least σ")


def _draw_map(ax: Axes, plane: Plane, quantity: str) -> None:
    if quantity == "mean":
        draw_field(ax, plane.predictive.mean, plane.extent, r"mean of $f_*$", **diverging(plane.predictive.mean))
    else:
        draw_field(ax, plane.predictive.std, plane.extent, r"$\sigma(f_*)$")
    halo = [withStroke(linewidth=scaled(2.5), foreground="white")]
    for letter, (x, y), (marker, colour, label), offset in zip(
        _LETTERS, plane.positions.tolist(), _MARKS, _OFFSETS, strict=True
    ):
        ax.scatter(x, y, marker=marker, color=colour, edgecolors="black", s=dots(36), label=label, clip_on=False)
        ax.annotate(letter, (x, y), offset, textcoords="offset points", path_effects=halo)
    ax.set(xlabel="distance along β − α", ylabel="distance across")


def _draw_pictures(ax: Axes, plane: Plane) -> None:
    ax.set_axis_off()
    for index, (letter, image, std) in enumerate(zip(_LETTERS, plane.images, plane.at_images.std, strict=True)):
        inset = ax.inset_axes((0.5 * (index % 2), 0.5 - 0.55 * (index // 2), 0.48, 0.45))
        draw_images(inset, image[None])
        inset.set_xlabel(f"{letter}: σ = {std:.3f}")


def _plane_rows(plane: Plane, x_train: Tensor, usual_distance: Tensor) -> list[Metric]:
    alpha, _, gamma, _ = plane.images
    std = plane.at_images.std
    values = {
        _STD_AT_GAMMA: std[2],
        _DISTANCE: (gamma - alpha).norm(),
        _STD_AT_DELTA: std[3],
        _LEAST_STD: std[:2].min(),
    }
    remoteness = (x_train - plane.lowest).norm(dim=1).min() / usual_distance
    return [*rows(values), _REMOTENESS.of(float(remoteness), is_detail=True)]


def image_planes(
    context: Context, panels: Sequence[str], delta: str, ood_set: str, grid: int, name: str, caption: str
) -> StageResult:
    """`panels` are among mean, std and images. Each is drawn for both planes."""
    model, prior = context.only_model()
    dataset = context.dataset()
    for panel in panels:
        require_choice("panel", panel, _TITLES)
    require_choice("ood_set", ood_set, dataset.ood)
    image_side(dataset.dimension)
    posterior = context.fit(prior, dataset)
    # Two figures show the same planes.
    cached = SimpleNamespace(predict=partial(context.predict, posterior))
    choices = {"test image": (dataset.x_test, "most_uncertain"), "OOD image": (dataset.ood[ood_set], "least_uncertain")}
    columns = [_STD_AT_GAMMA, _DISTANCE, _STD_AT_DELTA, _LEAST_STD, _REMOTENESS]
    about = (
        "σ at the marked images, and γ's distance from α. The remoteness is the distance of the plane's least "
        "uncertain point from the training images, over that of the median test image."
    )
    result = StageResult(tables={name: Table(about, columns)})
    usual_distance = torch.cdist(dataset.x_test, dataset.x_train).amin(1).median()
    figure, axes = panel_grid([2] if len(panels) == 1 else [len(panels)] * 2, (3.9, 3.4))
    free_axes = iter(axes)
    titles = []
    shown = {}
    metrics = convergence_rows(posterior)
    for setting, (candidates, gamma) in choices.items():
        plane = image_plane(
            cached,
            dataset.x_train,
            candidates,
            gamma=gamma,
            delta=delta,
            grid=grid,
            seed=context.cache.seed(setting),
            interpolate=dataset.y_train.ndim == 1,
        )
        of_plane = _plane_rows(plane, dataset.x_train, usual_distance)
        metrics += labelled(of_plane, setting=setting, converged=is_converged(posterior))
        arrays = {"images": plane.images, "mean": plane.predictive.mean, "std": plane.predictive.std}
        result.arrays |= {f"{setting}_{key}": array for key, array in arrays.items()}
        for panel, ax in zip(panels, free_axes, strict=False):
            titles.append(f"{_TITLES[panel]}\nγ: the {gamma.replace('_', ' ')} {setting}")
            if panel == "std":
                shown[ax] = {"setting": setting}
            if panel == "images":
                _draw_pictures(ax, plane)
            else:
                _draw_map(ax, plane, panel)
            if not is_converged(posterior):
                mark_unconverged(ax)
    set_titles(axes, titles)
    shared_legend(figure)
    result.metrics = labelled(metrics, model=model, inference=context.inference)
    result.figures[name] = Picture(figure, caption, shown)
    return result
