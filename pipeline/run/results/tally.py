"""Counts of verdicts, and the claims that did not agree, for the terminal and for the manual."""

from collections import Counter

import pandas as pd

from pipeline.run.results.claims import HEADLINE_KINDS, KINDS
from pipeline.run.results.folder import Record
from pipeline.run.results.table_files import markdown_table
from pipeline.run.results.verdicts import VERDICTS
from pipeline.run.results.version1 import with_all_columns

_JUDGED = ["agrees", "differs", "inconclusive"]
_ORDER = [*_JUDGED, "not comparable", "not run"]
_OPEN = ["differs", "inconclusive"]


def _of_all_jobs(rows: pd.DataFrame) -> pd.Series:
    """One claim's row, from those that the jobs of a sweep have for it."""
    judged = rows[rows["verdict"].isin(_JUDGED)]
    merged = (judged if len(judged) else rows).iloc[0].copy()
    if len(rows) > 1:
        by_verdict = rows.groupby("verdict", sort=False)["job"].agg(", ".join)
        jobs = "; ".join(f"{verdict} in job {names}" for verdict, names in by_verdict.items())
        merged["reason"] = f"{jobs.capitalize()}. The numbers are job {merged['job']}'s. {merged['reason']}"
    if judged["verdict"].nunique() > 1:
        merged["verdict"] = "inconclusive"
    if len(judged):
        merged["seeds"] = str(judged["seeds"].astype(int).sum())
    return merged


def once_each(claims: pd.DataFrame) -> pd.DataFrame:
    """A claim that several jobs of a sweep have judged is one claim, and inconclusive if their verdicts differ."""
    if "job" not in claims or claims.empty:
        return claims
    groups = with_all_columns(claims).groupby(["experiment", "claim"], sort=False)
    return pd.DataFrame([_of_all_jobs(rows) for _, rows in groups]).reset_index(drop=True)


def counts(claims: pd.DataFrame) -> pd.DataFrame:
    """A row for each kind, and a column for each verdict that occurs."""
    table = pd.crosstab(claims["kind"], claims["verdict"])
    table = table.loc[[kind for kind in KINDS if kind in table.index], [name for name in _ORDER if name in table]]
    return table.rename(index=KINDS).rename_axis(index="kind of claim", columns=None).reset_index()


def _counted(count: int, of_one: str, of_several: str) -> str:
    return f"{count} {of_one if count == 1 else of_several}"


def headline(claims: pd.DataFrame) -> str:
    """Of the papers' own claims alone."""
    judged = claims[claims["kind"].isin(HEADLINE_KINDS) & claims["verdict"].isin(_JUDGED)]
    if judged.empty:
        return ""
    verdicts = Counter(judged["verdict"])
    text = (
        f"Of the papers' numbers and statements, {len(judged)} were judged: "
        f"{_counted(verdicts['agrees'], 'agrees', 'agree')}, {_counted(verdicts['differs'], 'differs', 'differ')}, "
        f"and {_counted(verdicts['inconclusive'], 'is', 'are')} inconclusive."
    )
    on_one_seed = int((judged["seeds"].astype(int) == 1).sum())
    if on_one_seed:
        text += f" {_counted(on_one_seed, 'of them rests', 'of them rest')} on one seed."
    return text


def verdict_summary(claims: pd.DataFrame) -> str:
    if claims.empty:
        return ""
    claims = once_each(claims)
    lines = [counts(claims).to_markdown(index=False, tablefmt="simple"), headline(claims)]
    for row in claims[claims["verdict"].isin(_OPEN)].itertuples():
        lines.append(f"{row.verdict}: {row.source}: {row.statement}")
        lines.append(f"    {row.quantity}: {row.ours}. Expected: {row.expected}. {row.reason} {row.note}".rstrip())
    return "\n".join(filter(None, lines))


def verdict_page(claims: pd.DataFrame, record: Record) -> str:
    """As Markdown. The manual's page of verdicts is a copy of it."""
    meanings = "\n".join(f"- **{name}**: {VERDICTS[name]}." for name in _ORDER)
    parts = ["# Verdicts", f"Written by a reproduction, with bayes-ood {record.code_version}.", headline(claims)]
    if len(claims):
        parts += [markdown_table(counts(claims)), meanings]
    is_papers = claims["kind"].isin(HEADLINE_KINDS)
    verdicts = claims["verdict"]
    sections = {
        "Claims of the papers that differ": is_papers & (verdicts == "differs"),
        "Claims of the papers that are inconclusive": is_papers & (verdicts == "inconclusive"),
        # Only a case that does not agree leaves its note on a claim that does.
        "Claims of the papers that agree in one case": is_papers & (verdicts == "agrees") & (claims["note"] != ""),
        "Our own questions and checks that do not agree": ~is_papers & verdicts.isin(_OPEN),
    }
    for title, is_listed in sections.items():
        rows = claims[is_listed]
        if rows.empty:
            continue
        columns = {
            "Source": rows["source"],
            "Claim": rows["statement"],
            "Ours": rows["quantity"] + ": " + rows["ours"],
            "Expected": rows["expected"],
            "Why": (rows["reason"] + " " + rows["note"]).str.strip(),
        }
        parts += [f"## {title}", markdown_table(pd.DataFrame(columns), padded=False)]
    return "\n\n".join(filter(None, parts)) + "\n"
