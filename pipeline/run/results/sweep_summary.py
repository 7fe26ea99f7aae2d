"""A sweep's metrics over its swept keys: a table and a plot, with the spread over seeds."""

import pandas as pd
import seaborn as sns

from pipeline.core.types import Picture, StageResult, Table
from pipeline.plots.grid import mark_unconverged, marker, panel_grid, plain, scaled, set_titles, shared_legend, wrapped
from pipeline.run.results.folder import LABELS
from pipeline.support.display import heading, set_name

_HEADLINE = ["auroc", "test_accuracy", "test_mse", "bound", "log_evidence"]
_MOST_PANELS, _MOST_NAMED = 12, 4
_LAST_DIGIT = 0.001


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


def _leader(means: pd.DataFrame) -> str:
    """`means` has a row for each setting, with its `words`, and its mean's `spread` over seeds if there are several."""
    best = means.loc[means["value"].idxmax()]
    others = means.drop(index=best.name)
    behind = best["value"] - others["value"]
    text = f"is {best['value']:.3f}, with {best['words']}"
    if len(tied := others[behind < _LAST_DIGIT / 2]):
        text = f"is {best['value']:.3f}, in a tie between {_joined([best['words'], *tied['words']])}"
    spreads = others["spread"].clip(lower=best["spread"])
    if len(close := others[(behind >= _LAST_DIGIT / 2) & (behind <= spreads)]):
        text += f", but the lead over {_joined(list(close['words']))} lies within the spread over seeds"
    return text


def _joined(names: list[str]) -> str:
    shown = names if len(names) <= _MOST_NAMED else [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, ["; ".join(shown[:-1]), shown[-1]]))


def _best(metrics: pd.DataFrame, keys: list[str]) -> str:
    aurocs = metrics[metrics["metric"] == "auroc"]
    if aurocs.empty:
        return ""
    words = [" ".join(f"{_typed(key)}={row[key]}" for key in keys if row[key]) for row in aurocs.to_dict("records")]
    by_job = aurocs.assign(words=words).groupby(["words", "job"], sort=False)
    jobs = by_job.agg(value=("value", "mean"), own=("spread", "mean"), sets=("ood_set", ", ".join))
    # Settings are compared on the same OOD sets alone.
    by_setting = jobs.groupby(["sets", "words"], sort=False)
    means = by_setting.agg(value=("value", "mean"), spread=("value", "std"), own=("own", "mean")).reset_index()
    means["spread"] = means["spread"].fillna(means["own"])
    parts = [
        f"Over the OOD sets ({sets}), the highest mean AUROC {_leader(own)}."
        for sets, own in means.groupby("sets", sort=False)
    ]
    if len(means) > 1 and means["spread"].isna().all():
        parts.append("That is from one seed; sweep seed too, to see whether the order holds.")
    if not (converged := by_job["converged"].all()).all():
        parts.append(f"{(~converged).sum()} of {len(converged)} fits have not converged, so do not rely on this order.")
    return " ".join(parts)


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
    return StageResult(tables=tables, figures=figures, summary=_best(metrics, varying)), averaged
