"""The splits that a run asks for, and the numbers of a fit on one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from pipeline.analysis.quantities import AUROC, NLL
from pipeline.core.types import Metric, Quantity
from pipeline.datasets.gaps import GAP, GapSplit
from pipeline.inference.posterior import Posterior
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    COVERAGE,
    RMSE,
    TARGET_METRICS,
    Predictions,
    evaluate,
    labelled,
    mean_row,
)
from pipeline.stages.common.labels import HELD_OUT

SHOWN = [AUROC, RMSE, NLL, COVERAGE]
RMSE_RATIO = Quantity("rmse_ratio", "RMSE over the held-out RMSE")


def _is_given(context: Context, key: str) -> bool:
    return f"dataset.{key}" in context.given_keys


def tables_and_columns(context: Context, tables: Sequence[str]) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    """The overrides that load each table, and its columns. A table or column that the user has named stands alone."""
    is_fixed = "table" not in context.dataset_keys or _is_given(context, "table") or _is_given(context, "column")
    loads: list[dict[str, Any]] = [{}] if is_fixed else [{"table": name} for name in tables]
    for overrides in loads:
        columns = context.load(GapSplit, **overrides).columns
        if _is_given(context, "column"):
            columns = [context.make_dataset.keywords["column"]]  # type: ignore[attr-defined]
        yield overrides, columns


def split_rows(posterior: Posterior, split: GapSplit) -> list[Metric]:
    """The gap's AUROC, and the quality of the predictions within it and on held-out rows."""
    train, test, gap = map(posterior.predict, (split.x_train, split.x_test, split.ood[GAP]))
    metrics = evaluate(Predictions(train, test, {GAP: gap}), posterior, split)
    metrics = [row for row in metrics if row.measures(AUROC, *TARGET_METRICS)]
    rmse = {row.ood_set: row for row in metrics if row.measures(RMSE)}
    return [*metrics, rmse[GAP].as_quantity(RMSE_RATIO, value=rmse[GAP].value / rmse[HELD_OUT].value)]


def in_gap(metrics: list[Metric], *quantities: Quantity) -> list[Metric]:
    return [row for row in metrics if row.measures(*quantities) and row.ood_set == GAP]


def gain_row(gain: Quantity, of: Quantity, metrics: list[Metric], rival: list[Metric]) -> Metric:
    """The difference in the gap on one split, which varies far less than the splits do."""
    first, second = in_gap(metrics, of)[0], in_gap(rival, of)[0]
    return first.as_quantity(gain, value=first.value - second.value, converged=first.converged and second.converged)


def averaged(metrics: list[Metric], setting: str, *, is_detail: bool) -> list[Metric]:
    """Means over splits, with their standard errors."""
    groups = defaultdict(list)
    for row in metrics:
        groups[row.quantity, row.model, row.inference, row.ood_set].append(row)
    means = []
    for (quantity, model, inference, ood_set), group in groups.items():
        values = torch.tensor([row.value for row in group])
        converged = all(row.converged for row in group)
        means.append(mean_row(quantity, values, model=model, inference=inference, ood_set=ood_set, converged=converged))
    return labelled(means, setting=setting, is_detail=is_detail)
