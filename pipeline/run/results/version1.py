"""Run folders of format version 1, which named no papers. Their tables and claims are stored in words already."""

from functools import cache
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from pipeline.run.results.papers import parse_papers
from pipeline.support.files import packaged

# The first release gave its claims no kind, and counted them all.
_LATER_COLUMNS = {"kind": "statement", "seeds": "1"} | dict.fromkeys(
    ("quantity", "note", "shown_in", "plain", "finding", "points", "fails_with", "figure"), ""
)


def paper_of(source: str) -> str:
    """There were two, and the source of each claim of the second began with its name."""
    return "rgpr" if source.startswith("RGPR") else "priors"


@cache
def papers() -> dict[str, dict[str, Any]]:
    config: Any = OmegaConf.to_container(OmegaConf.load(packaged("conf") / "config.yaml"))
    return parse_papers({name: config["papers"][name] for name in ("priors", "rgpr")})


def with_all_columns(claims: pd.DataFrame) -> pd.DataFrame:
    """The rows of a claims.csv of any version, with today's columns."""
    claims = claims.assign(**{name: value for name, value in _LATER_COLUMNS.items() if name not in claims})
    if "paper" not in claims:
        claims["paper"] = claims["source"].map(paper_of)
    return claims


def with_papers(config: dict[str, Any]) -> dict[str, Any]:
    """A saved config of any version, in which each claim has its paper."""
    claims = config.get("claims")
    if "papers" in config or not claims:
        return config
    return config | {"claims": {name: claim | {"paper": paper_of(claim["source"])} for name, claim in claims.items()}}
