"""Counts of verdicts, and the claims that did not agree, for the terminal."""

from collections import defaultdict

import pandas as pd

from pipeline.run.results.claim_words import Row
from pipeline.run.results.claims import KINDS
from pipeline.run.results.findings import by_paper, headline, is_open, judged_findings
from pipeline.run.results.papers import Paper
from pipeline.run.results.verdicts import JUDGED
from pipeline.run.results.version1 import with_all_columns

ORDER = [*JUDGED, "not comparable", "not run"]


def _of_all_jobs(rows: pd.DataFrame) -> pd.Series:
    """One claim's row, from those that the jobs of a sweep have for it."""
    judged = rows[rows["verdict"].isin(JUDGED)]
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
    table = table.loc[[kind for kind in KINDS if kind in table.index], [name for name in ORDER if name in table]]
    return table.rename(index=KINDS).rename_axis(index="kind of claim", columns=None).reset_index()


def standing(claim: Row) -> str:
    """Its verdict, with what the one word would hide."""
    if claim["fails_with"]:
        return f"{'points towards it' if claim['points'] else 'agrees'}, but not with {claim['fails_with']}"
    ways = {"for": "points towards it", "against": "points against it", "neither": "points neither way"}
    return f"not comparable, and {ways[claim['points']]}" if claim["points"] else claim["verdict"]


def alike(claims: list[Row]) -> list[list[Row]]:
    """The claims that `each` made of one, and that stand alike, are told together."""
    groups = defaultdict(list)
    for claim in claims:
        groups[claim["experiment"], claim["claim"].partition(".")[0], standing(claim)].append(claim)
    return list(groups.values())


def joint_statement(group: list[Row]) -> str:
    """Each of a group's statements ends in its own value, after a colon."""
    others = [claim["statement"].rpartition(": ")[2] for claim in group[1:]]
    return "; ".join([group[0]["statement"], *others])


def verdict_summary(claims: pd.DataFrame, papers: dict[str, Paper]) -> str:
    """The findings of the `papers` come last, where a terminal leaves them in view."""
    if claims.empty:
        return ""
    claims = once_each(with_all_columns(claims))
    lines = [counts(claims).to_markdown(index=False, tablefmt="simple")]
    for claim in filter(is_open, claims.to_dict("records")):
        lines.append(f"{standing(claim)}: {claim['source']}: {claim['statement']}")
        numbers = f"{claim['quantity']}: {claim['ours']}. Expected: {claim['expected']}."
        lines.append(f"    {numbers} {claim['reason']} {claim['note']}".rstrip())
    for paper, findings in by_paper(judged_findings(claims, papers)).items():
        lines += ["", f"{papers[paper].heading}. {headline(findings)}"]
        lines += [f"  {judged.verdict:<14} {judged.finding.statement}" for judged in findings]
    return "\n".join(lines)
