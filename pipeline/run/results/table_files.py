"""Tables of metrics, as CSV with all digits and as Markdown and LaTeX for reading."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.core.types import Quantity, Table
from pipeline.run.results.latex import latex_table
from pipeline.stages.common.labels import Labels
from pipeline.support.display import number, with_spread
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
    chosen = metrics[metrics["metric"].isin(table.names)]
    if table.setting is not None:
        settings = [table.setting] if isinstance(table.setting, str) else table.setting
        chosen = chosen[chosen["setting"].isin(settings)]
    if table.ood_sets is None:
        return chosen
    sets = {metric: ["", *table.ood_sets, *table.more_sets.get(metric, [])] for metric in table.names}
    return chosen[[name in sets[metric] for metric, name in zip(chosen["metric"], chosen["ood_set"], strict=True)]]


def _key_heading(column: str) -> str:
    if column == "ood_set":
        return "OOD set"
    # A swept config key, such as model.weight_variance, stays as it is typed.
    return column if "." in column else column.replace("_", " ")


def _number_heading(table: Table, quantity: Quantity, across: str, labels: Labels) -> str:
    """`across` is the column's value of the table's label `across`, if it has one."""
    words = [labels.of(table.across, across)] if across else []
    if not across or (len(table.metrics) > 1 and quantity != table.captioned):
        words.insert(0, quantity.heading)
    heading = ", ".join(words)
    return f"{heading} (%)" if quantity.is_percentage else heading


def _cell(row: pd.Series, quantity: Quantity) -> str:
    if pd.notna(row["low"]):
        value, low, high = (number(quantity, row[column]) for column in ("value", "low", "high"))
        text = f"{value} [{low}, {high}]"
    else:
        text = with_spread(quantity, row["value"], row["spread"] if pd.notna(row["spread"]) else row["error"])
    if pd.notna(row["published"]):
        text += f" ({with_spread(quantity, row['published'], row['published_spread'])})"
    return text if row["converged"] else f"{text} †"


def fill(table: Table, chosen: pd.DataFrame, labels: Labels, key: str) -> Filled:
    """`chosen` are the table's rows of the metrics, and `key` says what their spread is over."""
    if not table.shows_errors:
        chosen = chosen.assign(error=float("nan"))
    keys = [name for name in table.rows if (chosen[name] != "").any()] or ["model"]
    # A line that joins several methods cannot take its words from one of them.
    is_by_method = "inference" in chosen and ("inference" in keys or chosen["inference"].nunique() == 1)
    numbers = {}
    readable = {}
    for _, row in chosen.drop_duplicates(keys).iterrows():
        line = tuple(row[keys])
        numbers[line] = dict(zip(keys, line, strict=True))
        readable[line] = {_key_heading(name): labels.in_row(name, row if is_by_method else row[keys]) for name in keys}

    by_metric = chosen.sort_values("metric", key=lambda names: names.map(table.names.index), kind="stable")
    for _, row in by_metric.iterrows():
        line = tuple(row[keys])
        quantity = labels.quantity(row["metric"])
        across = "" if table.across in keys else row[table.across]
        column = f"{quantity.name}_{across}".rstrip("_")
        numbers[line][column] = row["value"]
        numbers[line] |= {f"{column}_{extra}": row[extra] for extra in _EXTRAS if pd.notna(row[extra])}
        readable[line][_number_heading(table, quantity, across, labels)] = _cell(row, quantity)

    frame = pd.DataFrame(numbers.values())
    caption = f"{table.caption} {key}".strip()
    if chosen["published"].notna().any():
        caption += " Published values are in parentheses."
    if not chosen["converged"].all():
        frame["converged"] = chosen.groupby(keys, sort=False)["converged"].all().to_numpy()
        caption += " † Not converged."
    return Filled(frame, pd.DataFrame(readable.values()).fillna(""), caption, len(keys))


def as_markdown(text: object) -> str:
    return re.sub(r"([\\`*<>|$&]|(?<!\w)_|(?<=\])\()", r"\\\1", str(text)).replace("\n", " ")


def markdown_table(frame: pd.DataFrame) -> str:
    return frame.map(as_markdown).rename(columns=as_markdown).to_markdown(index=False, disable_numparse=True)


def write_table(stem: Path, filled: Filled) -> None:
    write_csv(filled.numbers, f"{stem}.csv")
    markdown = f"{as_markdown(filled.caption)}\n\n{markdown_table(filled.readable)}\n"
    Path(f"{stem}.md").write_text(markdown, encoding="utf-8")
    Path(f"{stem}.tex").write_text(latex_table(filled.readable, filled.keys, filled.caption), encoding="utf-8")
