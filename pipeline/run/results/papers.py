"""The papers whose claims a run judges. They are data: the config gives them under `papers`."""

from dataclasses import asdict, dataclass
from typing import Any

from pipeline.support.errors import InputError

_PICTURE_KEYS = {"experiment", "figure", "description", "caption"}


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
    """

    heading: str
    called: str
    thesis: str
    citation: str = ""
    picture: dict[str, str] | None = None


def parse_papers(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each paper with all its fields, as a run's record holds it."""
    papers = {}
    for name, entry in config.items():
        try:
            paper = Paper(**entry)
        except TypeError as error:
            raise InputError(f"papers.{name} is malformed: {error}") from error
        if paper.picture is not None and set(paper.picture) != _PICTURE_KEYS:
            raise InputError(f"papers.{name}.picture needs the keys {', '.join(sorted(_PICTURE_KEYS))}")
        papers[name] = asdict(paper)
    return papers
