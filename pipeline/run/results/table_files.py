"""Tables of metrics, as CSV with all digits and as Markdown and LaTeX for reading."""

import re
from pathlib import Path

import pandas as pd

from pipeline.text import write_csv
from pipeline.types import Table

_HEADINGS = {
    "auroc": "AUROC",
    "aupr": "AUPR",
    "fpr95_id_positive": "FPR@95, ID positive",
    "fpr95_ood_positive": "FPR@95, OOD positive",
    "test_mse": "test MSE",
    "kl": "KL",
    "nll": "NLL",
    "ece": "ECE",
    "ess": "ESS",
    "r_hat": "R-hat",
    "mmd": "MMD²",
    "p_value": "p-value",
    "control_p_value": "control's p-value",
    "selection_auroc": "selection AUROC",
    "first_task_mse": "first task's MSE",
    "ood_set": "OOD set",
}
# What pandas leaves unescaped, and plain LaTeX would misprint or refuse.
_LATEX_SYMBOLS = str.maketrans(
    {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "±": r"$\pm$", "²": "$^2$", "σ": r"$\sigma$", "α": r"$\alpha$"}
)


def _is_percentage(metric: str) -> bool:
    return "accuracy" in metric or "fpr95" in metric


def heading(name: str) -> str:
    # A swept config key, such as model.weight_variance, stays as it is typed.
    return _HEADINGS.get(name, name if "." in name else name.replace("_", " "))


def _number(metric: str, value: float) -> str:
    if _is_percentage(metric):
        return f"{100 * value:.2f}"
    if abs(value) >= 100 or metric == "divergences":
        return f"{value:.0f}"
    return f"{value:.3f}" if abs(value) >= 0.0005 or value == 0 else f"{value:.0e}"


def _cell(row: pd.Series) -> str:
    metric = row["metric"]
    text = _number(metric, row["value"])
    if pd.notna(row["low"]):
        text += f" [{_number(metric, row['low'])}, {_number(metric, row['high'])}]"
    elif pd.notna(row["spread"]):
        text += f" ± {_number(metric, row['spread'])}"
    if pd.notna(row["published"]):
        text += f" ({_number(metric, row['published'])})"
    return text if row["converged"] else f"{text} †"


def fill(table: Table, metrics: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The numbers, their readable form, and the caption with a key to that form."""
    chosen = metrics[metrics["metric"].isin(table.metrics)]
    if table.ood_sets is not None:
        chosen = chosen[chosen["ood_set"].isin(["", *table.ood_sets])]
    keys = [key for key in table.rows if (chosen[key] != "").any()] or ["model"]
    order = dict.fromkeys(tuple(row[key] for key in keys) for _, row in chosen.iterrows())
    numbers = {labels: dict(zip(keys, labels, strict=True)) for labels in order}
    readable = {labels: dict(zip(map(heading, keys), labels, strict=True)) for labels in order}
    for _, row in chosen.sort_values(
        "metric", key=lambda names: names.map(table.metrics.index), kind="stable"
    ).iterrows():
        labels, metric = tuple(row[key] for key in keys), row["metric"]
        ood_set = "" if "ood_set" in keys else row["ood_set"]
        column = f"{metric}_{ood_set}".rstrip("_")
        numbers[labels][column] = row["value"]
        numbers[labels] |= {
            f"{column}_{extra}": row[extra] for extra in ("spread", "low", "high", "published") if pd.notna(row[extra])
        }
        name = ood_set if len(table.metrics) == 1 and ood_set else f"{heading(metric)} {ood_set}".strip()
        readable[labels][name + (" (%)" if _is_percentage(metric) else "")] = _cell(row)
    caption = table.caption
    if chosen["published"].notna().any():
        caption += " Published values are in parentheses."
    if not chosen["converged"].all():
        caption += " † Not converged."
    return pd.DataFrame(numbers.values()), pd.DataFrame(readable.values()).fillna(""), caption


def _markdown(text: object) -> str:
    return re.sub(r"([\\`*<>|$&]|(?<!\w)_|(?<=\])\()", r"\\\1", str(text)).replace("\n", " ")


def write_table(stem: Path, numbers: pd.DataFrame, readable: pd.DataFrame, caption: str) -> None:
    write_csv(numbers, f"{stem}.csv")
    markdown = readable.map(_markdown).rename(columns=_markdown).to_markdown(index=False, disable_numparse=True)
    Path(f"{stem}.md").write_text(f"{_markdown(caption)}\n\n{markdown}\n", encoding="utf-8")
    latex = readable.to_latex(index=False, escape=True).translate(_LATEX_SYMBOLS)
    Path(f"{stem}.tex").write_text(f"% {' '.join(caption.split())}\n{latex}", encoding="utf-8")
