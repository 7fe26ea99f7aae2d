"""The approximations beside HMC, on training sets that are small enough for it."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.core.types import Metric, StageResult, Table
from pipeline.datasets.gaps import GapSplit
from pipeline.inference.gp.exact import exact_gp
from pipeline.models.likelihoods import Gaussian
from pipeline.models.model import Model
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled
from pipeline.stages.common.tuning import Candidates, Tuner
from pipeline.stages.gaps.by_column import SHOWN, averaged, gains, split_rows, tables_and_columns
from pipeline.support.errors import require_choice
from pipeline.support.progress import progress

_SUBSETS = "small subsets"
_GAINS = {"auroc_gain_over_reference": "auroc", "nll_over_reference": "nll"}


def _on_split(context: Context, tuner: Tuner, network: Model, split: GapSplit, methods: list[str]) -> list[Metric]:
    """The first of the methods is the reference."""
    rest, validation = tuner.split(split)
    found, reference = [], None
    for inference in progress(methods, split.name):
        posterior, chosen = tuner.fit(context, network, rest, validation, inference)
        own = split_rows(posterior, rest)
        reference = reference or own
        own += [row for name, metric in _GAINS.items() for row in gains(name, own, reference, metric)]
        found += labelled(own + chosen, inference=inference)
    return found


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
    tuner, metrics = Tuner(tuning or {}, validation_size), []
    for overrides, columns in tables_and_columns(context, tables):
        column = columns[context.cache.seed("column", overrides) % len(columns)]
        split = context.load(GapSplit, column=column, train_size=train_size, **overrides)
        likelihood = max(
            map(Gaussian, noise_variances),
            key=lambda own: exact_gp(network, split.x_train, split.y_train, own).log_evidence,
        )
        metrics += _on_split(replace(context, likelihood=likelihood), tuner, network, split, methods)
    caption = (
        f"A {network.label} network of {network.size_label} on {train_size} training rows. Means over one column of "
        "each table, which changes with the seed."
    )
    metrics = [replace(row, is_detail=row.metric not in SHOWN) for row in averaged(metrics, _SUBSETS, is_detail=False)]
    table = Table(caption, [*SHOWN, *_GAINS], ("inference",), setting=_SUBSETS)
    chosen = tuner.table(("inference",))
    chosen = replace(chosen, caption=f"{chosen.caption} Each table has its own choice, and these are their means.")
    return StageResult(metrics, {"gap_methods": table, "chosen": chosen})
