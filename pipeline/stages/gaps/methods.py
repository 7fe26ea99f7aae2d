"""The approximations beside HMC, on training sets that are small enough for it."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.analysis.quantities import AUROC, NLL
from pipeline.core.types import Metric, Quantity, StageResult, Table
from pipeline.datasets.gaps import GapSplit
from pipeline.inference.gp.exact import exact_gp
from pipeline.models.likelihoods import Gaussian
from pipeline.models.model import Model
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled
from pipeline.stages.common.tuning import Candidates, Tuner
from pipeline.stages.gaps.by_column import SHOWN, averaged, gain_row, split_rows, tables_and_columns
from pipeline.support.errors import require_choice
from pipeline.support.progress import progress

_SUBSETS = "small subsets"
# Each with the quantity whose difference it is.
_GAINS = {
    Quantity("auroc_gain_over_reference", "AUROC less HMC's"): AUROC,
    Quantity("nll_over_reference", "NLL less HMC's"): NLL,
}


def _on_split(context: Context, tuner: Tuner, network: Model, split: GapSplit, methods: list[str]) -> list[Metric]:
    """The first of the methods is the reference."""
    rest, validation = tuner.split(split)
    measured = {}
    metrics = []
    for inference in progress(methods, split.name):
        posterior, chosen = tuner.fit(context, network, rest, validation, inference)
        measured[inference] = split_rows(posterior, rest)
        gains = [gain_row(gain, of, measured[inference], measured[methods[0]]) for gain, of in _GAINS.items()]
        metrics += labelled(measured[inference] + gains + chosen, inference=inference)
    return metrics


def gap_methods(
    context: Context,
    tables: Sequence[str],
    network: Model,
    reference: str,
    train_size: int,
    noise_variances: Sequence[float],
    tuning: Candidates | None = None,
    validation_size: int = 100,
) -> StageResult:
    """Every inference method but the run's own, on one column of each table, which the seed picks.

    The evidence of the network's infinite-width limit chooses among the `noise_variances`, for all methods alike.
    """
    require_choice("reference", reference, context.inferences)
    methods = list(dict.fromkeys([reference, *(name for name in context.inferences if name != context.inference)]))
    tuner = Tuner(tuning or {}, validation_size)
    metrics = []
    for overrides, columns in tables_and_columns(context, tables):
        column = columns[context.cache.seed("column", overrides) % len(columns)]
        split = context.load(GapSplit, column=column, train_size=train_size, **overrides)
        likelihood = max(
            map(Gaussian, noise_variances),
            key=lambda noise: exact_gp(network, split.x_train, split.y_train, noise).log_evidence,
        )
        metrics += _on_split(replace(context, likelihood=likelihood), tuner, network, split, methods)
    caption = (
        f"A {network.label} network of {network.size_label} on {train_size} training rows. Means over one column of "
        "each table, which changes with the seed."
    )
    metrics = averaged(metrics, _SUBSETS, is_detail=False)
    metrics = [replace(row, is_detail=not row.measures(*SHOWN)) for row in metrics]
    table = Table(caption, [*SHOWN, *_GAINS], ("inference",), setting=_SUBSETS)
    chosen = tuner.table(("inference",))
    chosen = replace(chosen, caption=f"{chosen.caption} Each table has its own choice, and these are their means.")
    return StageResult(metrics, {"gap_methods": table, "chosen": chosen})
