"""A reproduction's verdicts as Markdown. The manual's page is a copy of it. Lists, unlike tables, fit a phone."""

import pandas as pd

from pipeline.run.results.claim_words import Row
from pipeline.run.results.claims import HEADLINE_KINDS
from pipeline.run.results.findings import FINDING_VERDICTS, JudgedFinding, by_paper, headline, is_open
from pipeline.run.results.papers import Paper
from pipeline.run.results.table_files import as_markdown
from pipeline.run.results.tally import ORDER, alike, counts, joint_statement, standing
from pipeline.run.results.verdicts import VERDICTS


def _measured(claim: Row) -> str:
    return as_markdown(f"{claim['quantity']}: {claim['ours']}. Expected: {claim['expected']}. {claim['reason']}")


def _claim_item(group: list[Row]) -> str:
    """What it says and what we found come first, and then the numbers."""
    claim = group[0]
    verdict = standing(claim)
    words = [
        f"- **{as_markdown(verdict[0].upper() + verdict[1:])}.**",
        as_markdown(f"The claim was “{joint_statement(group)}” ({claim['source']}). {claim['note']}".strip()),
    ]
    figure, _, panel = claim["figure"].partition("#")
    if figure:
        label = f"Our figure, panel {panel}" if panel and len(group) == 1 else "Our figure"
        words.append(f"[{label}]({claim['experiment']}/{figure}.png).")
    return "\n".join([" ".join(words), *(f"    - {_measured(member)}" for member in group)])


def _claim_list(claims: list[Row]) -> str:
    return "\n".join(map(_claim_item, alike(claims)))


def _finding_list(findings: list[JudgedFinding]) -> str:
    return "\n".join(
        f"{place}. **{judged.verdict.capitalize()}.** "
        + as_markdown(f"{judged.finding.statement} ({judged.finding.source}). {judged.tally}")
        for place, judged in enumerate(findings, 1)
    )


def _rules(claims: pd.DataFrame) -> list[str]:
    table = counts(claims).set_index("kind of claim")
    kinds = [
        f"- {kind}: " + ", ".join(f"{verdict} {count}" for verdict, count in row.items() if count) + "."
        for kind, row in table.iterrows()
    ]
    return [
        "## How to read this",
        "Each finding is tested by claims. Its verdict is:",
        "\n".join(f"- **{name}** if {meaning}." for name, meaning in FINDING_VERDICTS.items()),
        "A claim's verdict is:",
        "\n".join(f"- **{name}** if {VERDICTS[name]}." for name in ORDER),
        "The claims of this run, by kind:",
        "\n".join(kinds),
    ]


def verdict_page(claims: pd.DataFrame, findings: list[JudgedFinding], papers: dict[str, Paper], origin: str) -> str:
    """`origin` says which run wrote it. Its links lead to figures in that run's folder."""
    parts = ["# Verdicts", origin]
    for paper, of_paper in by_paper(findings).items():
        parts += [f"## {as_markdown(papers[paper].heading)}", headline(of_paper), _finding_list(of_paper)]
    doubted = [judged for judged in findings if judged.open_claims]
    if doubted:
        parts.append("## What did not hold, or not in every case")
    for judged in doubted:
        parts += [f"### {as_markdown(judged.finding.statement)}", _claim_list(judged.open_claims)]
    listed_above = [claim for judged in doubted for claim in judged.open_claims]
    rest = [claim for claim in claims.to_dict("records") if is_open(claim) and claim not in listed_above]
    sections = {
        "Other claims of the papers": [claim for claim in rest if claim["kind"] in HEADLINE_KINDS],
        "Our own questions and checks that do not agree": [
            claim for claim in rest if claim["kind"] not in HEADLINE_KINDS
        ],
    }
    for title, listed in sections.items():
        if listed:
            parts += [f"## {title}", _claim_list(listed)]
    if len(claims):
        parts += _rules(claims)
    return "\n\n".join(parts) + "\n"
