"""Claims as data."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.support.errors import InputError, require_choice

KINDS = {
    "published": "published number",
    "statement": "paper's statement",
    "sanity": "sanity check",
    "question": "our own question",
}
HEADLINE_KINDS = ["published", "statement"]
# The side of the limit on which each holds, and whether it rules out the limit itself.
BOUNDS = {"at_least": (1, False), "at_most": (-1, False), "above": (1, True), "below": (-1, True)}


@dataclass(frozen=True)
class Claim:
    """A check that all rows matched by `select` must pass.

    With `versus`, which amends `select`, the check applies to the differences between the two sets of rows, or with
    `ratio` to their ratios. Each of its `cases`, such as the settings of a paper's text and those of its code, amends
    `select` too, and the claim agrees if one of them does.

    It is a fair test only at `budgets`, and, with `needs_all_sets`, if no OOD set was absent. If the authors' own
    settings are those of the budget `refuted_at`, it can differ at no other. The `note` gives the cause where it, or
    one of its cases, does not agree. One that has `plain` words is among the findings that a report opens with.

    `paper` is the name of one of the config's `papers`, and `source` the place in it.
    """

    name: str
    source: str
    statement: str
    select: dict[str, Any]
    kind: str
    versus: dict[str, Any] | None = None
    ratio: bool = False
    published: float | None = None
    published_spread: float | None = None
    within: float | None = None
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)
    refuted_at: str | None = None
    bounds: dict[str, float] = field(default_factory=dict)
    budgets: tuple[str, ...] = ("cpu", "paper")
    needs_all_sets: bool = False
    note: str = ""
    plain: str = ""
    paper: str = ""
    # The column and the value for which it stands, if it is one of several that `each` made.
    instance: tuple[str, str] | None = None


def _expand(name: str, entry: dict[str, Any]) -> Iterator[Claim]:
    """`each: COLUMN` makes a claim for each key of a mapping under `published`, or else for each selected value."""
    usual_kind = "published" if "published" in entry else "statement"
    entry = {"kind": usual_kind} | entry
    bounds = {key: entry.pop(key) for key in BOUNDS if key in entry}
    column = entry.pop("each", None)
    claim = Claim(name, bounds=bounds, **entry)
    require_choice(f"kind of claim {name}", claim.kind, KINDS)
    if not bounds and claim.within is None:
        raise InputError(f"claim {name} has no check: give it within, {', '.join(BOUNDS)}")
    if column is None:
        yield claim
        return
    if column in claim.select:
        published_by_value = dict.fromkeys(claim.select[column], claim.published)
    else:
        published_by_value = entry["published"]
    for value, published in published_by_value.items():
        selector = claim.select | {column: value}
        yield replace(claim, name=f"{name}.{value}", select=selector, published=published, instance=(column, value))


def parse_claims(config: dict[str, Any], paper: str = "", papers: Collection[str] = ()) -> list[Claim]:
    """A claim that names none of the `papers` itself is of the experiment's `paper`, if there is one."""
    claims: list[Claim] = []
    try:
        for name, entry in config.items():
            claims += _expand(name, {"paper": paper} | entry)
    except (TypeError, KeyError, AttributeError) as error:
        raise InputError(f"a claim is malformed: {error}") from error
    for claim in claims:
        if claim.paper:
            require_choice("paper", claim.paper, papers)
    return claims


class NoMatchError(InputError):
    """A selector, or one of the values that it lists, matches no metric."""


def select(metrics: pd.DataFrame, selector: dict[str, Any]) -> pd.DataFrame:
    wanted = {column: value if isinstance(value, list) else [value] for column, value in selector.items()}
    unknown = set(wanted) - set(metrics)
    if unknown:
        raise InputError(f"a claim selects by {', '.join(unknown)}, which is no column of the metrics")
    matched = metrics[np.all([metrics[column].isin(values) for column, values in wanted.items()], axis=0)]
    if matched.empty or any(set(values) - set(matched[column]) for column, values in wanted.items()):
        raise NoMatchError(f"the selector {selector} matches no metric")
    return matched


def published_values(claims: list[Claim], metrics: pd.DataFrame) -> pd.DataFrame:
    """For each metric, the value that a paper gives for it and the ± that it prints, if any."""
    published = pd.DataFrame(np.nan, metrics.index, ["published", "published_spread"])
    for claim in claims:
        if claim.published is not None and claim.versus is None:
            with suppress(NoMatchError):
                published.loc[select(metrics, claim.select).index] = claim.published, claim.published_spread or np.nan
    return published
