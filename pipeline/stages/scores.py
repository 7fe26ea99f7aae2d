"""Accuracy and OOD detection, averaged over tasks or over fresh data sets."""

from collections.abc import Iterator, Sequence

from pipeline.errors import require_count
from pipeline.progress import progress
from pipeline.stages.context import Context
from pipeline.stages.evaluation import CONVERGENCE, OOD_METRICS, evaluate, labelled, quality_metrics, summarise
from pipeline.types import Dataset, StageResult, Table


def repeated(context: Context, vary: str, repeats: int) -> Iterator[Dataset]:
    """Data sets with the argument `vary` at 0, 1, …. Runs with different seeds share no data set."""
    require_count("repeats", repeats)
    first = context.seed * repeats if vary == "seed" else 0
    for index in progress(range(repeats), f"{vary}s"):
        yield context.dataset(**{vary: first + index})


def scores(
    context: Context, vary: str, repeats: int, name: str, caption: str, also_rounded: Sequence[str] = ()
) -> StageResult:
    """The models in `also_rounded` get a second row, ranked by the variance as floating point leaves it."""
    for model in context.models.values():
        context.check(model, context.inference)
    by_model: dict[str, list] = {model: [] for model in context.models}
    for dataset in repeated(context, vary, repeats):
        for model, metrics in by_model.items():
            posterior = context.fit(context.model(model), dataset)
            found = evaluate(context, posterior, dataset, also_rounded=model in also_rounded)
            metrics += labelled(found, model=model, inference=context.inference)
    tables = {
        name: Table(caption, [*quality_metrics(dataset), "auroc"], ("model", "setting")),
        "detection": Table("All OOD metrics.", OOD_METRICS, ("model", "setting", "ood_set")),
        "convergence": CONVERGENCE,
    }
    return StageResult([row for metrics in by_model.values() for row in summarise(metrics)], tables)
