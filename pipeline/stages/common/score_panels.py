"""What a posterior makes of inputs that no map can show."""

from collections import defaultdict

import torch
from torch import Tensor

from pipeline.core.types import Dataset, Picture
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend, wrapped
from pipeline.plots.histograms import draw_scores
from pipeline.plots.thumbnails import are_images, draw_images
from pipeline.stages.common.evaluation import Predictions
from pipeline.support.display import set_name

_IMAGES_SHOWN = 8


def _by_group(values: dict[str, Tensor]) -> dict[str, Tensor]:
    groups = defaultdict(list)
    for name, own in values.items():
        groups[name.split("/")[0]].append(own)
    return {name: torch.cat(members) for name, members in groups.items()}


def score_figures(dataset: Dataset, found: Predictions, title: str, converged: bool) -> dict[str, Picture]:
    """Histograms of the scores, and for images the most and the least certain ones of each set."""
    outside, figures = _by_group({name: fit.score for name, fit in found.outside.items()}), {}
    if outside:
        figure, axes = panel_grid(wrapped(len(outside), 3), (4.6, 3.0))
        for ax, scores in zip(axes, outside.values(), strict=True):
            draw_scores(ax, found.test.score.numpy(), scores.numpy(), 40, [own.numpy() for own in outside.values()])
            if not converged:
                mark_unconverged(ax)
        set_titles(axes, [f"OOD: {set_name(name)}" for name in outside])
        shared_legend(figure)
        caption = f"Scores of held-out and OOD inputs, which rise with the posterior variance: {title}."
        panels = {ax: {"ood_set": name} for ax, name in zip(axes, outside, strict=True)}
        figures["score_histograms"] = Picture(figure, caption, panels)
    if are_images(dataset.x_train):
        sets = {"test images": (dataset.x_test, found.test.score)}
        sets |= {set_name(name): (x, outside[name]) for name, x in _by_group(dataset.ood).items()}
        figure, axes = panel_grid([2] * len(sets), (4.8, 0.95))
        for row, (x, scores) in enumerate(sets.values()):
            for ax, descending in zip(axes[2 * row :], (False, True), strict=False):
                draw_images(ax, x[scores.argsort(descending=descending)[:_IMAGES_SHOWN]])
        set_titles(axes, [f"{name}: {end} certain" for name in sets for end in ("most", "least")])
        figures["extreme_images"] = Picture(figure, f"The most and the least certain images of each set: {title}.")
    return figures
