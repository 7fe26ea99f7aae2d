"""A sweep's metrics over its swept keys: a table and a plot, with the spread over seeds."""

from functools import partial

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from pipeline.analysis.quantities import AUROC, BOUND, LOG_EVIDENCE, TEST_ACCURACY, TEST_MSE
from pipeline.core.types import Picture, StageResult, Table
from pipeline.plots.grid import marker, panel_grid, plain, ring_unconverged, scaled, set_titles, shared_legend, wrapped
from pipeline.run.results.folder import LABELS
from pipeline.run.results.latex import in_words
from pipeline.stages.common.labels import Labels

_HEADLINE = [quantity.name for quantity in (AUROC, TEST_ACCURACY, TEST_MSE, BOUND, LOG_EVIDENCE)]
_AT_MOST_ONE = (AUROC.name, TEST_ACCURACY.name)
_MOST_PANELS = 12
_MOST_NAMED = 4
_LAST_DIGIT = 0.001


def _are_numbers(values: pd.Series) -> bool:
    return bool(pd.to_numeric(values, errors="coerce").notna().all())


def _typed(column: str) -> str:
    return column.removeprefix("swept ")


def _series_names(metrics: pd.DataFrame, keys: list[str], labels: Labels) -> list[str]:
    """For each row, from its values of these keys."""
    columns = [
        metrics[key].map(partial(labels.of, key)) if key in LABELS else f"{in_words(_typed(key))} = " + metrics[key]
        for key in keys or ["model"]
    ]
    return [plain(", ".join(filter(None, words))) or "all" for words in zip(*columns, strict=True)]


def _set_number_ticks(ax: Axes, places: list[float]) -> None:
    if places[0] > 0 and places[-1] >= 16 * places[0]:
        ax.set_xscale("log")
    if len(places) <= 9:
        ax.set_xticks(places, [f"{place:g}" for place in places])
        ax.minorticks_off()


def _annotate_points(ax: Axes, rows: pd.DataFrame, order: list[str]) -> None:
    """Ring each mean that rests on an unconverged fit, and give that of a single job the job's own spread."""
    for (series, x), jobs in rows.groupby(["series", "x"], sort=False):
        # Seaborn decides where a series' points lie.
        line = next(line for line in ax.get_lines() if line.get_marker() == marker(order.index(series)))
        places = np.asarray(line.get_xdata(), float)
        place = places[np.nanargmin(np.abs(places - ax.xaxis.convert_units(x)))]
        if len(jobs) == 1 and jobs["spread"].notna().all():
            ax.errorbar(place, jobs["value"], jobs["spread"], color=line.get_color(), linewidth=scaled(0.8))
        if not jobs["converged"].all():
            ring_unconverged(ax, place, jobs["value"].mean())


def _plot(metrics: pd.DataFrame, keys: list[str], caption: str, labels: Labels) -> Picture:
    """The first numeric key runs along the axis, and the others make the series."""
    along = next((key for key in keys if _are_numbers(metrics[key])), keys[0])
    is_numeric = _are_numbers(metrics[along])
    data = metrics.assign(
        x=metrics[along].map(float if is_numeric else lambda value: plain(labels.of(along, value))),
        series=_series_names(metrics, [key for key in keys if key != along], labels),
    )
    order = list(data["series"].unique())
    style = {
        "x": "x",
        "y": "value",
        "hue": "series",
        "hue_order": order,
        "errorbar": "sd",
        "markers": [marker(index) for index in range(len(order))],
        "palette": sns.color_palette("colorblind", len(order)),
    }
    dodge = 0.4 if data.groupby("x")["series"].nunique().max() > 1 else False
    panels = list(data.groupby(["metric", "ood_set"], sort=False))[:_MOST_PANELS]
    figure, axes = panel_grid(wrapped(len(panels), 2 if len(panels) == 4 else 3), (4.0, 3.0))
    titles = []
    for ax, ((metric, ood_set), rows) in zip(axes, panels, strict=True):
        if is_numeric:
            sns.lineplot(rows, style="series", style_order=order, dashes=False, ax=ax, **style)
            _set_number_ticks(ax, sorted(data["x"].unique()))
        else:
            sns.pointplot(rows, linestyle="none", markersize=scaled(4), dodge=dodge, ax=ax, **style)
            if sum(map(len, rows["x"].unique())) > 35:
                ax.tick_params("x", labelrotation=45)
        legend = ax.get_legend()
        if legend:
            legend.remove()
        _annotate_points(ax, rows, order)
        heading = labels.quantity(metric).heading
        ax.set(xlabel=plain(in_words(_typed(along))), ylabel=heading)
        if metric in _AT_MOST_ONE:
            low, high = ax.get_ylim()
            ax.set_ylim(top=min(high, 1 + (1 - low) / 20))
        ax.ticklabel_format(axis="y", useOffset=False)
        ax.grid(alpha=0.25)
        titles.append(f"{heading}, {labels.of('ood_set', ood_set)}" if ood_set else heading)
    set_titles(axes, titles)
    shared_legend(figure, 4)
    return Picture(figure, caption)


