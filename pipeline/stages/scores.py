"""Accuracy and OOD detection, averaged over tasks or over fresh data sets."""

from collections.abc import Sequence

from pipeline.analysis.quantities import AUROC
from pipeline.core.types import Metric, StageResult, Table
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    AT_OOD_TARGETS,
    CONVERGENCE,
    OOD_METRICS,
    QUALITY,
    Predictions,
    evaluate,
    labelled,
    repeated,
    summarise,
)


def scores(
    context: Context, vary: str, repeats: int, name: str, caption: str, also_rounded: Sequence[str] = ()
) -> StageResult:
    """The models in `also_rounded` get a second row, ranked by the variance as floating point leaves it."""
    context.check_models()
    by_model: dict[str, list[Metric]] = {model: [] for model in context.models}
    for dataset in repeated(context, vary, repeats):
        for model, metrics in by_model.items():
            posterior = context.fit(context.model(model), dataset)
            predictions = Predictions.of(context, posterior, dataset)
            of_fit = evaluate(predictions, posterior, dataset, also_rounded=model in also_rounded)
            metrics += labelled(of_fit, model=model, inference=context.inference)
    repeated_over = "data sets" if vary == "seed" else f"{vary}s"
    spread = f": mean ± sd over {repeats} {repeated_over}" if repeats > 1 else ""
    tables = {
        name: Table(caption, [*QUALITY, AUROC], ("model", "setting")),
        "detection": Table(f"All OOD metrics{spread}.", OOD_METRICS, ("model", "setting", "ood_set")),
        "ood_targets": AT_OOD_TARGETS,
        "convergence": CONVERGENCE,
    }
    return StageResult([row for metrics in by_model.values() for row in summarise(metrics)], tables)
