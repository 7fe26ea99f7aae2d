"""The audit's ROC curves and score histograms."""

from sklearn.metrics import roc_curve

from pipeline.analysis.metrics import labelled_scores
from pipeline.plots.grid import (
    draw_line,
    mark_unconverged,
    panel_grid,
    scaled,
    set_titles,
    shared_legend,
    wrapped,
)
from pipeline.plots.histograms import draw_scores
from pipeline.stages.audit.trial import Trial
from pipeline.types import Picture


def roc_curves(trials: list[Trial]) -> Picture:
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


def score_histograms(trials: list[Trial]) -> Picture:
    sets = list(trials[0].scores)
    figure, axes = panel_grid([len(sets)] * len(trials) if len(sets) > 1 else wrapped(len(trials), 3), (3.2, 1.9))
    cells = iter(axes)
    for trial in trials:
        for ood_set, ax in zip(sets, cells, strict=False):
            draw_scores(ax, *trial.scores[ood_set])
            if not trial.converged:
                mark_unconverged(ax)
    set_titles(axes, [f"{trial.name}: {ood_set}" for trial in trials for ood_set in sets])
    shared_legend(figure)
    return Picture(figure, "Scores on the report's rows. They rise with outlyingness, each on its method's own scale.")
