"""Counts of verdicts, and the claims that did not agree, for the terminal and for the manual."""

import pandas as pd

from pipeline.run.results.claims import HEADLINE_KINDS, KINDS
from pipeline.run.results.folder import Record
from pipeline.run.results.table_files import markdown_table
from pipeline.run.results.verdicts import VERDICTS

_ORDER = ["agrees", "differs", "inconclusive", "not comparable", "not run"]
_OPEN = list(VERDICTS)[:2]


def with_all_columns(claims: pd.DataFrame) -> pd.DataFrame:
    """The first release gave its claims no kind, and counted them all."""
    missing = {"kind": "statement", "seeds": "1", "quantity": "", "note": "", "shown_in": "", "plain": ""}
    return claims.assign(**{name: value for name, value in missing.items() if name not in claims})


def _of_all_jobs(rows: pd.DataFrame) -> pd.Series:
    judged = rows[rows["verdict"].isin(_ORDER[:3])]
    first = (judged if len(judged) else rows).iloc[0].copy()
    if len(rows) > 1:
        by_verdict = rows.groupby("verdict", sort=False)["job"].agg(", ".join)
        jobs = "; ".join(f"{verdict} in job {names}" for verdict, names in by_verdict.items())
        first["reason"] = f"{jobs.capitalize()}. The numbers are job {first['job']}'s. {first['reason']}"
    if len(judged):
        first["verdict"] = first["verdict"] if judged["verdict"].nunique() == 1 else "inconclusive"
        first["seeds"] = str(judged["seeds"].astype(int).sum())
    return first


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


def headline(claims: pd.DataFrame) -> str:
    """Of the papers' own claims alone."""
    judged = claims[claims["kind"].isin(HEADLINE_KINDS) & claims["verdict"].isin(_ORDER[:3])]
    if judged.empty:
        return ""
    agree, differ, open_ = (int((judged["verdict"] == name).sum()) for name in _ORDER[:3])
    alone = int((judged["seeds"].astype(int) == 1).sum())
    return (
        f"Of the papers' numbers and statements, {len(judged)} were judged: {agree} agree{'s' * (agree == 1)}, "
        f"{differ} differ{'s' * (differ == 1)}, and {open_} {'is' if open_ == 1 else 'are'} inconclusive."
    ) + (f" {alone} of them rest{'s' * (alone == 1)} on one seed." if alone else "")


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
    parts += [markdown_table(counts(claims)), meanings] if len(claims) else []
    is_papers, verdicts = claims["kind"].isin(HEADLINE_KINDS), claims["verdict"]
    sections = {
        "Claims of the papers that differ": is_papers & (verdicts == "differs"),
        "Claims of the papers that are inconclusive": is_papers & (verdicts == "inconclusive"),
        # Only a case that does not agree leaves its note on a claim that does.
        "Claims of the papers that agree in one case": is_papers & (verdicts == "agrees") & (claims["note"] != ""),
        "Our own questions and checks that do not agree": ~is_papers & verdicts.isin(_OPEN),
    }
    for title, own in ((title, claims[chosen]) for title, chosen in sections.items() if chosen.any()):
        columns = {
            "Source": own["source"],
            "Claim": own["statement"],
            "Ours": own["quantity"] + ": " + own["ours"],
            "Expected": own["expected"],
            "Why": (own["reason"] + " " + own["note"]).str.strip(),
        }
        parts += [f"## {title}", markdown_table(pd.DataFrame(columns), padded=False)]
    return "\n\n".join(filter(None, parts)) + "\n"
