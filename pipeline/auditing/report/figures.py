"""The audit's ROC curves and score histograms."""

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from pipeline.analysis.metrics import labelled_scores
from pipeline.analysis.quantities import AUROC, FLAGGED
from pipeline.auditing.entries import LAYER
from pipeline.auditing.trial import Trial
from pipeline.core.types import Picture
from pipeline.plots.grid import (
    PALETTE,
    draw_line,
    mark_unconverged,
    marker,
    panel_grid,
    scaled,
    set_titles,
    shared_legend,
    wrapped,
)
from pipeline.plots.histograms import draw_threshold

_MOST_DRAWN = 12
_READING = (
    "Scores are the method's own, on the report's rows. Rows right of the threshold are flagged, and the guards flag "
    "some on its left. The last bin holds all higher scores."
)


def _roc_curves(trials: list[Trial]) -> Picture:
    sets = list(trials[0].scores)
    figure, axes = panel_grid(wrapped(len(sets), 3), (3.6 if len(sets) > 1 else 5.5, 3.5))
    for ax, ood_set in zip(axes, sets, strict=True):
        for index, trial in enumerate(trials):
            false_alarms, detections, _ = roc_curve(*labelled_scores(*trial.scores[ood_set]))
            label = trial.name if trial.converged else f"{trial.name}, not converged"
            draw_line(ax, index, false_alarms, detections, label, markers=False)
        ax.plot([0, 1], [0, 1], color="0.6", linewidth=scaled(0.7), label="chance")
        ax.set(xlabel="in-distribution rows flagged", ylabel="OOD rows flagged")
    set_titles(axes, sets)
    shared_legend(figure)
    return Picture(figure, "ROC curves on the report's rows.")


def _draw(ax: Axes, trial: Trial, sets: list[str]) -> None:
    """The sets must share their in-distribution rows. Each counts alike."""
    size = min(len(trial.scores[name][1]) for name in sets)
    outside = np.concatenate([trial.scores[name][1][:size] for name in sets])
    draw_threshold(ax, trial.scores[sets[0]][0], outside, trial.thresholds[sets[0]])
    if not trial.converged:
        mark_unconverged(ax)


def _saved_detector(trial: Trial, sets: list[str]) -> Picture:
    figure, axes = panel_grid(wrapped(len(trial.scores), 3), (3.2 if len(trial.scores) > 1 else 5, 2.0))
    for ax, ood_set in zip(axes, trial.scores, strict=True):
        _draw(ax, trial, [ood_set])
    whose = {row: "" if row.ood_set in sets else ", by a fit without it" for row in trial.rows(FLAGGED)}
    set_titles(axes, [f"{row.ood_set}: {row.value:.0%} flagged{words}" for row, words in whose.items()])
    shared_legend(figure)
    return Picture(figure, f"The saved detector, {trial.name}, on each OOD set. {_READING}")


def _score_histograms(trials: list[Trial], sets: list[str]) -> Picture:
    figure, axes = panel_grid(wrapped(len(trials), 3), (3.2, 2.0))
    for ax, trial in zip(axes, trials, strict=True):
        _draw(ax, trial, sets)
    set_titles(axes, [trial.name for trial in trials])
    shared_legend(figure)
    together = " together" if len(sets) > 1 else ""
    return Picture(figure, f"Each method on {', '.join(sets)}{together}. {_READING}")


def _drawn(trials: list[Trial], saved: Trial) -> list[Trial]:
    """As many as a figure can tell apart: the default, the saved one, and the best others that are no single layer."""
    others = sorted((trial for trial in trials if trial.inference != LAYER), key=lambda trial: -trial.selection[0])
    names = list(dict.fromkeys(trial.name for trial in [trials[0], saved, *others]))[:_MOST_DRAWN]
    return [trial for trial in trials if trial.name in names]


def audit_figures(trials: list[Trial], saved: Trial, sets: list[str]) -> dict[str, Picture]:
    """The histograms of all methods show these OOD `sets`, which share their in-distribution rows."""
    drawn = _drawn(trials, saved)
    return {
        "saved_detector": _saved_detector(saved, sets),
        "roc_curves": _roc_curves(drawn),
        "score_histograms": _score_histograms(drawn, sets),
    }


def auroc_by_layer(trials: list[Trial]) -> Picture:
    """The first trial is the default's."""
    layers = [trial for trial in trials if trial.inference == LAYER]
    figure, (ax,) = panel_grid([1], (6.0, 3.2))
    numbers = np.arange(len(layers)) + 1
    for index, default in enumerate(trials[0].rows(AUROC)):
        draw_line(ax, index, numbers, [trial.rows(AUROC)[index].value for trial in layers], default.ood_set)
        ax.plot(len(layers) + 1.5, default.value, color=PALETTE[index % len(PALETTE)], marker=marker(index))
    ticks = numbers[:: 1 + len(layers) // 16]
    ax.set_xticks([*ticks, len(layers) + 1.5], [*map(str, ticks), "default"])
    ax.set(xlabel="layer", ylabel="AUROC")
    shared_legend(figure)
    return Picture(figure, "A local GP on each layer alone, and on the right the default, which reads them all.")
