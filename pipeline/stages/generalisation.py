"""PAC-Bayes bounds, evidence and test error, averaged over fresh data sets."""

from pipeline.core.types import StageResult, Table
from pipeline.stages.common.bounds import BOUND_METRICS, Bounds
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import QUALITY, is_converged, labelled, quality_rows, repeated, summarise

_COSTLY_REPEATS = 3


def generalisation(
    context: Context,
    repeats: int | None,
    delta: float,
    beta: float,
    name: str,
    cheap_repeats: int = 200,
    temperatures: int = 400,
) -> StageResult:
    """Without `repeats`, exact fits in up to two dimensions get `cheap_repeats` data sets, and others three."""
    context.check_models()
    if "seed" not in context.dataset_keys:
        repeats = repeats or 1
    elif repeats is None:
        is_cheap = context.method().is_closed_form and context.dataset().dimension <= 2
        repeats = cheap_repeats if is_cheap else min(cheap_repeats, _COSTLY_REPEATS)
    bounds, metrics = Bounds(delta, beta, temperatures), []
    is_fixed = repeats == 1 and "seed" not in context.dataset_keys
    for dataset in [context.dataset()] if is_fixed else repeated(context, "seed", repeats):
        for model, given in context.models.items():
            posterior = context.fit(given, dataset)
            quality = quality_rows(dataset, *(context.predict(posterior, x) for x in (dataset.x_train, dataset.x_test)))
            found = bounds.rows(context, posterior, dataset) + labelled(quality, converged=is_converged(posterior))
            metrics += labelled(found, model=model, inference=context.inference)
    caption = bounds.caption(f"mean ± sd of {repeats} data sets" if repeats > 1 else "")
    columns = [*BOUND_METRICS, *QUALITY[1:]]
    table = Table(caption, columns, ("model",), shows_errors=bounds.is_estimate)
    return StageResult(summarise(metrics), {name: table})
