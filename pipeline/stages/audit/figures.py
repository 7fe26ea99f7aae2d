"""The audit's ROC curves and score histograms."""

import numpy as np
from sklearn.metrics import roc_curve

from pipeline.analysis.metrics import labelled_scores
from pipeline.plots.grid import (
    BLUE,
    ORANGE,
    draw_line,
    mark_unconverged,
    panel_grid,
    plain,
    set_titles,
    shared_legend,
    wrapped,
)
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
        ax.plot([0, 1], [0, 1], color="0.6", linewidth=0.7, label="chance")
        ax.set(xlabel="in-distribution rows flagged", ylabel="OOD rows flagged")
    set_titles(axes, sets)
    shared_legend(figure)
    return Picture(figure, "ROC curves on the report's rows.")


def score_histograms(trials: list[Trial]) -> Picture:
    sets = list(trials[0].scores)
    figure, axes = panel_grid([len(sets)] * len(trials), (2.7 if len(sets) > 1 else 5.0, 1.9))
    cells = iter(axes)
    for trial in trials:
        for ood_set, ax in zip(sets, cells, strict=False):
            inside, outside = trial.scores[ood_set]
            pooled = np.concatenate([inside, outside])
            is_wide = pooled.min() > 0 and pooled.max() > 30 * pooled.min()
            bins = np.geomspace(pooled.min(), pooled.max(), 21) if is_wide else np.histogram_bin_edges(pooled, 20)
            styles = {
                "in-distribution": {"color": BLUE, "alpha": 0.6},
                "OOD": {"color": ORANGE, "histtype": "step", "hatch": "////"},
            }
            for scores, (label, style) in zip((inside, outside), styles.items(), strict=True):
                ax.hist(scores, bins.tolist(), weights=np.full(len(scores), 1 / len(scores)), label=label, **style)  # type: ignore[arg-type]
            ax.set(xscale="log" if is_wide else "linear", xlabel="score", ylabel="share of rows")
            ax.tick_params(which="minor", labelbottom=False)
            ax.set_title(plain(f"{trial.name}: {ood_set}"), fontsize=9, wrap=True)
            if not trial.converged:
                mark_unconverged(ax)
    shared_legend(figure)
    return Picture(figure, "Scores on the report's rows. They rise with outlyingness, each on its method's own scale.")
