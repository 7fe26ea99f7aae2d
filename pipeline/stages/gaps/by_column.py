"""The splits that a run asks for, and the numbers of a fit on one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from pipeline.core.types import Metric
from pipeline.datasets.gaps import GAP, GapSplit
from pipeline.inference.posterior import Posterior
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import (
    HELD_OUT,
    TARGET_METRICS,
    Predictions,
    evaluate,
    labelled,
    mean_row,
)

SHOWN = ["auroc", "rmse", "nll", "coverage"]


def _is_given(context: Context, key: str) -> bool:
    return f"dataset.{key}" in context.given_keys


def tables_and_columns(context: Context, tables: Sequence[str]) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    """The overrides that load each table, and its columns. A table or column that the user has named stands alone."""
    is_fixed = "table" not in context.dataset_keys or _is_given(context, "table") or _is_given(context, "column")
    for overrides in [{}] if is_fixed else [{"table": name} for name in tables]:
        columns = context.load(GapSplit, **overrides).columns
        yield overrides, [context.make_dataset.keywords["column"]] if _is_given(context, "column") else columns  # type: ignore[attr-defined]


def split_rows(posterior: Posterior, split: GapSplit) -> list[Metric]:
    """The gap's AUROC, and the quality of the predictions within it and on held-out rows."""
    train, test, gap = map(posterior.predict, (split.x_train, split.x_test, split.ood[GAP]))
    found = evaluate(Predictions(train, test, {GAP: gap}), posterior, split)
    found = [row for row in found if row.metric in ("auroc", *TARGET_METRICS)]
    errors = {row.ood_set: row for row in found if row.metric == "rmse"}
    return [*found, replace(errors[GAP], metric="rmse_ratio", value=errors[GAP].value / errors[HELD_OUT].value)]


def gains(name: str, own: list[Metric], other: list[Metric], metric: str) -> list[Metric]:
    """The difference in the gap on one split, which varies far less than the splits do."""
    first, second = (next(row for row in rows if (row.metric, row.ood_set) == (metric, GAP)) for rows in (own, other))
    return [
        replace(first, metric=name, value=first.value - second.value, converged=first.converged and second.converged)
    ]


def averaged(metrics: list[Metric], setting: str, *, is_detail: bool) -> list[Metric]:
    """Means over splits, with their standard errors."""
    groups = defaultdict(list)
    for row in metrics:
        groups[row.metric, row.model, row.inference, row.ood_set].append(row)
    found = []
    for (metric, model, inference, ood_set), own in groups.items():
        labels = {"model": model, "inference": inference, "ood_set": ood_set}
        values = torch.tensor([row.value for row in own])
        found.append(mean_row(metric, values, converged=all(row.converged for row in own), **labels))
    return labelled(found, setting=setting, is_detail=is_detail)
