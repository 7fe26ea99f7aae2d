"""Each prior on every split, beside the distance to the nearest training row."""

import math
from collections.abc import Sequence
from functools import partial

import pandas as pd
import torch

from pipeline.core.types import Metric, Picture, StageResult, Table
from pipeline.datasets.gaps import GAP, GapSplit
from pipeline.plots.grid import PALETTE, dots, marker, panel_grid, plain, set_titles, shared_legend
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import detection_rows, labelled
from pipeline.stages.gaps.by_column import SHOWN, averaged, gains, split_rows, tables_and_columns
from pipeline.support.progress import progress
from pipeline.support.text import write_csv

_NEIGHBOUR, _ALL = "neighbour", "all splits"
_GROUPS = {False: "undetected gaps", True: "detected gaps"}
_GAINS = ["gain_over_first", "gain_over_neighbour"]
_COSTS = ["share_of_splits", "rmse_ratio", "coverage"]


def _neighbour_rows(split: GapSplit) -> list[Metric]:
    inside, gap = (torch.cdist(x, split.x_train).amin(1) for x in (split.x_test, split.ood[GAP]))
    return [row for row in detection_rows(inside, {GAP: gap}) if row.metric == "auroc"]


def _on_split(context: Context, split: GapSplit) -> dict[str, list[Metric]]:
    fits = {name: context.quiet_fit(context.method(), model, split) for name, model in context.models.items()}
    found, neighbour = {name: split_rows(fit, split) for name, fit in fits.items()}, _neighbour_rows(split)
    first = next(iter(found.values()))
    for own in found.values():
        own += gains(_GAINS[0], own, first, "auroc") + gains(_GAINS[1], own, neighbour, "auroc")
    return {name: labelled(own, model=name) for name, own in (found | {_NEIGHBOUR: neighbour}).items()}


def _value(rows: list[Metric], metric: str) -> float:
    return next((row.value for row in rows if (row.metric, row.ood_set) == (metric, GAP)), math.nan)


def _cost_rows(name: str, splits: list[list[Metric]], detected_from: float) -> list[Metric]:
    """Of one prior: its predictions in the gaps that it detects, and in those that it does not."""
    found = []
    for is_detected, group in _GROUPS.items():
        own = [rows for rows in splits if (_value(rows, "auroc") >= detected_from) == is_detected]
        costs = [row for rows in own for row in rows if row.metric in _COSTS and row.ood_set == GAP]
        undefined = [Metric(metric, math.nan, model=name, ood_set=GAP) for metric in _COSTS[1:]]
        share = Metric(_COSTS[0], len(own) / len(splits), model=name)
        found += averaged([share, *(costs or undefined)], group, is_detail=True)
    return found


def _figure(splits: pd.DataFrame, labels: dict[str, str], detected_from: float) -> Picture:
    figure, (by_table, cost) = panel_grid([2], (4.2, 3.4))
    tables = list(splits["table"].unique())
    for index, (name, label) in enumerate(labels.items()):
        own = splits[splits["model"] == name]
        style = {"color": PALETTE[index % len(PALETTE)], "marker": marker(index), "zorder": 3}
        heights = [place + 0.7 * (index + 0.5) / len(labels) - 0.35 for place in range(len(tables))]
        by_table.scatter(own.groupby("table")["auroc"].mean()[tables], heights, s=dots(30), label=plain(label), **style)
        cost.scatter(own["auroc"], own["rmse_ratio"], s=dots(14), alpha=0.7, **style)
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
    measured: list[tuple[str, str, dict[str, list[Metric]]]] = []
    for overrides, columns in tables_and_columns(context, tables):
        for column in progress(columns, "columns"):
            split = context.load(GapSplit, column=column, **overrides)
            measured.append((split.name, column, _on_split(context, split)))

    names = list(dict.fromkeys(table for table, *_ in measured))
    metrics = []
    for setting in [*names, _ALL]:
        own = [
            row for table, _, found in measured if setting in (table, _ALL) for rows in found.values() for row in rows
        ]
        metrics += averaged(own, setting, is_detail=setting != _ALL)
    for name in context.models:
        metrics += _cost_rows(name, [found[name] for *_, found in measured], detected_from)
    splits = pd.DataFrame(
        {"table": table, "column": column, "model": name} | {key: _value(rows, key) for key in (*SHOWN, "rmse_ratio")}
        for table, column, found in measured
        for name, rows in found.items()
    )

    units = "Targets are in training sds. The NLL and the 90% interval are those of a normal."
    result = StageResult(metrics, files={"splits.csv": partial(write_csv, splits)})
    result.tables = {
        "gap_auroc": Table(
            "AUROC of the gap, as a mean over the splits.",
            ["auroc"],
            ("model",),
            across="setting",
            setting=[*names, _ALL],
        ),
        "gap_priors": Table(
            f"Means over all {len(measured)} splits. {units}", [*SHOWN, *_GAINS], ("model",), setting=_ALL
        ),
        "gap_tables": Table(f"Means over each table's splits. {units}", SHOWN, ("setting", "model"), setting=names),
        "gap_costs": Table(
            f"Predictions in the gaps that a prior detects, by an AUROC from {detected_from} on, and in the others.",
            _COSTS,
            ("model", "setting"),
            setting=list(_GROUPS.values()),
        ),
    }
    result.labels["model"] = {_NEIGHBOUR: "nearest neighbour"}
    labels = {name: context.fitted_label(name) for name in context.models} | result.labels["model"]
    result.labels["model"], result.figures["gap_priors"] = labels, _figure(splits, labels, detected_from)
    return result
