"""The papers whose claims a run judges. They are data: the config gives them under `papers`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from pipeline.support.errors import InputError

_PICTURE_KEYS = {"experiment", "figure", "description", "caption"}


@dataclass(frozen=True)
class Finding:
    """A sentence that a paper's authors would call one of their results, and its `source` in the paper.

    With `needs_all_claims`, as for a table, it holds only in part until every one of its claims is judged.
    """

    statement: str
    source: str
    needs_all_claims: bool = False


@dataclass(frozen=True)
class Paper:
    """What a report says of a source of claims.

    Parameters
    ----------
    heading : str
        Stands above its experiments.
    called, thesis : str
        Its name in running text, and the rest of the sentence that opens its findings.
    citation : str
        A sentence that names it in full. Words between asterisks are set in italics.
    picture : dict, optional
        A figure for the report's opening: its `experiment`, its name as `figure`, a `description` for readers who
        cannot see it, and a `caption`.
    findings : dict, optional
        The fields of each `Finding` under its name, the most important first.
    """

    heading: str
    called: str
    thesis: str
    citation: str = ""
    picture: dict[str, str] | None = None
    findings: dict[str, dict[str, Any]] = field(default_factory=dict)


def parse_papers(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each paper with all its fields, as a run's record holds it."""
    papers = {}
    for name, entry in config.items():
        try:
            paper = Paper(**entry)
            for finding in paper.findings.values():
                Finding(**finding)
        except (TypeError, AttributeError) as error:
            raise InputError(f"papers.{name} is malformed: {error}") from error
        if paper.picture is not None and set(paper.picture) != _PICTURE_KEYS:
            raise InputError(f"papers.{name}.picture needs the keys {', '.join(sorted(_PICTURE_KEYS))}")
        papers[name] = asdict(paper)
    return papers


def papers_among(recorded: Iterable[dict[str, dict[str, Any]]]) -> dict[str, Paper]:
    """From what several runs have on record. An experiment's config may add a paper that its parent's does not know."""
    return {name: Paper(**fields) for papers in recorded for name, fields in papers.items()}
