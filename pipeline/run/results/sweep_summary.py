"""A sweep's metrics over its swept keys: a table and a plot, with the spread over seeds."""

import pandas as pd
import seaborn as sns

from pipeline.core.types import Picture, StageResult, Table
from pipeline.plots.grid import mark_unconverged, marker, panel_grid, plain, scaled, set_titles, shared_legend, wrapped
from pipeline.run.results.folder import LABELS
from pipeline.support.display import heading, set_name

_HEADLINE = ["auroc", "test_accuracy", "test_mse", "bound", "log_evidence"]
_MOST_PANELS = 12


def _are_numbers(values: pd.Series) -> bool:
    return bool(pd.to_numeric(values, errors="coerce").notna().all())


def _typed(column: str) -> str:
    return column.removeprefix("swept ")


def _plot(metrics: pd.DataFrame, keys: list[str], caption: str) -> Picture:
    """The first numeric key runs along the axis, and the others make the series."""
    along = next((key for key in keys if _are_numbers(metrics[key])), keys[0])
    is_numeric, others = _are_numbers(metrics[along]), [key for key in keys if key != along]
    parts = [metrics[key] if key in LABELS else f"{_typed(key)}=" + metrics[key] for key in others] or [
        metrics["model"]
    ]
    data = metrics.assign(
        x=metrics[along].map(float if is_numeric else plain),
        series=[plain(", ".join(filter(None, words))) or "all" for words in zip(*parts, strict=True)],
    )
    order = list(data["series"].unique())
    markers = list(map(marker, range(len(order))))
    style = {"x": "x", "y": "value", "hue": "series", "hue_order": order, "errorbar": "sd", "markers": markers}
    style["palette"] = sns.color_palette("colorblind", len(order))
    dodge = 0.4 if data.groupby("x")["series"].nunique().max() > 1 else False
    panels = list(data.groupby(["metric", "ood_set"], sort=False))[:_MOST_PANELS]
    figure, axes = panel_grid(wrapped(len(panels), 2 if len(panels) == 4 else 3), (4.0, 3.0))
    for ax, ((metric, _), rows) in zip(axes, panels, strict=True):
        if is_numeric:
            sns.lineplot(rows, style="series", style_order=order, dashes=False, ax=ax, **style)
            places = sorted(data["x"].unique())
            if places[0] > 0 and places[-1] >= 16 * places[0]:
                ax.set_xscale("log")
            if len(places) <= 9:
                ax.set_xticks(places, [f"{place:g}" for place in places])
                ax.minorticks_off()
        else:
            sns.pointplot(rows, linestyle="none", markersize=scaled(4), dodge=dodge, ax=ax, **style)
            if sum(map(len, rows["x"].unique())) > 35:
                ax.tick_params("x", labelrotation=45)
        if legend := ax.get_legend():
            legend.remove()
        if not rows["converged"].all():
            mark_unconverged(ax)
        ax.set(xlabel=plain(_typed(along)), ylabel=heading(metric))
        if metric in ("auroc", "test_accuracy"):
            low, high = ax.get_ylim()
            ax.set_ylim(top=min(high, 1 + (1 - low) / 20))
        ax.ticklabel_format(axis="y", useOffset=False)
        ax.grid(alpha=0.25)
    set_titles(axes, [f"{heading(metric)}, {set_name(ood_set)}".removesuffix(", ") for (metric, ood_set), _ in panels])
    shared_legend(figure, 4)
    return Picture(figure, caption)


def _best(averaged: pd.DataFrame, keys: list[str]) -> str:
    aurocs = averaged[averaged["metric"] == "auroc"]
    if aurocs.empty:
        return ""
    # Settings are compared on the same OOD sets alone.
    sets = aurocs.groupby(keys, sort=False).agg(mean=("value", "mean"), names=("ood_set", ", ".join)).reset_index()
    parts = []
    for names, own in sets.groupby("names", sort=False):
        row = own.loc[own["mean"].idxmax()]
        settings = " ".join(f"{_typed(key)}={row[key]}" for key in keys if row[key])
        parts.append(f"over {names} is {row['mean']:.3f}, with {settings}")
    return f"The highest mean AUROC {'; and '.join(parts)}."


def summarise_sweep(metrics: pd.DataFrame, swept: list[str]) -> tuple[StageResult, pd.DataFrame]:
    """The table, figure and summary, and the metrics averaged over seeds, which fill that table."""
    present = list(metrics["metric"].unique())
    shown = [name for name in _HEADLINE if name in present] or present[:4]
    metrics = metrics[metrics["metric"].isin(shown)].sort_values(
        "metric", key=lambda names: names.map(shown.index), kind="stable"
    )
    # A job that is a reproduction brings the column experiment.
    own = [key for key in ("experiment", "model", "inference", "setting") if key in metrics]
    twins = [f"swept {key}" for key in own if f"swept {key}" in swept and metrics[f"swept {key}"].equals(metrics[key])]
    keys = [key for key in (*swept, *own) if key not in ("seed", *twins)]
    # Two stages of one job may report the same number, which would shrink the spread.
    metrics = metrics.fillna(dict.fromkeys(keys, "")).drop_duplicates(["job", *keys, "ood_set", "metric"])
    groups = metrics.groupby([*keys, "ood_set", "metric"], sort=False)
    averaged = groups.agg(value=("value", "mean"), spread=("value", "std"), converged=("converged", "all"))
    averaged = averaged.reset_index().assign(low=None, high=None, published=None, published_spread=None)
    varying = [key for key in keys if metrics[key].nunique() > 1] or ["model"]
    seeds = metrics["seed"].nunique() if "seed" in swept else 1
    over = (
        f"mean ± sd over the sweep's {seeds} seeds" if seeds > 1 else "each from one job; sweep seed too for a spread"
    )
    caption = f"The sweep's metrics: {over}."
    tables, figures = {"sweep": Table(caption, shown, tuple(varying))}, {"sweep": _plot(metrics, varying, caption)}
    return StageResult(tables=tables, figures=figures, summary=_best(averaged, varying)), averaged
