"""What a posterior makes of inputs that no map can show."""

from collections import defaultdict

import torch
from torch import Tensor

from pipeline.core.types import Dataset, Picture
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles, shared_legend, wrapped
from pipeline.plots.histograms import draw_scores
from pipeline.plots.thumbnails import are_images, draw_images
from pipeline.stages.common.evaluation import Predictions
from pipeline.stages.common.labels import set_label

_IMAGES_SHOWN = 8


def _by_group(values: dict[str, Tensor]) -> dict[str, Tensor]:
    groups = defaultdict(list)
    for name, member in values.items():
        groups[name.split("/")[0]].append(member)
    return {name: torch.cat(members) for name, members in groups.items()}


def _histograms(inside: Tensor, outside: dict[str, Tensor], title: str, converged: bool) -> Picture:
    figure, axes = panel_grid(wrapped(len(outside), 3), (4.6, 3.0))
    all_sets = [scores.numpy() for scores in outside.values()]
    for ax, scores in zip(axes, all_sets, strict=True):
        draw_scores(ax, inside.numpy(), scores, 40, all_sets)
        if not converged:
            mark_unconverged(ax)
    set_titles(axes, [f"OOD: {set_label(name)}" for name in outside])
    shared_legend(figure)
    caption = f"Scores of held-out and OOD inputs, which rise with the posterior variance: {title}."
    return Picture(figure, caption, {ax: {"ood_set": name} for ax, name in zip(axes, outside, strict=True)})


def _extreme_images(dataset: Dataset, inside: Tensor, outside: dict[str, Tensor], title: str) -> Picture:
    sets = {"test images": (dataset.x_test, inside)}
    sets |= {set_label(name): (x, outside[name]) for name, x in _by_group(dataset.ood).items()}
    figure, axes = panel_grid([2] * len(sets), (4.8, 0.95))
    for row, (x, scores) in enumerate(sets.values()):
        draw_images(axes[2 * row], x[scores.argsort()[:_IMAGES_SHOWN]])
        draw_images(axes[2 * row + 1], x[scores.argsort(descending=True)[:_IMAGES_SHOWN]])
    set_titles(axes, [f"{name}: {end} certain" for name in sets for end in ("most", "least")])
    return Picture(figure, f"The most and the least certain images of each set: {title}.")


def score_figures(dataset: Dataset, predictions: Predictions, title: str, converged: bool) -> dict[str, Picture]:
    """Histograms of the scores, and for images the most and the least certain ones of each set."""
    inside = predictions.test.score
    outside = _by_group({name: predicted.score for name, predicted in predictions.outside.items()})
    figures = {}
    if outside:
        figures["score_histograms"] = _histograms(inside, outside, title, converged)
    if are_images(dataset.x_train):
        figures["extreme_images"] = _extreme_images(dataset, inside, outside, title)
    return figures
