"""PAC-Bayes bounds, evidence and test error, averaged over fresh data sets."""

from pipeline.analysis.quantities import TEST_ACCURACY, TEST_MSE
from pipeline.core.types import StageResult, Table
from pipeline.stages.common.bounds import BOUND_METRICS, Bounds
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import is_converged, labelled, quality_rows, repeated, summarise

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
    is_fixed = repeats == 1 and "seed" not in context.dataset_keys
    datasets = [context.dataset()] if is_fixed else repeated(context, "seed", repeats)
    bounds = Bounds(delta, beta, temperatures)
    metrics = []
    for dataset in datasets:
        for model, prior in context.models.items():
            posterior = context.fit(prior, dataset)
            train, test = context.predict(posterior, dataset.x_train), context.predict(posterior, dataset.x_test)
            quality = labelled(quality_rows(dataset, train, test), converged=is_converged(posterior))
            of_fit = bounds.rows(context, posterior, dataset) + quality
            metrics += labelled(of_fit, model=model, inference=context.inference)
    caption = bounds.caption(f"mean ± sd of {repeats} data sets" if repeats > 1 else "")
    columns = [*BOUND_METRICS, TEST_ACCURACY, TEST_MSE]
    table = Table(caption, columns, ("model",), shows_errors=bounds.is_estimate)
    return StageResult(summarise(metrics), {name: table})
