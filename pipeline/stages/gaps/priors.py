"""Each prior on every split, beside the distance to the nearest training row."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd
import torch

from pipeline.analysis.quantities import AUROC, GAIN_OVER_FIRST, GAIN_OVER_NEIGHBOUR
from pipeline.core.types import Metric, Picture, Quantity, StageResult, Table
from pipeline.datasets.gaps import GAP, GapSplit
from pipeline.plots.grid import PALETTE, dots, marker, panel_grid, plain, set_titles, shared_legend
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import COVERAGE, auroc_rows, labelled
from pipeline.stages.gaps.by_column import RMSE_RATIO, SHOWN, averaged, gain_row, in_gap, split_rows, tables_and_columns
from pipeline.support.progress import progress
from pipeline.support.text import write_csv

_NEIGHBOUR = "neighbour"
_ALL = "all splits"
_GROUPS = {False: "undetected gaps", True: "detected gaps"}
_SHARE = Quantity("share_of_splits")
_COSTS = [RMSE_RATIO, COVERAGE]


class _Measured(NamedTuple):
    """The numbers of one split."""

    table: str
    column: str
    by_model: dict[str, list[Metric]]


def _neighbour_rows(split: GapSplit) -> list[Metric]:
    inside, gap = (torch.cdist(x, split.x_train).amin(1) for x in (split.x_test, split.ood[GAP]))
    return auroc_rows(inside, {GAP: gap})


def _on_split(context: Context, split: GapSplit) -> dict[str, list[Metric]]:
    fits = {name: context.quiet_fit(context.method(), model, split) for name, model in context.models.items()}
    by_model = {name: split_rows(fit, split) for name, fit in fits.items()}
    first = next(iter(by_model.values()))
    neighbour = _neighbour_rows(split)
    for metrics in by_model.values():
        metrics.append(gain_row(GAIN_OVER_FIRST, AUROC, metrics, first))
        metrics.append(gain_row(GAIN_OVER_NEIGHBOUR, AUROC, metrics, neighbour))
    by_model[_NEIGHBOUR] = neighbour
    return {name: labelled(metrics, model=name) for name, metrics in by_model.items()}


def _value(metrics: list[Metric], quantity: Quantity) -> float:
    """In the gap. The nearest neighbour has an AUROC alone."""
    rows = in_gap(metrics, quantity)
    return rows[0].value if rows else math.nan


def _means(splits: list[_Measured], setting: str) -> list[Metric]:
    metrics = []
    for split in splits:
        for of_model in split.by_model.values():
            metrics += of_model
    return averaged(metrics, setting, is_detail=setting != _ALL)


def _cost_rows(name: str, splits: list[list[Metric]], detected_from: float) -> list[Metric]:
    """Of one prior: its predictions in the gaps that it detects, and in those that it does not."""
    metrics = []
    for is_detected, group in _GROUPS.items():
        members = [split for split in splits if (_value(split, AUROC) >= detected_from) == is_detected]
        costs = [row for split in members for row in in_gap(split, *_COSTS)]
        if not costs:
            costs = [quantity.of(math.nan, model=name, ood_set=GAP) for quantity in _COSTS]
        share = _SHARE.of(len(members) / len(splits), model=name)
        metrics += averaged([share, *costs], group, is_detail=True)
    return metrics


def _frame(splits: list[_Measured]) -> pd.DataFrame:
    """A row for each split and model."""
    rows = []
    for split in splits:
        for name, metrics in split.by_model.items():
            values = {quantity.name: _value(metrics, quantity) for quantity in (*SHOWN, RMSE_RATIO)}
            rows.append({"table": split.table, "column": split.column, "model": name, **values})
    return pd.DataFrame(rows)


def _figure(splits: pd.DataFrame, labels: dict[str, str], detected_from: float) -> Picture:
    figure, (by_table, cost) = panel_grid([2], (4.2, 3.4))
    tables = list(splits["table"].unique())
    for index, (name, label) in enumerate(labels.items()):
        of_model = splits[splits["model"] == name]
        style = {"color": PALETTE[index % len(PALETTE)], "marker": marker(index), "zorder": 3}
        heights = [place + 0.7 * (index + 0.5) / len(labels) - 0.35 for place in range(len(tables))]
        means = of_model.groupby("table")["auroc"].mean()[tables]
        by_table.scatter(means, heights, s=dots(30), label=plain(label), **style)
        cost.scatter(of_model["auroc"], of_model["rmse_ratio"], s=dots(14), alpha=0.7, **style)
    by_table.set(xlabel="AUROC of the gap", ylabel="table", ylim=(len(tables) - 0.5, -0.5))
    by_table.set_yticks(range(len(tables)), list(map(plain, tables)))
    cost.set(xlabel="AUROC of the gap", ylabel="RMSE in the gap over held-out RMSE", yscale="log")
    cost.yaxis.set_major_formatter("{x:g}")
    cost.axvline(detected_from, color="0.6", linestyle=":")
    for ax in (by_table, cost):
        ax.grid(alpha=0.25)
    set_titles([by_table, cost], ["Mean over a table's columns", "Each split"])
    shared_legend(figure, 4)
    return Picture(figure, "How well each prior detects the gap, and how much worse it predicts there.")


def gap_priors(context: Context, tables: Sequence[str], detected_from: float) -> StageResult:
    """A gap counts as detected from the AUROC `detected_from` on."""
    context.check_models()
    measured = []
    for overrides, columns in tables_and_columns(context, tables):
        for column in progress(columns, "columns"):
            split = context.load(GapSplit, column=column, **overrides)
            measured.append(_Measured(split.name, column, _on_split(context, split)))

    names = list(dict.fromkeys(split.table for split in measured))
    metrics = []
    for table in names:
        metrics += _means([split for split in measured if split.table == table], table)
    metrics += _means(measured, _ALL)
    for name in context.models:
        metrics += _cost_rows(name, [split.by_model[name] for split in measured], detected_from)
    splits = _frame(measured)

    units = "Targets are in training sds. The NLL and the 90% interval are those of a normal."
    result = StageResult(metrics, files={"splits.csv": partial(write_csv, splits)})
    result.tables = {
        "gap_auroc": Table(
            "AUROC of the gap, as a mean over the splits.",
            [AUROC],
            ("model",),
            across="setting",
            setting=[*names, _ALL],
        ),
        "gap_priors": Table(
            f"Means over all {len(measured)} splits. {units}",
            [*SHOWN, GAIN_OVER_FIRST, GAIN_OVER_NEIGHBOUR],
            ("model",),
            setting=_ALL,
        ),
        "gap_tables": Table(f"Means over each table's splits. {units}", SHOWN, ("setting", "model"), setting=names),
        "gap_costs": Table(
            f"Predictions in the gaps that a prior detects, by an AUROC from {detected_from} on, and in the others.",
            [_SHARE, *_COSTS],
            ("model", "setting"),
            setting=list(_GROUPS.values()),
        ),
    }
    labels = {name: context.fitted_label(name) for name in context.models} | {_NEIGHBOUR: "nearest neighbour"}
    result.labels["model"] = labels
    result.figures["gap_priors"] = _figure(splits, labels, detected_from)
    return result