def _leader(means: pd.DataFrame) -> str:
    """`means` has a row for each setting, with its `words`, and its mean's `spread` over seeds if there are several."""
    best = means.loc[means["value"].idxmax()]
    others = means.drop(index=best.name)
    behind = best["value"] - others["value"]
    tied = others[behind < _LAST_DIGIT / 2]
    if len(tied):
        text = f"is {best['value']:.3f}, in a tie between {_joined([best['words'], *tied['words']])}"
    else:
        text = f"is {best['value']:.3f}, with {best['words']}"
    spreads = others["spread"].clip(lower=best["spread"])
    close = others[(behind >= _LAST_DIGIT / 2) & (behind <= spreads)]
    if len(close):
        text += f", but the lead over {_joined(list(close['words']))} lies within the spread over seeds"
    return text


def _joined(names: list[str]) -> str:
    shown = names if len(names) <= _MOST_NAMED else [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, ["; ".join(shown[:-1]), shown[-1]]))


def _best(metrics: pd.DataFrame, keys: list[str]) -> str:
    aurocs = metrics[metrics["metric"] == AUROC.name]
    if aurocs.empty:
        return ""
    words = [" ".join(f"{_typed(key)}={row[key]}" for key in keys if row[key]) for row in aurocs.to_dict("records")]
    by_job = aurocs.assign(words=words).groupby(["words", "job"], sort=False)
    jobs = by_job.agg(value=("value", "mean"), within_job=("spread", "mean"), sets=("ood_set", ", ".join))
    # Settings are compared on the same OOD sets alone.
    by_setting = jobs.groupby(["sets", "words"], sort=False)
    means = by_setting.agg(value=("value", "mean"), spread=("value", "std"), within_job=("within_job", "mean"))
    means = means.reset_index()
    means["spread"] = means["spread"].fillna(means["within_job"])
    sentences = [
        f"Over the OOD sets ({sets}), the highest mean AUROC {_leader(settings)}."
        for sets, settings in means.groupby("sets", sort=False)
    ]
    if len(means) > 1 and means["spread"].isna().all():
        sentences.append("That is from one seed; sweep seed too, to see whether the order holds.")
    converged = by_job["converged"].all()
    if not converged.all():
        failed = (~converged).sum()
        sentences.append(f"{failed} of {len(converged)} fits have not converged, so do not rely on this order.")
    return " ".join(sentences)


def _keys(metrics: pd.DataFrame, swept: list[str]) -> list[str]:
    """The columns that may tell the settings apart. Of two that say the same, the metrics' is kept."""
    # A job that is a reproduction brings the column experiment.
    labels = [key for key in ("experiment", "model", "inference", "setting") if key in metrics]
    repeated = [
        f"swept {key}" for key in labels if f"swept {key}" in swept and metrics[f"swept {key}"].equals(metrics[key])
    ]
    return [key for key in (*swept, *labels) if key not in ("seed", *repeated)]


def summarise_sweep(metrics: pd.DataFrame, swept: list[str], labels: Labels) -> tuple[StageResult, pd.DataFrame]:
    """The table, figure and summary, and the metrics averaged over seeds, which fill that table."""
    present = list(metrics["metric"].unique())
    shown = [name for name in _HEADLINE if name in present] or present[:4]
    metrics = metrics[metrics["metric"].isin(shown)]
    metrics = metrics.sort_values("metric", key=lambda names: names.map(shown.index), kind="stable")
    keys = _keys(metrics, swept)
    # Two stages of one job may report the same number, which would shrink the spread.
    metrics = metrics.fillna(dict.fromkeys(keys, "")).drop_duplicates(["job", *keys, "ood_set", "metric"])
    groups = metrics.groupby([*keys, "ood_set", "metric"], sort=False)
    averaged = groups.agg(value=("value", "mean"), spread=("value", "std"), converged=("converged", "all"))
    averaged["spread"] = averaged["spread"].fillna(groups["spread"].first())
    averaged = averaged.reset_index().assign(low=None, high=None, published=None, published_spread=None)
    varying = [key for key in keys if metrics[key].nunique() > 1] or ["model"]
    seeds = metrics["seed"].nunique() if "seed" in swept else 1
    if seeds > 1:
        caption = f"The sweep's metrics: mean ± sd over the sweep's {seeds} seeds."
    elif averaged["spread"].notna().any():
        caption = "The sweep's metrics: mean ± sd over each job's own repeats."
    else:
        caption = "The sweep's metrics: each from one job; sweep seed too for a spread."
    result = StageResult(
        tables={"sweep": Table(caption, shown, tuple(varying))},
        figures={"sweep": _plot(metrics, varying, caption, labels)},
        summary=_best(metrics, varying),
    )
    return result, averaged
