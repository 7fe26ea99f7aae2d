"""The verdict on each of a paper's findings, from those on its claims."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from pipeline.run.results.claim_words import Row
from pipeline.run.results.claims import HEADLINE_KINDS
from pipeline.run.results.papers import Finding, Paper
from pipeline.run.results.verdicts import JUDGED

FINDING_VERDICTS = {
    "holds": "every claim of it that was judged agrees",
    "holds in part": "some of its claims agree, and others differ or are inconclusive. A table also holds only in part "
    "while some of its numbers are not judged",
    "does not hold": "none of its claims agrees, and at least one differs",
    "not judged": "none of its claims agrees or differs",
}
_COLUMNS = ["paper", "finding", "source", "statement", "verdict", "claims"]
# For one, and for several.
_VERBS = {
    "holds": ("holds", "hold"),
    "holds in part": ("holds in part", "hold in part"),
    "does not hold": ("does not hold", "do not hold"),
    "not judged": ("is not judged", "are not judged"),
    "agrees": ("agrees", "agree"),
    "differs": ("differs", "differ"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    "for": ("points towards it", "point towards it"),
    "against": ("points against it", "point against it"),
    "neither": ("points neither way", "point neither way"),
}


def _counted(counts: Counter[str]) -> str:
    parts = [f"{counts[name]} {verbs[counts[name] > 1]}" for name, verbs in _VERBS.items() if counts[name]]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def is_open(claim: Row) -> bool:
    """Whether a reader must be told of it: it does not agree, points away, or fails in one of its cases."""
    is_doubted = claim["verdict"] in ("differs", "inconclusive") or claim["points"] in ("against", "neither")
    return is_doubted or bool(claim["fails_with"])


@dataclass(frozen=True)
class JudgedFinding:
    """`claims` are its rows of claims.csv."""

    paper: str
    name: str
    finding: Finding
    claims: list[Row]

    @property
    def _verdicts(self) -> Counter[str]:
        return Counter(claim["verdict"] if claim["verdict"] in JUDGED else "not judged" for claim in self.claims)

    @property
    def verdict(self) -> str:
        verdicts = self._verdicts
        if not verdicts["agrees"]:
            return "does not hold" if verdicts["differs"] else "not judged"
        is_incomplete = self.finding.needs_all_claims and verdicts["not judged"]
        return "holds in part" if verdicts["differs"] or verdicts["inconclusive"] or is_incomplete else "holds"

    @property
    def open_claims(self) -> list[Row]:
        return list(filter(is_open, self.claims))

    @property
    def tally(self) -> str:
        """What its verdict rests on, in a few sentences."""
        count = len(self.claims)
        sentences = [f"Of {count} claim{'s' * (count > 1)}, {_counted(self._verdicts)}."]
        pointing = Counter(claim["points"] for claim in self.claims if claim["points"])
        if pointing:
            sentences.append(f"Under departures of ours, {_counted(pointing)}.")
        judged = [claim for claim in self.claims if claim["verdict"] in JUDGED]
        split = sum(bool(claim["fails_with"]) for claim in judged)
        if split:
            sentences.append(f"Of those that agree, {split} {'do' if split > 1 else 'does'} so in one case only.")
        on_one_seed = sum(int(claim["seeds"]) == 1 for claim in judged)
        if on_one_seed:
            sentences.append(f"{on_one_seed} rest{'s' * (on_one_seed == 1)} on one seed.")
        return " ".join(sentences)


def judged_findings(claims: pd.DataFrame, papers: dict[str, Paper]) -> list[JudgedFinding]:
    """Those that have a claim among these, in each paper's order."""
    rows = [claim for claim in claims.to_dict("records") if claim["kind"] in HEADLINE_KINDS]
    findings = []
    for name, paper in papers.items():
        of_paper = [claim for claim in rows if claim["paper"] == name]
        for finding, fields in paper.findings.items():
            members = [claim for claim in of_paper if claim["finding"] == finding]
            if members:
                findings.append(JudgedFinding(name, finding, Finding(**fields), members))
        for claim in of_paper:
            if claim["plain"] and not claim["finding"]:
                alone = Finding(claim["plain"], claim["source"])
                findings.append(JudgedFinding(name, f"{claim['experiment']}.{claim['claim']}", alone, [claim]))
    return findings


def headline(findings: list[JudgedFinding]) -> str:
    """Of one paper's."""
    count = len(findings)
    return f"Of {count} finding{'s' * (count > 1)}, {_counted(Counter(judged.verdict for judged in findings))}."


def by_paper(findings: list[JudgedFinding]) -> dict[str, list[JudgedFinding]]:
    papers = dict.fromkeys(judged.paper for judged in findings)
    return {paper: [judged for judged in findings if judged.paper == paper] for paper in papers}


def findings_table(findings: list[JudgedFinding]) -> pd.DataFrame:
    """As findings.csv has them."""
    rows = [
        (judged.paper, judged.name, judged.finding.source, judged.finding.statement, judged.verdict, judged.tally)
        for judged in findings
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)
