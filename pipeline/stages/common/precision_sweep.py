"""How the results of a trained classifier in the plane depend on Laplace's prior precision."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pipeline.analysis.class_quality import doubt
from pipeline.analysis.far_confidence import SCALES, probit_probabilities
from pipeline.core.types import Dataset, Metric, Picture, Quantity, StageResult, Table
from pipeline.inference.trained.rgpr import RGPR
from pipeline.plots.grid import draw_line, panel_grid, set_titles, shared_legend
from pipeline.stages.common.evaluation import auroc_rows, labelled
from pipeline.stages.common.scale_curves import LABELS, share_kept
from pipeline.support.errors import require_positive

_KEPT = Quantity("kept_by_precision", "share of MAP's overconfidence")
_CONFIDENCE = Quantity("confidence_by_precision", "confidence on test inputs")
_AUROC = Quantity("auroc_by_precision", "AUROC")
_METHODS = ("laplace", "rgpr_input", "rgpr")


def _measured(fit: RGPR, dataset: Dataset) -> list[Metric]:
    test = probit_probabilities(fit, fit.variances[0], dataset.x_test)
    far = probit_probabilities(fit, fit.variances[0], SCALES[-1] * dataset.x_test)
    outside = {name: probit_probabilities(fit, fit.variances[0], x) for name, x in dataset.ood.items()}
    limits = {method: float(probabilities.amax(1).mean()) for method, probabilities in far.items()}
    metrics = []
    for method in _METHODS:
        detection = auroc_rows(doubt(test[method]), {name: doubt(found[method]) for name, found in outside.items()})
        of_method = [
            _KEPT.of(share_kept(limits[method], limits["map"], test[method].shape[1])),
            _CONFIDENCE.of(float(test[method].amax(1).mean())),
            *(row.as_quantity(_AUROC) for row in detection),
        ]
        metrics += labelled(of_method, inference=method, is_detail=True)
    return metrics


def precision_sweep(fit: RGPR, dataset: Dataset, precisions: Sequence[float], model: str) -> StageResult:
    """The network and the σₗ² stay as they are."""
    laplace: Any = fit.base
    metrics = []
    for precision in precisions:
        require_positive("a prior precision", precision)
        changed = replace(fit, base=replace(laplace, prior_precision=float(precision)))
        metrics += labelled(_measured(changed, dataset), model=model, setting=f"precision {precision:g}")
    shown = [(_CONFIDENCE, ""), (_KEPT, ""), *((_AUROC, name) for name in dataset.ood)]
    figure, axes = panel_grid([2, len(dataset.ood)], (4.2, 2.8))
    panels = {}
    for ax, (quantity, ood_set) in zip(axes, shown, strict=True):
        for index, method in enumerate(_METHODS):
            labels = (quantity.name, ood_set, method)
            values = [row.value for row in metrics if (row.metric, row.ood_set, row.inference) == labels]
            draw_line(ax, index, precisions, values, LABELS[method])
        ax.set(xscale="log", xlabel="prior precision", ylabel=quantity.heading)
        panels[ax] = {"metric": quantity.name, "ood_set": ood_set}
    set_titles(axes, ["on test inputs", "far away", *(f"detection: {name}" for name in dataset.ood)])
    shared_legend(figure)
    caption = "The same network under other prior precisions of the Laplace approximation."
    table = Table(caption, [_CONFIDENCE, _KEPT, _AUROC], ("inference", "setting"))
    return StageResult(metrics, {"precisions": table}, {"precisions": Picture(figure, caption, panels)})
