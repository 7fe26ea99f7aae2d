"""Tables of metrics, as CSV with all digits and as Markdown and LaTeX for reading."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.core.types import Table
from pipeline.run.results.latex import latex_table
from pipeline.support.display import Labels, heading, is_percentage, number, with_spread
from pipeline.support.text import write_csv

_EXTRAS = ("spread", "error", "low", "high", "published", "published_spread")


@dataclass(frozen=True)
class Filled:
    """The numbers, their readable form, and a caption that explains it. The first `keys` columns are labels."""

    numbers: pd.DataFrame
    readable: pd.DataFrame
    caption: str
    keys: int


def table_rows(table: Table, metrics: pd.DataFrame) -> pd.DataFrame:
    chosen = metrics[metrics["metric"].isin(table.metrics)]
    if table.setting is not None:
        chosen = chosen[chosen["setting"].isin([table.setting] if isinstance(table.setting, str) else table.setting)]
    if table.ood_sets is None:
        return chosen
    sets = {metric: ["", *table.ood_sets, *table.more_sets.get(metric, [])] for metric in table.metrics}
    return chosen[[name in sets[metric] for metric, name in zip(chosen["metric"], chosen["ood_set"], strict=True)]]


def _cell(row: pd.Series) -> str:
    metric, value = row["metric"], row["value"]
    if pd.notna(row["low"]):
        text = f"{number(metric, value)} [{number(metric, row['low'])}, {number(metric, row['high'])}]"
    else:
        text = with_spread(metric, value, row["spread"] if pd.notna(row["spread"]) else row["error"])
    if pd.notna(row["published"]):
        text += f" ({with_spread(metric, row['published'], row['published_spread'])})"
    return text if row["converged"] else f"{text} †"


def fill(table: Table, chosen: pd.DataFrame, labels: Labels, key: str) -> Filled:
    """`chosen` are the table's rows of the metrics, and `key` says what their spread is over."""
    chosen = chosen if table.shows_errors else chosen.assign(error=float("nan"))
    keys = [name for name in table.rows if (chosen[name] != "").any()] or ["model"]
    firsts = {tuple(row[keys]): row for _, row in chosen.drop_duplicates(keys).iterrows()}
    numbers = {own: dict(zip(keys, own, strict=True)) for own in firsts}
    # A row that joins several methods cannot take its words from one of them.
    is_by_method = "inference" in chosen and ("inference" in keys or chosen["inference"].nunique() == 1)
    readable = {
        own: {heading(name): labels.in_row(name, row if is_by_method else row[keys]) for name in keys}
        for own, row in firsts.items()
    }
    by_metric = chosen.sort_values("metric", key=lambda names: names.map(table.metrics.index), kind="stable")
    for _, row in by_metric.iterrows():
        own, metric = tuple(row[keys]), row["metric"]
        part = "" if table.across in keys else row[table.across]
        column = f"{metric}_{part}".rstrip("_")
        numbers[own][column] = row["value"]
        numbers[own] |= {f"{column}_{extra}": row[extra] for extra in _EXTRAS if pd.notna(row[extra])}
        words = [] if len(table.metrics) == 1 and part else [heading(metric)]
        name = ", ".join(filter(None, [*words, labels.of(table.across, part)]))
        readable[own][name + (" (%)" if is_percentage(metric) else "")] = _cell(row)
    frame, caption = pd.DataFrame(numbers.values()), f"{table.caption} {key}".strip()
    if chosen["published"].notna().any():
        caption += " Published values are in parentheses."
    if not chosen["converged"].all():
        frame["converged"] = chosen.groupby(keys, sort=False)["converged"].all().to_numpy()
        caption += " † Not converged."
    return Filled(frame, pd.DataFrame(readable.values()).fillna(""), caption, len(keys))


def _markdown(text: object) -> str:
    return re.sub(r"([\\`*<>|$&]|(?<!\w)_|(?<=\])\()", r"\\\1", str(text)).replace("\n", " ")


def markdown_table(frame: pd.DataFrame, *, padded: bool = True) -> str:
    text = frame.map(_markdown).rename(columns=_markdown).to_markdown(index=False, disable_numparse=True)
    return text if padded else re.sub(r"-{4,}", "---", re.sub(" +", " ", text))


def write_table(stem: Path, filled: Filled) -> None:
    write_csv(filled.numbers, f"{stem}.csv")
    markdown = f"{_markdown(filled.caption)}\n\n{markdown_table(filled.readable)}\n"
    Path(f"{stem}.md").write_text(markdown, encoding="utf-8")
    Path(f"{stem}.tex").write_text(latex_table(filled.readable, filled.keys, filled.caption), encoding="utf-8")
